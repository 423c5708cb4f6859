"""The section on positives that carry no label."""

from baserate._utils.formatting import count, percent
from baserate.models.unlabelled.correction import Corrected
from baserate.models.unlabelled.frequency import AUDIT, GIVEN
from baserate.report.blocks import Block, Cell, Facts, Grid, Section, Text, cell


def unlabelled_section(corrected: Corrected) -> Section:
    """Figures corrected for the label frequency, and what other frequencies would give."""
    frequency = corrected.label_frequency
    source = ""
    if frequency.method == GIVEN:
        share = Cell(percent(frequency.value), "as given")
    elif frequency.method == AUDIT:
        share, source = cell(frequency, counts=False), " The share comes from the reviews."
    else:
        share = Cell(f"at least {percent(frequency.low)}", f"{percent(frequency.value)} is used")
        source = (
            " Scores can only bound that share from below, so the corrected figures are at the "
            "high end of what is possible. A random audit would settle it."
        )
    facts: list[tuple[str, Cell | str]] = [
        ("Events with a label", share),
        ("Hidden positives", cell(corrected.hidden_positives, count)),
        ("Corrected prevalence", cell(corrected.prevalence)),
    ]
    if corrected.precision is not None:
        facts.append(("Corrected precision", cell(corrected.precision)))
    if corrected.recall is not None:
        facts.append(("Recall, unchanged", cell(corrected.recall)))
    text = (
        "These figures suppose that every event had the same chance of a label. They do not hold "
        "if alerts decided which events were found." + source
    )
    blocks: list[Block] = [Facts(facts, brief=True), Text(text)]
    if len(corrected.over_range) > 1:
        blocks.append(_range_grid(corrected))
    return Section("Unlabelled positives", blocks)


def _range_grid(corrected: Corrected) -> Grid:
    columns = {
        "If this share has a label": ("label_frequency", percent),
        "Hidden positives": ("hidden_positives", count),
        "Prevalence": ("prevalence", percent),
    }
    if corrected.precision is not None:
        columns["Precision"] = "precision", percent
    rows = [[form(row[key] or 0) for key, form in columns.values()] for row in corrected.over_range]
    return Grid(list(columns), rows)
