"""Rates over groups of rows, allowing for weights and for bursts within an entity."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.validation import Floats, plain_count
from baserate.stats import Estimate, proportion_limits, rate_limits, zero_event_bound
from baserate.tables import Rows, collect, role, with_local

ROWS = "rows"
_DIGITS = 11
# Exposure is cut into this many trials for each event, which makes the binomial a Poisson.
_TRIALS_PER_EVENT = 1e7


@dataclass(frozen=True)
class Figure:
    """The share of the rows in `among` that are a `hit`, or the hits for each unit of `per`."""

    name: str
    hit: nw.Expr
    among: nw.Expr
    weight: nw.Expr | None = None
    per: nw.Expr | None = None

    def terms(self) -> dict[str, nw.Expr]:
        """What each row adds to the sums."""
        part, whole = (self.hit & self.among).fill_null(False), self.among.fill_null(False)
        terms = {"part": part, "whole": whole}
        if self.weight is not None:
            part, whole = (term.cast(nw.Float64) * self.weight for term in (part, whole))
            terms = {"part": part, "whole": whole, "part_squares": part * part}
            terms["whole_squares"] = whole * whole
        if self.per is not None:
            terms |= {"cases": whole, "whole": whole.cast(nw.Float64) * self.per}
        return {f"{self.name}_{key}": term for key, term in terms.items()}


def key_names(count: int) -> list[str]:
    return [f"key_{index}" for index in range(count)]


def sum_by(rows: Rows, keys: dict[str, nw.Expr], terms: dict[str, nw.Expr]) -> Rows:
    """Count the rows and add up `terms`, for each combination of `keys`."""
    chosen = rows.with_columns(**{role.PREFIX + name: e for name, e in (keys | terms).items()})
    chosen = chosen.select(*(nw.col(role.PREFIX + name).alias(name) for name in keys | terms))
    schema = chosen.collect_schema()
    sums = [
        nw.col(name).cast(nw.Int64).sum() if schema[name] == nw.Boolean else nw.col(name).sum()
        for name in terms
    ]
    if not keys:
        return chosen.select(nw.len().alias(ROWS), *sums)
    return chosen.group_by(*keys).agg(nw.len().alias(ROWS), *sums)


def collect_sums(sums: Rows, keys: Collection[str] = ()) -> pl.DataFrame:
    """Collect so that every run agrees: engines order rows, and add up floats, as they please."""
    found = rounded(collect(sums), keys)
    return found.sort(list(keys), nulls_last=True) if keys else found


def rounded(sums: pl.DataFrame, keys: Collection[str]) -> pl.DataFrame:
    floats = [name for name, dtype in sums.schema.items() if dtype.is_float() and name not in keys]
    return sums.with_columns(pl.col(floats).round_sig_figs(_DIGITS))


def roll_up(cells: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Add up collected sums over all keys but `keys`."""
    sums = pl.exclude("^key_.*$").cast(pl.Float64).sum()
    return cells.group_by(keys, maintain_order=True).agg(sums) if keys else cells.select(sums)


def entity_cells(
    rows: Rows, keys: dict[str, nw.Expr], figures: Sequence[Figure], notable: nw.Expr
) -> pl.DataFrame:
    """The sums for each entity that has a `notable` row. The others stay on the engine."""
    entities = collect(rows.filter(notable).select(role.ENTITY).unique())
    terms = {name: term for figure in figures for name, term in figure.terms().items()}
    keys = keys | {"key_entity": nw.col(role.ENTITY)}
    return collect_sums(sum_by(with_local(rows, entities, role.ENTITY), keys, terms), keys)


def with_entity_squares(
    groups: pl.DataFrame, entities: pl.DataFrame, keys: Sequence[str], figures: Sequence[Figure]
) -> pl.DataFrame:
    """Add to each group the sums of squares and products over its entities."""
    sums: dict[str, pl.Expr] = {}
    for figure in figures:
        part, whole = pl.col(f"{figure.name}_part"), pl.col(f"{figure.name}_whole")
        terms = {"pp": part * part, "pw": part * whole, "ww": whole * whole, "w": whole}
        sums |= {f"{figure.name}_{key}": term.sum() for key, term in terms.items()}
    units = roll_up(entities, [*keys, "key_entity"])
    if not keys:
        return groups.hstack(units.select(**sums))
    squares = units.group_by(keys).agg(**sums)
    joined = groups.join(squares, on=keys, how="left", nulls_equal=True, maintain_order="left")
    return joined.with_columns(pl.col(list(sums)).fill_null(0))


