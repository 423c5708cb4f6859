"""Rates, precision and recall for slices of a table, each with a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate.evidence.slicing import cells
from baserate.evidence.slicing.bands import Bands, choose_bands, with_bands
from baserate.evidence.slicing.bursts import Bursts
from baserate.evidence.slicing.sums import SliceSums
from baserate.evidence.slicing.verdicts import (
    ACCEPTABLE,
    ALPHA,
    INSUFFICIENT,
    VERDICTS,
    WORSE,
    Standard,
    judge,
)
from baserate.evidence.tallies import ROWS
from baserate.options.labels import Slicing
from baserate.stats import Estimate, adjust_p_values
from baserate.tables import Rows, role

RATE_TOLERANCE = 2.0
RECALL_TOLERANCE = 0.8
_EMPTY = {"rate": "no usable rows", "recall": "no positives", "precision": "nothing flagged"}


@dataclass(frozen=True)
class Slices:
    """Hold the figures and the verdict of each slice (subgroup).

    Attributes:
        table: One row for each slice, the critical ones first and then those shown worse. Each
            figure has its value, `_low`, `_high`, `_count` and `_total`.
        levels: The values of each slicing column, commonest first.
        spellings: The stray spellings that were merged into those values.
        overall: The same figures for all rows.
        standards: What each figure is held to.
        min_evidence: The independent positives that a verdict needs.
        per_exposure: Whether rates are events per unit of exposure.
        design_effect: How many positives act as one.
        bursts: What stood in for the entity, where none was named.
        independent: Whether each row was taken as separate evidence.
        bands: The bands that each column of many numbers was cut into.
        columns: The names of the slicing columns.

    Examples:
        >>> import baserate as br
        >>> rows = pl.DataFrame({"y": [1, 0, 0, 0], "shop": list("aabb")})
        >>> br.audit(rows, "y", by="shop").slices.table["slice"].to_list()
        ['shop=a', 'shop=b']
    """

    table: pl.DataFrame
    levels: dict[str, pl.Series]
    spellings: dict[str, dict[str, str]]
    overall: dict[str, Estimate]
    standards: tuple[Standard, ...]
    min_evidence: int
    per_exposure: bool
    design_effect: float
    bursts: Bursts | None
    independent: bool
    bands: dict[str, Bands] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.levels)

    @property
    def counts(self) -> dict[str, int]:
        """The number of slices with each verdict."""
        return {verdict: int((self.table["verdict"] == verdict).sum()) for verdict in VERDICTS}

    def key(self, rows: Rows, column: str) -> nw.Expr:
        """Give the value of a slicing column that each row is counted under.

        Parameters:
            rows: The rows that were sliced.
            column: One of `columns`.

        Returns:
            An expression for the value, or for the name of its band.
        """
        (key,) = cells.slice_keys(rows, [column]).values()
        return self.bands[column].name(column) if column in self.bands else key

    @staticmethod
    def estimate(row: dict[str, Any], figure: str) -> Estimate:
        """Read one figure of a slice.

        Parameters:
            row: A row of `table`, as a dict.
            figure: "rate", "recall" or "precision".

        Returns:
            The figure with its interval and counts.
        """
        if row[figure] is None:
            return Estimate.undefined(_EMPTY[figure], 0, 0)
        value, low, high, count, total = (
            row[figure + suffix] for suffix in ("", "_low", "_high", "_count", "_total")
        )
        return Estimate(value, low, high, count=count, total=total)


def slices(
    rows: Rows | pl.DataFrame,
    by: Sequence[str],
    options: Slicing | None = None,
    *,
    flag: str | None = None,
    sampling_weight: str | None = None,
) -> Slices:
    """Judge each value of some columns, their crossings, and the critical slices.

    Parameters:
        rows: The `rows` of `LabelStates`.
        by: The columns to slice by. One of many numbers is cut into bands, unless a critical
            slice names it.
        options: The slicing options, such as `critical` and `max_rate`.
        flag: A Boolean column of a model's flags, null where a row was not scored. With it, slices
            are judged on recall and precision, and without it on their rate.
        sampling_weight: The column that weights the scored rows, where only a sample of the
            negatives was scored.

    Returns:
        The figures and verdicts, corrected for the number of slices.

    Examples:
        >>> import baserate as br
        >>> rows = pl.DataFrame({"y": [1, 0, 0, 0], "shop": list("aabb")})
        >>> slices(br.audit(rows, "y").labels.rows, ["shop"]).table["rate"].to_list()
        [0.5, 0.0]
    """
    options = options or Slicing()
    rows = nw.from_native(rows.lazy()) if isinstance(rows, pl.DataFrame) else rows
    present = rows.collect_schema().names()
    critical = cells.resolve_critical(options.critical_slices(), present)
    by = list(dict.fromkeys(by))
    columns = list(dict.fromkeys([*by, *(column for one in critical for column in one)]))
    exact = {column for one in critical for column in one}
    bands = choose_bands(rows, [column for column in by if column not in exact])
    sums = SliceSums.collect(with_bands(rows, bands), columns, flag, sampling_weight)
    standards = _standards(options, flag)
    listed = cells.groupings(by, options.crossings)
    asked = [sums.in_order(one) for one in critical]
    parts: list[pl.DataFrame] = []
    for grouping in dict.fromkeys([*listed, *map(tuple, asked)]) or [()]:
        wanted = [one for one in asked if tuple(one) == grouping]
        part = _describe(sums, grouping, wanted, standards, options.min_evidence)
        parts.append(part if grouping in listed else part.filter("critical"))
        cells.check_slice_count(sum(map(len, parts)), columns)
    whole = sums.tallies(sums.groups(()))
    return Slices(
        _with_verdicts(pl.concat(parts), standards),
        {column: sums.levels(column) for column in columns},
        sums.spellings,
        {name: one.estimate(_EMPTY[name]) for name, one in whole.items()},
        standards,
        options.min_evidence,
        role.EXPOSURE in present,
        whole["rate"].usual_effect,
        sums.bursts,
        sums.entities is None and role.TIME not in present,
        bands,
    )


def _standards(options: Slicing, flag: str | None) -> tuple[Standard, ...]:
    rate = Standard("rate", True, options.max_rate, RATE_TOLERANCE)
    if flag is None:
        return (rate,)
    recall = Standard("recall", False, options.slice_recall, RECALL_TOLERANCE)
    model = recall, Standard("precision", False, options.slice_precision)
    return (*model, rate) if options.max_rate else model


def _describe(
    sums: SliceSums,
    grouping: tuple[str, ...],
    critical: list[dict[str, str]],
    standards: Sequence[Standard],
    min_evidence: int,
) -> pl.DataFrame:
    """The figures and raw p-values of one grouping's slices."""
    keys = sums.keys(grouping)
    groups = _with_critical(sums.groups(grouping), keys, [tuple(one.values()) for one in critical])
    named = dict(zip(grouping, keys, strict=True))
    pieces = [pl.lit(f"{column}=") + pl.col(key) for column, key in named.items()]
    values = [
        (pl.col(named[c]) if c in named else pl.lit(None, pl.String)).alias(c) for c in sums.columns
    ]

    def share(name: str, otherwise: float | None) -> pl.Expr:
        found = pl.col(name) / pl.col(ROWS) if name in groups else pl.lit(otherwise, pl.Float64)
        return pl.when(pl.col(ROWS) > 0).then(found)

    described = groups.select(
        slice=pl.concat_str(pieces or [pl.lit("")], separator=", "),
        values=pl.struct(values) if values else pl.lit(None),
        crossed=pl.lit(len(grouping), pl.Int64),
        critical="critical",
        rows=pl.col(ROWS).cast(pl.Int64),
        usable_rows=pl.col("usable").cast(pl.Int64),
        exposure="rate_whole" if sums.figures[0].per is not None else pl.lit(None, pl.Float64),
        positives=pl.col("positives").cast(pl.Int64),
        share_mature=share("mature", 1.0),
        review_rate=share("reviewed", None),
    )
    tallies = sums.tallies(groups)
    added: dict[str, Any] = {}
    for name, one in tallies.items():
        found = (one.value, *one.limits(), one.part, one.whole)
        suffixes = ("", "_low", "_high", "_count", "_total")
        added |= {name + suffix: column for suffix, column in zip(suffixes, found, strict=True)}
    for standard in reversed(standards):
        judgement = judge(tallies[standard.figure], standard, min_evidence)
        added[f"worse_{standard.figure}"] = judgement.worse
        if judgement.acceptable is not None:
            added[f"acceptable_{standard.figure}"] = judgement.acceptable
        added |= {"limit": judgement.limit, "evidence": judgement.evidence}
    added["design_effect"] = tallies[standards[0].figure].design_effect
    return described.hstack(pl.DataFrame(added, nan_to_null=True))


