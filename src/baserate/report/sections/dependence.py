"""What made the rows dependent, what the test did about it, and what shuffling would have shown."""

from collections.abc import Sequence
from typing import Any

from baserate._utils.formatting import decimal, listed, plural
from baserate.evidence.validation.levels import LevelFigures, SeenAndUnseen
from baserate.features.dependence import Areas, Dependence, Finding, SplitConstraints
from baserate.report.blocks import Block, Bullets, Cell, Grid, Section, Text, cell

_TITLE = "Dependence between rows"
_ALLOWED_FOR = "The intervals allow for that."
_ON_NEW_ROWS = "If new rows will share its values, name it with --keep."


def warning_for(dependence: Dependence) -> str:
    found = " ".join(_found(finding, dependence) for finding in dependence.findings)
    return f"{found} The test allows for that. To take the rows as they come, pass --independent."


def unit_of(dependence: Dependence, layout: SplitConstraints, entity: str | None) -> str | None:
    """Name what counts as one piece of evidence, to follow the word "each"."""
    if layout.groups is None:
        return None
    if layout.blocks is not None:
        passing = [one.columns[0] for one in dependence.findings if one.kind == "passing risk"]
        return f"{passing[0]} in a period" if passing else "stretch of rows"
    keys = [one.columns[0] for one in dependence.findings if one.kind == "key"]
    if names := [entity, *keys] if entity else keys:
        return listed(names)
    return "case and its copies"


def interval_section(dependence: Dependence) -> list[Section]:
    """Say what the intervals allow for, where there is no model to test."""
    lines = [f"{_found(one, dependence)} {_ALLOWED_FOR}" for one in dependence.findings]
    return [Section(_TITLE, [Bullets(lines, brief=True)])] if lines else []


def dependence_section(
    dependence: Dependence, levels: Sequence[SeenAndUnseen] = (), set_apart: int = 0
) -> list[Section]:
    """Give the section, if there is anything to say."""
    lines = [f"{_found(one, dependence)} {_done(one, dependence)}" for one in dependence.findings]
    if set_apart:
        lines.append(
            f"Set apart, and not tested: {plural(set_apart, 'later row')} of entities that were "
            "already positive in training. The figures are for the rest."
        )
    blocks: list[Block] = [Bullets(lines, brief=True)] if lines else []
    if contrast := dependence.contrast:
        shuffled, blocked = contrast.shuffled, contrast.blocked
        text = (
            f"On shuffled folds a quick model would have scored a ROC AUC of "
            f"{decimal(shuffled.roc_auc)} and an average precision of "
            f"{decimal(shuffled.average_precision)}. Tested in this way, it scores "
            f"{decimal(blocked.roc_auc)} and {decimal(blocked.average_precision)}."
        )
        blocks.append(Text(text, brief=True))
    for one in levels:
        blocks += _level_blocks(one)
    return [Section(_TITLE, blocks)] if blocks else []


def dependence_figures(
    dependence: Dependence, levels: Sequence[SeenAndUnseen] = (), set_apart: int = 0
) -> dict[str, Any]:
    contrast = dependence.contrast
    return {
        "findings": [{"kind": one.kind, "columns": one.columns} for one in dependence.findings],
        "clock": dependence.clock,
        "shuffled": contrast and contrast.shuffled,
        "blocked": contrast and contrast.blocked,
        "set_apart": set_apart,
        "categories": list(levels),
    }


def _found(finding: Finding, dependence: Dependence) -> str:
    names = listed([repr(name) for name in finding.columns], 4)
    along = f"along {dependence.clock!r}" if dependence.clock else "in the order of the file"
    return {
        "key": f"Rows with the same {names} tend to share their label.",
        "copies": f"Rows that are equal in {names} are copies of one case.",
        "near copies": f"Rows that are very close in {names} are near copies of one case.",
        "templates": f"Messages in {names} are repeated, or follow a template.",
        "runs": f"The events come in runs {along}.",
        "passing risk": f"The risk passes from one value of {names} to another, {along}.",
        "drift": f"The rate of events, or what predicts them, drifts {along}.",
    }[finding.kind]


def _done(finding: Finding, dependence: Dependence) -> str:
    if finding.kind == "drift":
        return "So the test runs forward."
    if finding.kind in ("runs", "passing risk"):
        return "So the test runs forward, and the intervals allow for it."
    together = "So they stay together, and count as one piece of evidence."
    is_dropped = finding.kind == "key" and finding.columns[0] in dependence.left_out
    return f"{together} {_ON_NEW_ROWS}" if is_dropped else together


def _level_blocks(levels: SeenAndUnseen) -> list[Block]:
    name = levels.column
    text = f"Some values of {name!r} have a risk that lasts, which the model learns."
    if levels.held_out is not None:
        text += (
            f" On values that it has never seen, a quick model scores a ROC AUC of "
            f"{decimal(levels.held_out.roc_auc)}. If new rows will not share them, name it "
            "with --entity."
        )
    rows = [
        [title, *_level_cells(figures)]
        for title, figures in (("Seen in training", levels.seen), ("Unseen", levels.unseen))
        if figures is not None
    ]
    if levels.held_out is not None:
        rows.append(["Each held out in turn, by a quick model", "", *_area_cells(levels.held_out)])
    headers = [f"Value of {name}", "Tested on", "ROC AUC", "Average precision"]
    return [Text(text, brief=True), Grid(headers, rows)]


def _level_cells(figures: LevelFigures) -> list[Cell | str]:
    size = Cell(plural(figures.rows, "row"), plural(figures.positives, "positive"))
    return [size, cell(figures.roc_auc, decimal), cell(figures.average_precision, decimal)]


def _area_cells(areas: Areas) -> list[Cell | str]:
    return [decimal(areas.roc_auc), decimal(areas.average_precision)]
