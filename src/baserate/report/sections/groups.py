"""The section on how the model does within each group."""

from collections.abc import Sequence

from baserate._utils.formatting import Format, count, decimal, number, percent
from baserate.evidence.slicing.groups import MOST_GROUPS, GroupFigures
from baserate.report.blocks import Block, Cell, Grid, Section, cell
from baserate.stats import Estimate


def groups_section(groups: Sequence[GroupFigures]) -> Section:
    model: list[list[Cell | str]] = [
        [
            _name(group),
            count(group.rows),
            count(group.positives),
            _figure(group.roc_auc, decimal),
            _figure(group.observed_over_expected, number),
            _figure(group.calibration_slope, number),
        ]
        for group in groups
    ]
    headers = ["Group", "Rows", "Events", "ROC AUC", "Observed / expected", "Calibration slope"]
    caption = (
        f"The held-out rows of up to {MOST_GROUPS} groups of each column, with 95% intervals. "
        "Probabilities are well calibrated where the last two figures are 1. A dash marks a "
        "figure that these rows or scores cannot give."
    )
    blocks: list[Block] = [Grid(headers, model, caption)]
    if any(group.flag_rate for group in groups):
        rule: list[list[Cell | str]] = [
            [_name(g), *map(_figure, (g.recall, g.precision, g.specificity, g.flag_rate))]
            for g in groups
        ]
        headers = ["Group", "Recall (sensitivity)", "Precision (PPV)", "Specificity", "Flag rate"]
        caption = "The same rule in each group. For tests of the differences, see Slices."
        blocks.append(Grid(headers, rule, caption))
    return Section("Performance by group", blocks, folded=True)


def _name(group: GroupFigures) -> str:
    return f"{group.column}={group.value}"


def _figure(estimate: Estimate | None, form: Format = percent) -> Cell | str:
    return cell(estimate, form, counts=False) if estimate and estimate.defined else "–"
