"""Sections on review coverage, and on rows that users chose to see."""

from typing import TYPE_CHECKING

import polars as pl

from baserate._utils.formatting import count, number, percent, plural
from baserate.evidence.review.propensity import Propensities
from baserate.evidence.review.weighting import ReviewWeighted
from baserate.report.blocks import Block, Cell, Facts, Grid, Plot, Section, Text, cell
from baserate.report.render import plotting
from baserate.report.sections.labels import thin_out_dates
from baserate.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SLICES = 40


def review_section(
    review: ReviewWeighted,
    periods: pl.DataFrame | None = None,
    by_score: pl.DataFrame | None = None,
) -> Section:
    """Figures weighted for review and, for an audit, who gets reviewed."""
    blocks = [*_weighted(review), *_coverage(periods, by_score)]
    if review.weighted and review.bands.height:
        rows = [[percent(chance), *map(count, counts)] for chance, *counts in review.bands.rows()]
        headers = ["Chance of review", "Mature rows", "Reviewed", "Found positive"]
        blocks.append(Grid(headers, rows, "Chances within a factor of two share a line."))
    return Section("Review coverage", blocks)


def _weighted(review: ReviewWeighted) -> list[Block]:
    facts: list[tuple[str, Cell | str]] = [
        ("Reviewed", Cell(count(review.reviewed), f"of {plural(review.rows, 'mature row')}")),
        ("Labelled positive", percent(review.labelled_rate)),
    ]
    within = ", where review was possible" if review.unreachable else ""
    if review.weighted:
        named = {
            "True prevalence": review.prevalence,
            "Events with a label (label frequency)": review.label_frequency,
        }
        named |= {"True recall": review.recall, "True precision": review.precision}  # type: ignore[dict-item]
        facts += [
            (name + within, cell(e, counts=False)) for name, e in named.items() if e is not None
        ]
    for name, bounds in (
        ("Prevalence", review.prevalence_bounds),
        ("Recall", review.recall_bounds),
    ):
        if bounds:
            facts.append((f"{name} in all rows", "between " + " and ".join(map(percent, bounds))))
    if not review.weighted:
        text = (
            "Without each row's chance of review, the reviewed rows say nothing of the others, "
            "and only bounds follow. Review a random sample, and pass --review-probability."
        )
    else:
        text = (
            "Each reviewed row stands for one over its chance of review (inverse probability "
            "weighting). The intervals allow for events that a thin audit did not meet."
        )
        if review.unreachable:
            text += (
                f" {plural(review.unreachable, 'row')} could never be reviewed, so for all rows "
                "there are only bounds. A small random audit of them would close the gap."
            )
    return [Facts(facts, brief=True), Text(text)]


def _coverage(periods: pl.DataFrame | None, by_score: pl.DataFrame | None) -> list[Block]:
    blocks: list[Block] = []
    if periods is not None and periods.height > 1 and "review_rate" in periods:
        blocks.append(Plot("Review rate over time", lambda axes: _draw_over_time(axes, periods)))
    if by_score is not None:
        blocks.append(Plot("Review rate by score", lambda axes: _draw_by_score(axes, by_score)))
    return blocks


def _draw_over_time(axes: "Axes", periods: pl.DataFrame) -> None:
    axes.plot(periods["start"].to_list(), periods["review_rate"], marker="o", markersize=4)
    axes.set_ylim(0, 1.25 * periods["review_rate"].to_numpy().max() or 1)
    plotting.label_ticks(axes, "y", percent)
    thin_out_dates(axes)


def _band_name(row: dict) -> str:
    if not row["scored"]:
        return "no score"
    if row["up_to"] is None:
        return "any" if row["above"] is None else f"above {number(row['above'], 2)}"
    return f"up to {number(row['up_to'], 2)}"


def _draw_by_score(axes: "Axes", bands: pl.DataFrame) -> None:
    places = range(bands.height)
    bars = axes.barh(places, bands["review_rate"], 0.7)
    labels = [f"{percent(r)} of {count(n)}" for r, n in bands.select("review_rate", "rows").rows()]
    axes.bar_label(bars, labels, padding=3, fontsize=8.5)
    axes.set_yticks(places, [_band_name(row) for row in bands.iter_rows(named=True)])
    axes.set_xlim(0, 1.6 * bands["review_rate"].to_numpy().max() or 1)
    axes.set_xticks([])


def propensity_section(found: Propensities) -> Section:
    facts: list[tuple[str, Cell | str]] = [
        ("Rate in chosen rows", cell(found.chosen_rate)),
        ("Rate in random rows", cell(found.random_rate)),
        ("Chance that a positive is seen", cell(found.positive)),
        ("Chance that a negative is seen", cell(found.negative)),
        ("The first over the second", cell(found.ratio, number)),
    ]
    text = (
        "Only the random rows give the rate for all cases. To train or evaluate on the chosen "
        "rows, weight each by one over the chance for its outcome."
    )
    blocks: list[Block] = [Facts(facts, brief=True), Text(text)]
    if found.by_slice.height:
        shown = found.by_slice.head(_MOST_SLICES).iter_rows(named=True)
        rows = [[row["slice"], _rate(row, "chosen"), _rate(row, "random")] for row in shown]
        blocks.append(Grid(["Slice", "Rate in chosen rows", "Rate in random rows"], rows))
    return Section("Chosen and random rows", blocks)


def _rate(row: dict, side: str) -> Cell:
    if row[f"{side}_rate"] is None:
        return cell(Estimate.undefined("no rows"))
    value, low, high, events, total = (
        row[f"{side}_rate{suffix}"] for suffix in ("", "_low", "_high", "_count", "_total")
    )
    return cell(Estimate(value, low, high, count=events, total=total))
