"""The sections that open and close an audit: rates, kinds of rarity, and what to collect."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from baserate._utils.formatting import Format, count, percent, plural
from baserate.evidence.labels.labelling import Labelling
from baserate.evidence.labels.rarity import RARE, Rarity
from baserate.evidence.labels.states import LabelStates
from baserate.evidence.review.weighting import ReviewWeighted
from baserate.evidence.slicing.slices import Slices
from baserate.report.blocks import Block, Cell, Facts, Grid, Section, Text, cell
from baserate.report.sections.labels import usable_rows
from baserate.report.sections.slices import TONES, burst_note, rate_cell, rate_format, verdict_words
from baserate.stats import Estimate
from baserate.tables import role

_MOST_PLANNED = 12
_ADVICE = {
    "outcome": "Judge models by precision, recall and cost, not accuracy, and move the cutoff "
    "before you resample.",
    "exposure": "Train and measure on the exposed rows, and compare rates for equal exposure.",
    "measurement": "Mend the labels before the model: wait for the window, repair joins, and "
    "review a random sample.",
    "slice": "Make no claim for those slices until the collection plan is met.",
    "definition": "Choose the unit that the decision is about, and state it with every rate.",
}
_TO_TELL = {
    "outcome": "Gather more labelled rows.",
    "exposure": "Pass --exposed or --exposure.",
    "measurement": "Review a random sample, or a larger one, and pass --review-probability.",
    "slice": "Pass --by or --critical.",
    "definition": "Pass --entity or --amount.",
}
_ON_BARE_LABELS = {
    True: "Mend the labels before the model: fill in the blanks, and repair any join.",
    False: "",
    None: "Nothing, unless some events can go unrecorded.",
}
_SIGNS: dict[str, tuple[str, Format]] = {
    "unexposed": ("{} of rows had no chance to show the event.", percent),
    "barely_exposed": ("{} of rows have a tenth of the usual exposure or less.", percent),
    "label_frequency": ("Reviews put the share of events with a label near {}.", percent),
    "still_to_come": ("Positives still to be reported: about {}.", count),
    "window_catches": ("The window catches only {} of the reports.", percent),
    "pending": ("{} of rows are pending.", percent),
    "unknown": ("{} of rows have no label.", percent),
    "gaps": ("Labels stop in {}.", lambda gaps: plural(gaps, "place")),
}


def rates_section(
    rates: Mapping[str, Estimate],
    names: Mapping[str, str],
    review: ReviewWeighted | None,
    states: LabelStates,
    sliced: Slices,
) -> Section:
    units = {
        "rows": "Of rows",
        "entities": f"Of entities ({names.get(role.ENTITY)})",
        "amount": f"Of money ({names.get(role.AMOUNT)})",
        "exposure": f"For each unit of {names.get(role.EXPOSURE)}",
    }
    tiles = [(units[u], rate_cell(r, u == "exposure")) for u, r in rates.items()]
    if review and review.weighted and not review.unreachable:
        tiles.append(("Of rows, judging by reviews", cell(review.prevalence, counts=False)))
    text = f"Positives among the labelled {usable_rows(states.labelling)}"
    if states.weighted:
        text += ", weighted by " + names.get(role.WEIGHT, "the inverse of their review probability")
    text += ", with 95% intervals"
    text += (
        " that allow for bursts within an entity (cluster-robust)." if "entities" in rates else "."
    )
    blocks = [Facts(tiles, tiles=True, brief=True), Text(text), *burst_note(sliced)]
    return Section("How rare is the event?", blocks)


def rarity_figures(kinds: Mapping[str, Rarity], states: LabelStates) -> dict[str, Any]:
    return {
        kind: {
            "shown": found.shown,
            "signs": found.signs,
            "finding": _finding(kind, found, states.labelling),
            "advice": _advice(kind, found, states.labelling),
        }
        for kind, found in kinds.items()
    }


def rarity_section(kinds: Mapping[str, Rarity], states: LabelStates) -> Section:
    answers: dict[bool | None, Cell | str] = {
        True: Cell("yes", tone="bad"),
        False: Cell("no", tone="good"),
        None: "cannot tell",
    }
    rows: list[list[Cell | str]] = [
        [
            kind.capitalize(),
            answers[found.shown],
            _finding(kind, found, states.labelling),
            _advice(kind, found, states.labelling),
        ]
        for kind, found in kinds.items()
    ]
    grid = Grid(["Kind", "Shown", "Evidence", "What to do"], rows, words=range(4), brief=True)
    return Section("Kinds of rarity", [grid])


def _advice(kind: str, found: Rarity, labelling: Labelling) -> str:
    if kind == "measurement" and not (labelling.has_reviews or labelling.has_late_labels):
        return _ON_BARE_LABELS[found.shown]
    return {True: _ADVICE[kind], False: "", None: _TO_TELL[kind]}[found.shown]


def _finding(kind: str, found: Rarity, labelling: Labelling) -> str:
    signs = found.signs
    if kind == "outcome" and signs:
        side = {True: "under", False: "over", None: "and could be on either side of"}[found.shown]
        basis = " by the reviews" * ("reviewed" in signs)
        rows = usable_rows(labelling)
        return f"{percent(signs['rate'])} of {rows}{basis}, {side} {percent(RARE)}."
    if kind == "slice" and signs:
        judged = plural(
            signs["slices"], "critical slice" if signs["critical"] else "one-column slice"
        )
        if not signs["thin"]:
            return f"None of {judged} lacks positives."
        return f"Too few positives to judge {count(signs['thin'])} of {judged}."
    if kind == "definition" and found.shown is not None:
        rates = ", but ".join(f"{percent(rate)} by {unit}" for unit, rate in signs.items())
        return (rates or "No unit is shown to double the rate of another") + "."
    if kind == "measurement" and found.shown is False:
        return "Reviews show that nearly every event has a label."
    return " ".join(_SIGNS[sign][0].format(_SIGNS[sign][1](value)) for sign, value in signs.items())


def plan_section(plan: pl.DataFrame, strata: pl.DataFrame | None, sliced: Slices) -> Section | None:
    """`strata` are those of the review sample, if the options speak of review."""
    blocks: list[Block] = [_plan_grid(plan, sliced)] if plan.height else []
    if strata is None:
        return Section("Collection plan", blocks) if blocks else None
    if strata.is_empty():
        return Section("Collection plan", [*blocks, Text("Every row is verified already.")])
    drawn, unverified = strata.select("sampled", "rows").sum().row(0)
    text = (
        f"Review a random {count(drawn)} of the {plural(unverified, 'unverified row')}. With -o, "
        "review_sample.csv lists them with their review probabilities."
    )
    rows = [
        [
            row["stratum"],
            count(row["rows"]),
            count(row["sampled"]),
            percent(row["review_probability"]),
        ]
        for row in strata.iter_rows(named=True)
    ]
    caption = "A row belongs to the first stratum that fits it."
    grid = Grid(["Stratum", "Unverified rows", "Sampled", "Review probability"], rows, caption)
    return Section("Collection plan", [*blocks, Text(text, brief=True), grid])


def _plan_grid(plan: pl.DataFrame, sliced: Slices) -> Grid:
    critical = plan["critical"].any()
    shown = (
        plan
        if critical
        else plan.sort("more_if_typical", nulls_last=True, maintain_order=True).head(_MOST_PLANNED)
    )

    def needed(row: dict[str, Any], column: str) -> Cell:
        if row[column] == 0:
            return Cell("none", verdict_words(row["verdict"]), TONES[row["verdict"]])
        return Cell("out of reach" if row[column] is None else count(row[column]))

    rows = [
        [
            row["slice"],
            count(row["usable_rows"]),
            "–" if row["limit"] is None else rate_format(sliced)(row["limit"]),
            needed(row, "more_if_clean"),
            needed(row, "more_if_typical"),
        ]
        for row in shown.iter_rows(named=True)
    ]
    headers = [
        "Slice",
        "Usable rows",
        "To show under",
        "More, if all clean",
        "More, at the usual rate",
    ]
    caption = "Further usable rows until the slice would be acceptable."
    if not critical:
        caption += (
            f" These are the closest of {plural(plan.height, 'undecided slice')}. Name the ones "
            "that matter with --critical."
        )
    return Grid(headers, rows, caption, brief=bool(critical))
