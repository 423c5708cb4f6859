"""Prevalence and recall from reviewed rows, each weighted by the inverse of its chance of review.

Horvitz and Thompson (1952). As in Fay and Feuer (1997), each limit allows for one more event of
the largest weight, so a thin audit that finds nothing does not look certain.
"""

from dataclasses import dataclass, replace

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import LabelStates
from baserate.evidence.review.strata import CELL, collect_cells, review_rows, sort_out
from baserate.stats import Estimate, ShareSums, special
from baserate.tables import Rows, collect, role

_METHOD = "inverse review probability"


@dataclass(frozen=True)
class ReviewWeighted:
    """Hold what the reviews say about the mature, exposed rows, labelled or not.

    The estimates are for the rows that could have been reviewed. The bounds are for all rows, and
    allow anything to be true of those that could not.

    Attributes:
        weighted: Whether review probabilities were given. If not, only the bounds mean much.
        rows: The number of mature, exposed rows.
        reviewed: How many of them were reviewed.
        unreachable: How many had no chance of review.
        labelled_rate: The share of rows that are labelled positive.
        prevalence: The true event rate.
        label_frequency: The share of events that have a label.
        prevalence_bounds: The least and the greatest event rate, if some rows are unreachable.
        bands: The rows, reviews and positives for each band of review probability.
        recall: The true recall of the flags, if there are any.
        precision: Their true precision.
        recall_bounds: The least and the greatest recall, if some rows are unreachable.

    Examples:
        >>> import baserate as br
        >>> rows = pl.DataFrame({"y": [1, 0, 0, 0], "seen": [1, 1, 0, 0]})
        >>> br.audit(rows, "y", reviewed="seen").review.unreachable
        2.0
    """

    weighted: bool
    rows: float
    reviewed: int
    unreachable: float
    labelled_rate: float
    prevalence: Estimate
    label_frequency: Estimate
    prevalence_bounds: tuple[float, float] | None
    bands: pl.DataFrame
    recall: Estimate | None = None
    precision: Estimate | None = None
    recall_bounds: tuple[float, float] | None = None


def review_weighted(rows: Rows | pl.DataFrame, *, flag: str | None = None) -> ReviewWeighted | None:
    """Estimate the true event rate from reviewed rows, by inverse probability weighting.

    Parameters:
        rows: The `rows` of `LabelStates`. Keep those with a blank target, as they may be the
            unreviewed ones.
        flag: A Boolean column of a model's flags, for its true recall and precision. Rows where it
            is null are left out.

    Returns:
        The estimates, or None if the rows say nothing about review.

    Examples:
        >>> import baserate as br
        >>> rows = pl.DataFrame({"y": [1, 0, None, None], "chance": [0.5] * 4})
        >>> states = br.audit(rows, "y", review_probability="chance").labels
        >>> review_weighted(states.rows).prevalence.value
        0.5
    """
    rows = nw.from_native(rows.lazy()) if isinstance(rows, pl.DataFrame) else rows
    present = rows.collect_schema().names()
    if role.REVIEWED not in present and role.REVIEW_PROBABILITY not in present:
        return None
    prepared = review_rows(rows, present, flag)
    cells = collect_cells(prepared)
    if not cells["size"].sum():
        return None
    if (
        role.REVIEWED not in present
        and not cells["passed_over"].sum()
        and (cells["band"] < 0).any()
    ):
        raise InputError(
            "--review-probability needs to know which rows were reviewed, and every row has a "
            "label. Name that column with --reviewed. If all were, give it 1 throughout."
        )
    cells, outside = sort_out(cells)
    found = collect(prepared.filter(nw.col("checked") & nw.col("positive"))).sort("unit", "inverse")
    found = found.join(cells.select(*CELL, "scale"), CELL, maintain_order="left").with_columns(
        pl.col("inverse") * pl.col("scale")
    )
    sides = {side: _Side.of(cells, found, outside, side) for side in (True, False)}
    weighted = role.REVIEW_PROBABILITY in present
    return _estimates(cells, found, sides[True], sides[False], weighted, flag is not None)