def _with_critical(
    groups: pl.DataFrame, keys: list[str], wanted: list[tuple[str, ...]]
) -> pl.DataFrame:
    """Mark the critical slices, adding an empty one for each that has no rows."""
    if not wanted:
        return groups.with_columns(critical=False)
    asked = pl.DataFrame(list(dict.fromkeys(wanted)), schema=keys, orient="row")
    joined = groups.join(
        asked.with_columns(critical=True), keys, "full", coalesce=True, maintain_order="left_right"
    )
    return joined.with_columns(pl.col("critical").fill_null(False), pl.col(pl.Float64).fill_null(0))


def _with_verdicts(table: pl.DataFrame, standards: Sequence[Standard]) -> pl.DataFrame:
    """Apply Holm's correction over every slice and figure, once for each direction."""
    raw_worse = table.select("^worse_.*$").select(f"worse_{one.figure}" for one in standards)
    worse = np.nan_to_num(adjust_p_values(raw_worse.to_numpy()), nan=1)
    # A slice must clear every standard, so its p-value is the largest.
    acceptable = adjust_p_values(table.select("^acceptable_.*$").to_numpy().max(axis=1))
    is_worse = worse.min(axis=1) <= ALPHA
    verdict = np.select([is_worse, acceptable <= ALPHA], [WORSE, ACCEPTABLE], INSUFFICIENT)
    figures = np.array([one.figure for one in standards])[(worse <= ALPHA).argmax(axis=1)]
    judged = table.drop("^worse_.*$", "^acceptable_.*$").with_columns(
        verdict=pl.Series(verdict, dtype=pl.String),
        worse_in=pl.when(pl.Series(is_worse)).then(pl.Series(figures, dtype=pl.String)),
        p_value=pl.Series(worse.min(axis=1)),
    )
    order = [~pl.col("critical"), pl.col("verdict") != WORSE, "crossed"]
    return judged.sort(order, maintain_order=True)