@dataclass(frozen=True)
class Tally:
    """One figure's sums for groups that divide the rows, and the evidence that they hold.

    Dividing a group's sums by its `design_effect` gives the equal, independent cases that would
    be as informative. `trials` is the number of those in a unit of exposure, if there is one.
    """

    part: Floats
    whole: Floats
    design_effect: Floats
    usual_effect: float
    trials: float | None = None

    @property
    def value(self) -> Floats:
        return ratio(self.part, self.whole, np.nan)

    def effective(self) -> tuple[Floats, Floats]:
        """The independent events and cases in each group."""
        return self._deflated(self.part, self.whole, self.design_effect)

    def effective_rest(self) -> tuple[Floats, Floats]:
        """The same for all the rows outside each group."""
        part, whole = (np.maximum(sums.sum() - sums, 0) for sums in (self.part, self.whole))
        squares = self.part * self.design_effect
        effect = np.maximum(ratio(squares.sum() - squares, part), self.usual_effect)
        return self._deflated(part, whole, effect)

    def limits(self) -> tuple[Floats, Floats]:
        """95% limits. With no events the upper one is one-sided: 0 of 200 gives 1.5%."""
        events, cases = self.effective()
        if self.trials is None:
            low, high = proportion_limits(events, cases)
        else:
            low, high = rate_limits(events, np.where(cases > 0, cases / self.trials, 1))
        # However bursty the events are, a group that has any has at least one burst.
        few = np.flatnonzero((events > 0) & (events < 1))
        low[few] = -np.expm1(np.log(0.975) * events[few] / cases[few]) * (self.trials or 1)
        for index in np.flatnonzero((events == 0) & (cases > 0)):
            high[index] = zero_event_bound(cases[index]) * (self.trials or 1)
        return np.where(cases > 0, low, np.nan), np.where(cases > 0, high, np.nan)

    def estimate(self, empty: str) -> Estimate:
        """The figure for a tally of one group."""
        if not self.whole.any():
            return Estimate.undefined(empty, 0, 0)
        low, high = self.limits()
        method = "exact poisson" if self.trials else "clopper-pearson"
        method += " on effective counts" * bool(self.design_effect[0] != 1)
        count, total = plain_count(self.part[0]), plain_count(self.whole[0])
        return Estimate(count / total, float(low[0]), float(high[0]), method, 0.95, count, total)

    def _deflated(self, part: Floats, whole: Floats, effect: Floats) -> tuple[Floats, Floats]:
        cases = whole * (self.trials or 1) / effect
        return np.minimum(part / effect, cases), cases


def ratio(top: Floats | float, bottom: Floats | float, empty: float = 0.0) -> Floats:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), empty)


def usual_weight(groups: pl.DataFrame, figure: Figure) -> Floats:
    """The weight of the row that a typical case in each group comes from."""
    cases = "whole" if figure.per is None else "cases"
    squares, total = (groups[f"{figure.name}_{key}"] for key in ("whole_squares", cases))
    return ratio(squares.to_numpy(), total.to_numpy())


def tally(groups: pl.DataFrame, figure: Figure, least: Floats | float = 0.0) -> Tally:
    """Read one figure from the sums of `groups`.

    A group takes the larger of its own design effect, which sees one long burst, and the pooled
    one, which stands in where a group has too few events to tell. It is never below `least`.
    """

    def sums(key: str) -> Floats:
        return groups[f"{figure.name}_{key}"].cast(pl.Float64).fill_null(0).to_numpy()

    part, whole, trials = sums("part"), sums("whole"), None
    if figure.per is not None:
        trials = _TRIALS_PER_EVENT * max(part.sum(), 1) / (whole.sum() or 1)
    overall = float(ratio(part.sum(), whole.sum()))
    p = 0.0 if trials else overall
    # Squared gaps from the overall rate: as independent rows show them, and as they should be.
    plain = part * (1 - p) ** 2 + np.maximum(whole - part, 0) * p**2
    typical = np.maximum(plain, whole * overall * (1 - p))
    spreads, usual, heaviness = [], 1.0, np.ones(len(part))
    if figure.weight is not None:
        hits, squares = sums("part_squares"), sums("whole_squares")
        cases = sums("cases") if trials else whole
        weight = float(ratio(squares.sum(), cases.sum(), 1.0))
        heaviness = np.where(cases > 0, usual_weight(groups, figure) / weight, 1)
        spreads.append(hits * (1 - p) ** 2 + (squares - hits) * p**2)
        usual = float(ratio(spreads[0].sum(), plain.sum(), weight))
    if f"{figure.name}_pp" in groups.columns:
        spreads.append(_entity_spread(overall, whole, *map(sums, ("pp", "pw", "ww", "w"))))
        usual = max(usual, float(ratio(spreads[-1].sum(), plain.sum())))
    effect = np.max([usual * heaviness, *(ratio(one, typical) for one in spreads)], axis=0)
    if "bunching" in groups.columns:
        # For recall and precision this takes the worst case: a burst is flagged or missed whole.
        effect = effect * np.maximum(groups["bunching"].to_numpy(), 1)
        usual *= groups["usual_bunching"].to_numpy().max()
    return Tally(part, whole, np.maximum(effect, least), usual, trials)


def _entity_spread(
    rate: float, whole: Floats, pp: Floats, pw: Floats, ww: Floats, collected: Floats
) -> NDArray[np.float64]:
    """The squared gaps between each entity's events and those expected at the overall `rate`.

    Entities that were not collected have no events, and are taken to be as large as the others.
    """
    size = ratio(ww, collected, float(ratio(ww.sum(), collected.sum())))
    left = np.maximum(whole - collected, 0)
    return pp - 2 * rate * pw + rate**2 * (ww + left * np.minimum(size, left))
