"""The sums for each side of the date, tick and cell, and the positives."""

from collections.abc import Sequence

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import MATURE, STATE
from baserate.evidence.labels.timeline import Clock
from baserate.evidence.score_columns import FLAG, SCORE
from baserate.evidence.slicing.cells import MOST_COLUMNS, slice_keys
from baserate.evidence.tallies import ROWS, rounded, sum_by
from baserate.monitoring.aggregates import AFTER, FEE, SOURCE, STAKE
from baserate.tables import Rows, collect_all, role

MOST_SUMS, MOST_SLICES_IN_SAMPLE = 8_000_000, 20_000
_OF_POSITIVES = (
    role.ROW, role.TIME, role.KNOWN_AT, role.ENTITY, role.WEIGHT, role.REVIEWED,
    role.REVIEW_PROBABILITY, MATURE, SCORE, FLAG, SOURCE, AFTER, STAKE,
)  # fmt: skip


def daily_sums(
    rows: Rows, clock: Clock, by: Sequence[str], sample: pl.DataFrame, blanks: bool, windowed: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sums, and the positives from the same pass.

    `volume` is the exposure of the exposed rows, and `labelled` and `settled` are parts of it.
    `negatives` are the exposed rows without a known event, and `checked` their reviews.
    """
    if len(by) > MOST_COLUMNS:
        raise InputError(f"Slices can use {MOST_COLUMNS} columns at most, and got {len(by)}.")
    keys = slice_keys(rows, by) | {"after": nw.col(AFTER), "tick": clock.tick()}
    # A key or an amount gives itself away in the sample, before memory is spent on it.
    if by and pl.DataFrame([sample[name] for name in by]).n_unique() > MOST_SLICES_IN_SAMPLE:
        raise _too_many(by)
    present = rows.collect_schema().names()
    repeats = _repeats(present, blanks, windowed)
    terms = {name: term for name, term in _terms(rows, sample).items() if name not in repeats}
    kept = [name for name in (*by, *_OF_POSITIVES) if name in present]
    events = rows.filter(nw.col(STATE) == State.POSITIVE.value).select(kept)
    days, positives = collect_all([sum_by(rows, keys, terms).head(MOST_SUMS + 1), events])
    if days.height > MOST_SUMS:
        raise _too_many(by)
    days = rounded(days, keys).with_columns(pl.exclude(list(keys)).cast(pl.Float64).fill_null(0))
    for name, same in repeats.items():
        days = days.with_columns(pl.col(same).alias(name))
    return days.cast({"tick": pl.Int64}), positives.sort(role.ROW)


def _too_many(by: Sequence[str]) -> InputError:
    return InputError(
        f"Slicing by {', '.join(map(repr, by))} makes too many slices to follow day by day. "
        "Leave out a column with many values, or group its values first."
    )


def _repeats(present: Sequence[str], blanks: bool, windowed: bool) -> dict[str, str]:
    """The sums that equal an earlier one in this table, and so need not be computed."""
    repeats = {} if role.EXPOSED in present else {"exposed": ROWS}
    if role.WEIGHT not in present and role.EXPOSURE not in present:
        repeats["volume"] = "exposed"
    if not blanks:
        repeats |= {"labelled": "volume", "labelled_negatives": "negatives"}
        repeats |= {"weighted_alerts": "judged_alerts"} if FLAG in present else {}
    if not windowed:
        repeats |= {"mature": ROWS, "settled": "labelled"}
    return repeats


def _terms(rows: Rows, sample: pl.DataFrame) -> dict[str, nw.Expr]:
    present, state = rows.collect_schema().names(), nw.col(STATE)
    exposed, has_label = state != State.UNEXPOSED.value, state < State.UNKNOWN.value
    negative = exposed & (state != State.POSITIVE.value)

    def measured(among: nw.Expr, *factors: str) -> nw.Expr:
        for factor in filter(present.__contains__, factors):
            among = among.cast(nw.Float64) * nw.col(factor)
        return among

    sizes = role.WEIGHT, role.EXPOSURE
    terms = {
        "exposed": exposed,
        "mature": nw.col(MATURE),
        "negatives": negative,
        "labelled_negatives": negative & has_label,
        "volume": measured(exposed, *sizes),
        "labelled": measured(has_label, *sizes),
        "settled": measured(has_label & nw.col(MATURE), *sizes),
    }
    if role.REVIEWED in present:
        terms |= {"reviewed": nw.col(role.REVIEWED), "checked": negative & nw.col(role.REVIEWED)}
    elif role.REVIEW_PROBABILITY in present:
        terms["reviewed"] = nw.col(role.REVIEW_PROBABILITY)
        terms["checked"] = measured(negative, role.REVIEW_PROBABILITY)
    if FLAG in present:
        flagged = nw.col(FLAG).fill_null(False)
        terms |= {"alerts": flagged, "judged_alerts": measured(flagged & has_label, role.WEIGHT)}
        terms["weighted_alerts"] = measured(flagged & exposed, role.WEIGHT)
        if role.REVIEWED in present:
            terms["reviewed_alerts"] = flagged & nw.col(role.REVIEWED)
        elif role.REVIEW_PROBABILITY in present:
            terms["reviewed_alerts"] = measured(flagged, role.REVIEW_PROBABILITY)
        if FEE in present:
            terms["fees"] = measured(flagged & exposed, FEE, role.WEIGHT)
    if SCORE in present and sample[SCORE].is_between(0, 1).all():
        terms["expected"] = measured(has_label, SCORE, role.WEIGHT)
    return terms
