"""The section on deciding one row at a time under a capacity."""

from baserate._utils.formatting import count, number, percent
from baserate.decisions.pacing import PacingCost
from baserate.report.blocks import Grid, Section, Text


def pacing_sections(pacing: PacingCost | None) -> list[Section]:
    if pacing is None:
        return []
    rows = [["Recall", *map(percent, pacing.recall)], ["Flags", *map(count, pacing.flags)]]
    if pacing.saving is not None:
        rows.append(["Saving", *map(number, pacing.saving)])
    lead = (
        "A scorer, a server or a small batch cannot see the rest of the period, so it uses a "
        f"threshold that fills the capacity on average. {pacing.rule} With a state, a row is "
        "flagged only while there is room."
    )
    caption = "On the tested rows, with no allowance for choosing either threshold on them."
    headers = ["", "Ranking each whole period", "Deciding rows as they come"]
    return [Section("One row at a time", [Text(lead), Grid(headers, rows, caption)])]