def review_weight(states: LabelStates) -> nw.Expr | None:
    """Where only reviews give a negative its label: the rows that each row stands for. Else None.

    The reviewed rows are then a sample with known chances. One with no known chance stands for
    itself, and they already stand for the events that were reported without a review.
    """
    roles, chance = states.labelling.roles, nw.col(role.REVIEW_PROBABILITY)
    if role.REVIEW_PROBABILITY not in roles:
        return None
    inverse = nw.when(chance > 0).then(1 / chance).otherwise(1.0)
    if role.REVIEWED not in roles:
        return inverse if states.counts[State.UNKNOWN.key] else None
    presumed = states.usable.filter(~nw.col(role.REVIEWED), ~nw.col(role.LABEL))
    if collect(presumed.select(role.ROW).head(1)).height:
        return None
    return nw.when(nw.col(role.REVIEWED)).then(inverse).otherwise(0.0)


def case_weight(states: LabelStates, review: nw.Expr | None) -> nw.Expr | None:
    """Give the cases that each row stands for: its own weight times its `review_weight`."""
    if not states.weighted:
        return review
    return nw.col(role.WEIGHT) if review is None else review * nw.col(role.WEIGHT)


def weighted_for_review(states: LabelStates) -> LabelStates:
    """Make `case_weight` the weight of each row."""
    if (weight := case_weight(states, review_weight(states))) is None:
        return states
    return replace(states, rows=states.rows.with_columns(weight.alias(role.WEIGHT)))


@dataclass(frozen=True)
class _Side:
    """The totals among the flagged rows, or among the others."""

    size: float
    events: float
    shortfall: float
    event_squares: float
    miss_squares: float
    heaviest: float
    labelled: float
    outside: float
    outside_events: tuple[float, float]

    @classmethod
    def of(
        cls, cells: pl.DataFrame, found: pl.DataFrame, outside: pl.DataFrame, flag: bool
    ) -> "_Side":
        side = pl.col("flag") == flag
        scaled = cells.with_columns(pl.col("miss_squares") * pl.col("scale") ** 2).filter(side)
        inside, beyond = (
            frame.sum().row(0, named=True) for frame in (scaled, outside.filter(side))
        )
        units = (
            found.filter(side)
            .group_by("unit", maintain_order=True)
            .agg(pl.col("inverse").sum())["inverse"]
            .to_numpy()
        )
        # There cannot be fewer events than have been labelled, by review or by report.
        shortfall = max(inside["labelled"] - units.sum(), 0)
        return cls(
            size=inside["size"],
            events=min(units.sum() + shortfall, inside["size"]),
            shortfall=shortfall,
            event_squares=(units * units).sum() + shortfall,
            miss_squares=inside["miss_squares"],
            heaviest=max(scaled["heaviest"], default=0.0),
            labelled=inside["labelled"],
            outside=beyond["size"],
            outside_events=(beyond["labelled"], beyond["size"] - beyond["cleared"]),
        )

    @property
    def share(self) -> ShareSums:
        misses = self.size - self.events
        return ShareSums.of_rows(self.events, misses, self.event_squares, self.miss_squares)

    @property
    def unseen(self) -> float:
        """The size of an event that the reviews may have missed: a row, or a usual burst."""
        return max(self.heaviest, self.event_squares / self.events if self.events else 0)

    def event_bounds(self) -> tuple[float, float]:
        low, high = self.share.limits(unseen=(self.unseen, self.heaviest))
        fewest, most = self.outside_events
        return float(low) * self.size + fewest, float(high) * self.size + most


