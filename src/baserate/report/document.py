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
    """Shows itself in a notebook, prints as a summary, and saves as HTML or JSON."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    figures: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain Python. An undefined figure is None."""
        return plain(self.figures)

    def to_json(self) -> str:
        """Indented, unless it is too long for a person to read: indenting is slow."""
        figures = self.to_dict()
        compact = json.dumps(figures, allow_nan=False)
        return (compact if len(compact) > 1_000_000 else json.dumps(figures, indent=2)) + "\n"

    def to_html(self) -> str:
        """One page that needs no network and runs no script."""
        from baserate.report.render.html import render_page

        return render_page(self.title, self.subtitle, self.sections)

    def rendered_for(self, path: str | PathLike[str]) -> bytes:
        """The contents of a file of that name: HTML or JSON, by its extension."""
        renderers = {".html": self.to_html, ".htm": self.to_html, ".json": self.to_json}
        if (render := renderers.get(Path(path).suffix.lower())) is None:
            raise InputError(f"Cannot save a report as {path}. End the name in .html or .json.")
        return render().encode(errors="replace")  # An option may hold bytes of another encoding.

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report as HTML or JSON, by the extension of `path`."""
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
