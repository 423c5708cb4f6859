"""The comparison of remedies, in words, tables and an interval plot."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from baserate._utils import formatting
from baserate._utils.formatting import decimal, listed, number, percent, plural, signed
from baserate.models.candidates.catalogue import LEARNERS
from baserate.models.comparison.leaderboard import (
    COMPARED,
    ComparisonDesign,
    Leaderboard,
    LeaderboardRow,
)
from baserate.models.comparison.runner import OUT_OF_TIME
from baserate.models.measures import Measure
from baserate.report.blocks import Block, Bullets, Cell, Grid, Plot, Section, Text, Tone, Verdict
from baserate.report.render.plotting import GREEN, GREY, INK, RED, label_ticks
from baserate.stats import Estimate

_ENOUGH_FOLDS = 8
_SPLITS = {
    "time": "Each fold trains on the past, with the labels known by then, and is tested on what "
    "follows. Its calibration and cutoff come from held-out scores of earlier rows.",
    "entity": "Related rows stay on one side of every fold. A fold's calibration and cutoff come "
    "from the other folds.",
    "class": "The folds share out the positives evenly. A fold's calibration and cutoff come from "
    "the other folds.",
}


def comparison_sections(leaderboard: Leaderboard, design: ComparisonDesign) -> list[Section]:
    learners = [_learner_section(leaderboard, design, learner) for learner in leaderboard.choices]
    return [
        Section("Which remedy", _recommendation(leaderboard, design)),
        *learners,
        *_not_run(leaderboard),
        Section("How the remedies were compared", _method(leaderboard, design)),
    ]


def _recommendation(leaderboard: Leaderboard, design: ComparisonDesign) -> list[Block]:
    recipe, measure = leaderboard.recommended.recipe, leaderboard.measure.name
    choices = list(leaderboard.choices.values())
    rows = [_choice_row(leaderboard, choice) for choice in choices]
    headers = [
        "Learner",
        "At 0.5",
        "Your cutoff" if design.objective.goal == "cutoff" else "Tuned cutoff",
        "Remedies better / tied / worse",
        "Use",
        "Result",
    ]
    chosen = next((i for i, c in enumerate(choices) if c is leaderboard.recommended), None)
    direction = "Higher" if leaderboard.measure.sign > 0 else "Lower"
    caption = f"{_capital(measure)}, on rows that the model never saw. {direction} is better."
    blocks: list[Block] = [
        _verdict(leaderboard, design),
        Grid(headers, rows, caption, words=(0, 4), highlight=chosen, brief=True),
    ]
    if leaderboard.skill and recipe.learner not in design.own:
        words = [f"--learner {recipe.learner}", *(f"--remedy {name}" for name in recipe.remedies)]
        ship = f"To ship it, run baserate fit on the same file with {' '.join(words)}."
        blocks.append(Text(ship, brief=True))
    return blocks


def _verdict(leaderboard: Leaderboard, design: ComparisonDesign) -> Verdict:
    recipe, winners = leaderboard.recommended.recipe, leaderboard.winners
    if not leaderboard.skill:
        text = (
            "No candidate was shown to rank the events better than chance, so there is nothing to "
            "choose between. A remedy cannot supply a signal: find better columns or more events."
        )
        return Verdict("No evidence of skill", text, "bad", brief=True)
    if recipe.remedies:
        text = (
            f"Every simpler candidate is clearly beaten on {leaderboard.measure.name}, "
            "and this one is not."
        )
        return Verdict(f"Use {recipe.name}", text, "good", brief=True)
    helped = list(dict.fromkeys(entry.recipe.learner for entry in winners))
    text = f"No remedy clearly beats its untouched learner on {leaderboard.measure.name}."
    if helped:
        text = f"Remedies help {listed(helped)}, but none clearly beats {recipe.learner} untouched."
    if not any(entry.recipe.remedies for entry in leaderboard.entries):
        text = "No remedy was tried."
    elif untried := list(leaderboard.not_run.values()).count(OUT_OF_TIME):
        text += f" The time budget left {plural(untried, 'candidate')} untried."
    best = max(leaderboard.entries, key=lambda e: leaderboard.measure.sign * e.means["objective"])
    if best.recipe.remedies:
        figures = (number(entry.means["objective"]) for entry in (best, leaderboard.recommended))
        text += f" The best on these folds was {best.recipe.name}, which may be luck"
        text += f" ({' against '.join(figures)})."
    cutoff = "your cutoff" if design.objective.goal == "cutoff" else "a tuned cutoff"
    return Verdict(f"Use {recipe.learner} with {cutoff}, and no remedy", text, "good", brief=True)


def _choice_row(leaderboard: Leaderboard, choice: LeaderboardRow) -> list[Cell | str]:
    baseline, at_half, *remedies = _entries(leaderboard, choice.recipe.learner)
    tally = [sum(e.verdict == verdict for e in remedies) for verdict in ("better", "tie", "worse")]
    return [
        choice.recipe.learner,
        number(at_half.means["objective"]),
        number(baseline.means["objective"]),
        " / ".join(map(str, tally)) if remedies else "none tried",
        " + ".join(choice.recipe.remedies) or "no remedy",
        number(choice.means["objective"]),
    ]


def _entries(leaderboard: Leaderboard, learner: str) -> list[LeaderboardRow]:
    return [entry for entry in leaderboard.entries if entry.recipe.learner == learner]


def _learner_section(leaderboard: Leaderboard, design: ComparisonDesign, learner: str) -> Section:
    entries, measure = _entries(leaderboard, learner), leaderboard.measure
    about = "Your own estimator" if learner in design.own else LEARNERS[learner]
    blocks: list[Block] = [Text(f"{about}.")]
    if len(entries) > 2:
        blocks.append(
            Plot(
                f"What each remedy changes for {learner}",
                partial(draw_intervals, entries=entries[1:], measure=measure),
                "Differences from the untouched learner with a tuned cutoff. A line that crosses "
                "zero is a tie, and an arrow marks a figure beyond the axis.",
                wide=True,
                height=1.1 + 0.21 * len(entries),
            )
        )
    headers = ["Candidate", _capital(measure.name), "Average precision", "Log loss"]
    headers += ["Recall", "Precision", "Raw score / rate", "CPU s"]
    chosen = next(i for i, entry in enumerate(entries) if entry is leaderboard.choices[learner])
    caption = "The small print is the interval of the paired difference from the first row."
    blocks.append(Grid(headers, [*map(_entry_row, entries)], caption, highlight=chosen))
    return Section(f"Learner: {learner}", blocks)


def _entry_row(entry: LeaderboardRow) -> list[Cell | str]:
    def figure(name: str, form: formatting.Format) -> Cell:
        if (gap := entry.differences.get(name)) is None:
            return Cell(form(entry.means[name]))
        small = signed(partial(number, digits=2))
        return Cell(form(entry.means[name]), formatting.interval(gap, small))

    return [
        Cell(entry_label(entry), entry.verdict, TONES[entry.verdict]),
        figure("objective", number),
        figure("average_precision", decimal),
        figure("log_loss", number),
        percent(entry.recall),
        percent(entry.precision),
        number(entry.overstatement, 2) + "×",
        number(entry.seconds, 2),
    ]


def _not_run(leaderboard: Leaderboard) -> list[Section]:
    by_reason = defaultdict(list)
    for recipe, reason in leaderboard.not_run.items():
        by_reason[reason].append(recipe.name)
    lines = [f"{listed(names, 6)}: {reason}" for reason, names in by_reason.items()]
    return [Section("Not run", [Bullets(lines, brief=True)])] if lines else []


def _method(leaderboard: Leaderboard, design: ComparisonDesign) -> list[Block]:
    dealt = f", dealt {leaderboard.repeats} times" * (leaderboard.repeats > 1)
    lines = [
        f"Every candidate faced the same {leaderboard.folds} folds{dealt}, "
        f"with seed {design.seed}. "
        f"{_SPLITS[design.split]} Only training rows were resampled.",
        design.objective.describe(),
        "Intervals allow for folds that share training rows. For each figure they hold at 95% "
        f"for all {plural(leaderboard.comparisons, 'comparison')} at once. Naming fewer candidates "
        "narrows them. A tie means that this table cannot tell two candidates apart.",
        "Log loss is measured after recalibration, except at 0.5. Raw score / rate is how far the "
        "mean score overstates the event before it. CPU s is the time of one fit.",
    ]
    blocks: list[Block] = [Bullets(lines)]
    if leaderboard.repeats < design.planned_repeats:
        done = f"{leaderboard.repeats} of {plural(design.planned_repeats, 'repeat')}"
        blocks.append(Text(f"The time budget allowed {done}. Raise --budget for more.", brief=True))
    elif leaderboard.folds * leaderboard.repeats < _ENOUGH_FOLDS:
        few = plural(leaderboard.folds * leaderboard.repeats, "fold")
        blocks.append(Text(f"With only {few}, intervals are wide and ties are likely.", brief=True))
    if design.hindsight:
        text = (
            "The table is too short to wait for labels, so the folds trained on today's. "
            "The figures are likely to be too good."
        )
        blocks.append(Text(text, brief=True))
    return blocks


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def flat_row(entry: LeaderboardRow) -> dict[str, Any]:
    """Flatten an entry into one row of a table."""
    row: dict[str, Any] = {"learner": entry.recipe.learner}
    row |= {"remedy": "+".join(entry.recipe.remedies) or "none"}
    row |= {"cutoff": entry.cutoff, "verdict": entry.verdict}
    for name in COMPARED:
        gap = entry.differences.get(name)
        row |= {name: entry.means[name], f"{name}_change": gap and gap.value}
        row |= {f"{name}_low": gap and gap.low, f"{name}_high": gap and gap.high}
    return row | {n: getattr(entry, n) for n in ("recall", "precision", "overstatement", "seconds")}


def comparison_figures(leaderboard: Leaderboard, design: ComparisonDesign) -> dict[str, Any]:
    return {
        "objective": leaderboard.measure.name,
        "higher_is_better": leaderboard.measure.sign > 0,
        "skill": leaderboard.skill,
        "recommended": leaderboard.recommended.recipe,
        "by_learner": {learner: e.recipe.remedies for learner, e in leaderboard.choices.items()},
        "winners": [entry.recipe.name for entry in leaderboard.winners],
        "candidates": [*map(flat_row, leaderboard.entries)],
        "not_run": {recipe.name: reason for recipe, reason in leaderboard.not_run.items()},
        "split": {"by": design.split, "folds": leaderboard.folds, "repeats": leaderboard.repeats},
        "comparisons": leaderboard.comparisons,
    }


if TYPE_CHECKING:
    from matplotlib.axes import Axes

TONES: dict[str, Tone] = {"baseline": "plain", "better": "good", "tie": "plain", "worse": "bad"}


def entry_label(entry: LeaderboardRow) -> str:
    untouched = "untouched, tuned cutoff" if entry.cutoff == "tuned" else "untouched, at 0.5"
    return " + ".join(entry.recipe.remedies) or untouched


def draw_intervals(axes: "Axes", entries: Sequence[LeaderboardRow], measure: Measure) -> None:
    figure = axes.figure
    axes.remove()
    panels = figure.subplots(1, len(COMPARED), sharey=True, width_ratios=(3, 2, 2))
    titles = (measure.name, "average precision", "log loss")
    for panel, name, title, sign in zip(
        panels, COMPARED, titles, (measure.sign, 1, -1), strict=True
    ):
        _draw_panel(panel, [entry.differences[name] for entry in entries], sign)
        panel.set_title(title, fontsize=9.5)
        panel.set_xlabel("better →" if sign > 0 else "← better", color=GREY)
    panels[0].set_yticks(range(len(entries)), map(entry_label, entries))
    panels[0].set_ylim(len(entries) - 0.4, -0.6)


def _draw_panel(panel: "Axes", gaps: Sequence[Estimate], sign: int) -> None:
    # One disaster must not squeeze every other line into a dot.
    reaches = [max(abs(gap.low), abs(gap.high)) for gap in gaps]
    edge = 1.1 * min(max(reaches), 3 * float(np.median(reaches))) or 1.0
    for place, gap in enumerate(gaps):
        side = sign * ((gap.low > 0) - (gap.high < 0))
        colour = {1: GREEN, 0: GREY, -1: RED}[side]
        panel.plot([gap.low, gap.high], [place, place], color=colour, solid_capstyle="butt")
        shown = float(np.clip(gap.value, -0.97 * edge, 0.97 * edge))
        marker = "o" if shown == gap.value else ">" if shown > 0 else "<"
        panel.plot(shown, place, marker, color=colour if side else INK, markersize=4.5)
    panel.axvline(0, color=INK, linewidth=0.8)
    panel.set_xlim(-edge, edge)
    panel.locator_params(axis="x", nbins=4)
    panel.tick_params(axis="y", length=0)
    label_ticks(panel, "x", formatting.signed(formatting.number))