def _estimates(
    cells: pl.DataFrame,
    found: pl.DataFrame,
    flagged: _Side,
    others: _Side,
    weighted: bool,
    scored: bool,
) -> ReviewWeighted:
    inverse = pl.col("inverse")
    units = found.group_by("unit", maintain_order=True).agg(
        hit=inverse.filter("flag").sum(), miss=inverse.filter(~pl.col("flag")).sum()
    )
    mixed = float((units["hit"] * units["miss"]).sum())
    size, events = flagged.size + others.size, flagged.events + others.events
    squares = flagged.event_squares + others.event_squares + 2 * mixed
    whole = ShareSums.of_rows(
        events, size - events, squares, flagged.miss_squares + others.miss_squares
    )
    unseen = max(flagged.unseen, others.unseen), max(flagged.heaviest, others.heaviest)
    prevalence = _named(whole, unseen, "no row could be reviewed")
    outside = flagged.outside + others.outside
    (least_caught, most_caught), (least_missed, most_missed) = (
        side.event_bounds() for side in (flagged, others)
    )
    labelled, rows = flagged.labelled + others.labelled, size + outside
    model = {
        "recall": _recall(flagged, others),
        "precision": _named(flagged.share, (flagged.unseen, flagged.heaviest), "nothing flagged"),
        "recall_bounds": (
            _share(least_caught, most_missed, 0),
            _share(most_caught, least_missed, 1),
        )
        if outside
        else None,
    }
    return ReviewWeighted(
        weighted=weighted,
        rows=rows,
        reviewed=int(cells["reviews"].sum()),
        unreachable=outside,
        labelled_rate=(labelled + flagged.outside_events[0] + others.outside_events[0]) / rows,
        prevalence=prevalence,
        label_frequency=_label_frequency(labelled, size, prevalence),
        prevalence_bounds=((least_caught + least_missed) / rows, (most_caught + most_missed) / rows)
        if outside
        else None,
        bands=_bands(cells),
        **(model if scored else {}),  # type: ignore[arg-type]
    )


def _recall(flagged: _Side, others: _Side) -> Estimate:
    """Caught over caught and missed, each of which is a scaled gamma variable."""
    caught, events = flagged.events, flagged.events + others.events
    if not events:
        return Estimate.undefined("no review found a positive")
    low, high = _least_share(flagged, others), 1 - _least_share(others, flagged)
    return Estimate(caught / events, low, high, _METHOD, count=caught, total=events)


def _least_share(side: _Side, rest: _Side) -> float:
    """The lower limit of one side's share of the events, with one unseen event on the other."""
    padded, squares = rest.events + rest.unseen, rest.event_squares + rest.unseen**2
    if not side.events or not padded:
        return float(side.events > 0)
    size, rest_size = side.event_squares / side.events, squares / padded
    limit = float(special.betaincinv(side.events / size, padded / rest_size, 0.025))
    return _share(size * limit, rest_size * (1 - limit), 0)


def _share(part: float, rest: float, empty: float) -> float:
    return part / (part + rest) if part + rest else empty


def _named(sums: ShareSums, unseen: tuple[float, float], empty: str) -> Estimate:
    found = sums.estimate(unseen=unseen, empty=empty)
    return replace(found, method=_METHOD) if found.defined else found


def _label_frequency(labelled: float, size: float, prevalence: Estimate) -> Estimate:
    """The share of all events that have a label."""
    if not labelled or not prevalence.defined:
        return Estimate.undefined("no review found a positive")
    value, low, high = (
        labelled / max(share * size, labelled)
        for share in (prevalence.value, prevalence.high, prevalence.low)
    )
    return Estimate(value, low, high, "audit", count=labelled, total=labelled / value)


def _bands(cells: pl.DataFrame) -> pl.DataFrame:
    """The rows, reviews and positives found, for rows with much the same chance of review."""
    sums = cells.group_by("band").agg(pl.col("rows", "expected", "reviews", "found").sum())
    return sums.sort("band", descending=True).select(
        review_probability=pl.col("expected") / pl.col("rows"),
        rows="rows",
        reviewed="reviews",
        positives="found",
    )
