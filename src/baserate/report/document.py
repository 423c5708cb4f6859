"""A report: sections for people, and the same figures as plain data for programs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from baserate.errors import InputError
from baserate.report.blocks import Section
from baserate.report.render.json import plain


@dataclass(frozen=True, repr=False)
class Report:
    """Present a result: as a page in a notebook, as a printed summary, or as HTML or JSON.

    Attributes:
        title: What the report is about.
        subtitle: The table and its size.
        sections: The parts of the page, in order.
        figures: The results behind the page, by their keys in the JSON.

    Examples:
        >>> import baserate as br
        >>> report = br.evaluate([0, 1, 0, 0, 1, 0], [0.1, 0.9, 0.3, 0.6, 0.5, 0.2]).report
        >>> report.to_dict()["metrics"]["roc_auc"]["value"]
        0.875
    """

    title: str
    subtitle: str
    sections: Sequence[Section]
    figures: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Give the figures as plain Python.

        Returns:
            Nested dicts and lists, in which an undefined figure is None.
        """
        return plain(self.figures)

    def to_json(self) -> str:
        """Write the figures as JSON.

        Returns:
            One document. It is indented, unless it is too long for a person to read.
        """
        figures = self.to_dict()
        compact = json.dumps(figures, allow_nan=False)
        return (compact if len(compact) > 1_000_000 else json.dumps(figures, indent=2)) + "\n"

    def to_html(self) -> str:
        """Write the report as a web page.

        Returns:
            One page that needs no network and runs no script.
        """
        from baserate.report.render.html import render_page

        return render_page(self.title, self.subtitle, self.sections)

    def rendered_for(self, path: str | PathLike[str]) -> bytes:
        """Render the report for a file, without writing it.

        Parameters:
            path: A name that ends in .html or .json, which decides the format.

        Returns:
            The contents of such a file.
        """
        renderers = {".html": self.to_html, ".htm": self.to_html, ".json": self.to_json}
        if (render := renderers.get(Path(path).suffix.lower())) is None:
            raise InputError(f"Cannot save a report as {path}. End the name in .html or .json.")
        return render().encode(errors="replace")  # An option may hold bytes of another encoding.

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report to a file, whole or not at all.

        Parameters:
            path: A name that ends in .html or .json, which decides the format.
        """
        from baserate.tables import atomic_path

        contents = self.rendered_for(path)
        with atomic_path(path) as draft:
            draft.write_bytes(contents)

    def __repr__(self) -> str:
        from baserate.report.render.terminal import summary_text

        return summary_text(self.title, self.subtitle, self.sections)

    def _repr_html_(self) -> str:
        from baserate.report.render.html import render_page

        return render_page(self.title, self.subtitle, self.sections, embedded=True)


class Reported:
    """Mixin for a result with a `report`: it prints and displays as that report."""

    report: Report

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
