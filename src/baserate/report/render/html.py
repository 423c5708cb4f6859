"""Sections as one offline HTML page."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from baserate import __version__
from baserate.report.blocks import Section
from baserate.report.render.plotting import svg


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("baserate.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Matplotlib escapes the text that it writes into an SVG.
    environment.filters["svg"] = lambda plot: Markup(svg(plot))
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def render_page(
    title: str, subtitle: str, sections: Sequence[Section], embedded: bool = False
) -> str:
    """The whole page or, when `embedded`, a fragment whose styles touch nothing around it."""
    return _template().render(
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
        embedded=embedded,
        version=__version__,
    )
