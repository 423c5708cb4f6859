"""The report of `resample`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from baserate._utils import formatting
from baserate.evidence.provenance import provenance
from baserate.options.resample import ResampleOptions
from baserate.report.document import Report
from baserate.report.resample import Count, columns_section, result_section
from baserate.report.sections.provenance import provenance_section
from baserate.sampling import Sampler
from baserate.sampling.projection import Changes
from baserate.tables import Table, role
from baserate.workflow.resample.inputs import scales


@dataclass(frozen=True)
class Summary:
    """`classes` and each column's `slices` have the largest first."""

    target: str
    classes: dict[str, Count]
    slices: dict[str, dict[str, Count]]
    unlabelled: int
    features: list[str]
    carried: dict[str, str]
    picture: Callable[[], Changes]

    def report(
        self, source: Any, table: Table, sampler: Sampler, options: ResampleOptions
    ) -> Report:
        run = provenance("resample", source, table, options)
        remarks, scale = self._remarks(), min(filter(None, scales(sampler)), default=None)
        if scale and options.scale is None and not any("scale" in p for p in options.parameters):
            remarks.append(
                "The numbers differ widely in spread, so distances count each column in standard "
                "deviations. To count them as they are, pass --scale none."
            )
        sections = [
            result_section(self.target, self.classes, self.slices, self.picture, remarks),
            columns_section(" ".join(repr(sampler).split()), self.features, self.carried),
            provenance_section(run, table.notes),
        ]
        figures = {
            "method": list(options.method),
            "rows": table.height,
            "rows_after": self.unlabelled + sum(count.after for count in self.classes.values()),
            "unlabelled": self.unlabelled,
            "classes": self.classes,
            "slices": self.slices,
            "scale": scale,
            "features": self.features,
            "carried": self.carried,
            "provenance": run,
        }
        subtitle = f"{table.name}, by {', then '.join(options.method)}"
        return Report("Resampling", subtitle, sections, figures)

    def _remarks(self) -> list[str]:
        remarks = []
        if self.unlabelled:
            blanks = formatting.plural(self.unlabelled, "row")
            remarks.append(f"{blanks} without a label passed through unchanged.")
        if any(count.added for count in self.classes.values()):
            remarks.append(
                f"New rows and repeats have 1 in {role.SYNTHETIC}. They would flatter any test, so "
                "fit and evaluate refuse them. To resample inside each fold, use fit --remedy."
            )
        elif any(count.removed for count in self.classes.values()):
            remarks.append(
                "Train on these rows, and measure on untouched ones: the classes here no longer "
                "have their true shares."
            )
        return remarks
