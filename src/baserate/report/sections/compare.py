"""The comparison of remedies, in words, tables and an interval plot."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

from baserate._utils import formatting
from baserate._utils.formatting import decimal, listed, number, percent, plural, signed
from baserate.decisions import Objective
from baserate.models.candidates.catalogue import LEARNERS
from baserate.models.comparison.leaderboard import COMPARED, Leaderboard, LeaderboardRow
from baserate.models.comparison.runner import OUT_OF_TIME
from baserate.report.blocks import Block, Bullets, Cell, Grid, Plot, Section, Text, Verdict
from baserate.report.sections.compare_plot import TONES, draw_intervals, entry_label

_ENOUGH_FOLDS = 8
_SPLITS = {
    "time": "Each fold trains on the past, with the labels known by then, and is tested on what "
    "follows. Its calibration and cutoff come from held-out scores of earlier rows.",
    "entity": "Related rows stay on one side of every fold. A fold's calibration and cutoff come "
    "from the other folds.",
    "class": "The folds share out the positives evenly. A fold's calibration and cutoff come from "
    "the other folds.",
}


@dataclass(frozen=True)
class Setting:
    """How the comparison was run. `own` names the caller's estimators."""

    objective: Objective
    split: str
    planned_repeats: int
    own: tuple[str, ...]
    seed: int


def comparison_sections(leaderboard: Leaderboard, setting: Setting) -> list[Section]:
    learners = [_learner_section(leaderboard, setting, learner) for learner in leaderboard.choices]
    return [
        Section("Which remedy", _recommendation(leaderboard, setting)),
        *learners,
        *_not_run(leaderboard),
        Section("How the remedies were compared", _method(leaderboard, setting)),
    ]


def _recommendation(leaderboard: Leaderboard, setting: Setting) -> list[Block]:
    recipe, measure = leaderboard.recommended.recipe, leaderboard.measure.name
    choices = list(leaderboard.choices.values())
    rows = [_choice_row(leaderboard, choice) for choice in choices]
    headers = [
        "Learner",
        "At 0.5",
        "Your cutoff" if setting.objective.goal == "cutoff" else "Tuned cutoff",
        "Remedies better / tied / worse",
        "Use",
        "Result",
    ]
    chosen = next((i for i, c in enumerate(choices) if c is leaderboard.recommended), None)
    direction = "Higher" if leaderboard.measure.sign > 0 else "Lower"
    caption = f"{_capital(measure)}, on rows that the model never saw. {direction} is better."
    blocks: list[Block] = [
        _verdict(leaderboard, setting),
        Grid(headers, rows, caption, words=(0, 4), highlight=chosen, brief=True),
    ]
    if leaderboard.skill and recipe.learner not in setting.own:
        words = [f"--learner {recipe.learner}", *(f"--remedy {name}" for name in recipe.remedies)]
        ship = f"To ship it, run baserate fit on the same file with {' '.join(words)}."
        blocks.append(Text(ship, brief=True))
    return blocks


def _verdict(leaderboard: Leaderboard, setting: Setting) -> Verdict:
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
    cutoff = "your cutoff" if setting.objective.goal == "cutoff" else "a tuned cutoff"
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


def _learner_section(leaderboard: Leaderboard, setting: Setting, learner: str) -> Section:
    entries, measure = _entries(leaderboard, learner), leaderboard.measure
    about = "Your own estimator" if learner in setting.own else LEARNERS[learner]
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


def _method(leaderboard: Leaderboard, setting: Setting) -> list[Block]:
    dealt = f", dealt {leaderboard.repeats} times" * (leaderboard.repeats > 1)
    lines = [
        f"Every candidate faced the same {leaderboard.folds} folds{dealt}, "
        f"with seed {setting.seed}. "
        f"{_SPLITS[setting.split]} Only training rows were resampled.",
        setting.objective.describe(),
        "Intervals allow for folds that share training rows. For each figure they hold at 95% "
        f"for all {plural(leaderboard.comparisons, 'comparison')} at once. Naming fewer candidates "
        "narrows them. A tie means that this table cannot tell two candidates apart.",
        "Log loss is measured after recalibration, except at 0.5. Raw score / rate is how far the "
        "mean score overstates the event before it. CPU s is the time of one fit.",
    ]
    blocks: list[Block] = [Bullets(lines)]
    if leaderboard.repeats < setting.planned_repeats:
        done = f"{leaderboard.repeats} of {plural(setting.planned_repeats, 'repeat')}"
        blocks.append(Text(f"The time budget allowed {done}. Raise --budget for more.", brief=True))
    elif leaderboard.folds * leaderboard.repeats < _ENOUGH_FOLDS:
        few = plural(leaderboard.folds * leaderboard.repeats, "fold")
        blocks.append(Text(f"With only {few}, intervals are wide and ties are likely.", brief=True))
    return blocks


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def flat_row(entry: LeaderboardRow) -> dict[str, Any]:
    """An entry as one row of a table."""
    row: dict[str, Any] = {"learner": entry.recipe.learner}
    row |= {"remedy": "+".join(entry.recipe.remedies) or "none"}
    row |= {"cutoff": entry.cutoff, "verdict": entry.verdict}
    for name in COMPARED:
        gap = entry.differences.get(name)
        row |= {name: entry.means[name], f"{name}_change": gap and gap.value}
        row |= {f"{name}_low": gap and gap.low, f"{name}_high": gap and gap.high}
    return row | {n: getattr(entry, n) for n in ("recall", "precision", "overstatement", "seconds")}


def comparison_figures(leaderboard: Leaderboard, setting: Setting) -> dict[str, Any]:
    return {
        "objective": leaderboard.measure.name,
        "higher_is_better": leaderboard.measure.sign > 0,
        "skill": leaderboard.skill,
        "recommended": leaderboard.recommended.recipe,
        "by_learner": {learner: e.recipe.remedies for learner, e in leaderboard.choices.items()},
        "winners": [entry.recipe.name for entry in leaderboard.winners],
        "candidates": [*map(flat_row, leaderboard.entries)],
        "not_run": {recipe.name: reason for recipe, reason in leaderboard.not_run.items()},
        "split": {"by": setting.split, "folds": leaderboard.folds, "repeats": leaderboard.repeats},
        "comparisons": leaderboard.comparisons,
    }
