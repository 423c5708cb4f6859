"""`resample`: run a sampler on a table, and mark the rows that it makes."""

from typing import Any

from baserate.errors import InputError
from baserate.evidence.provenance import provenance
from baserate.options.config import takes
from baserate.options.resample import ResampleOptions
from baserate.sampling import SAMPLERS, Sampler, make_sampler
from baserate.sampling.checks import SamplerError
from baserate.tables import Table, open_table
from baserate.tables.engines.operations import on_spark
from baserate.workflow.resample.in_memory import resample_in_memory
from baserate.workflow.resample.inputs import Setup, build_sampler
from baserate.workflow.resample.result import Resampling, SamplerChange
from baserate.workflow.resample.summary import Summary

MOST_CELLS, STREAMED_CELLS = 10**9, 50_000_000
"""The most that a sampler may hold, and the size from which it streams if it can."""


@takes(ResampleOptions)
def resample(table: Any, options: ResampleOptions) -> Resampling:
    """Remove or add rows of a file or frame, to change the balance of its classes.

    New rows and repeats have 1 in `baserate_synthetic`. Rows without a label pass through. Dates,
    and columns that are no features, such as the id, entity and weight, are copied from a new
    row's seed. A very large table stays on its engine.

    Parameters:
        table: A path, a glob or a folder, or any data frame.

    Returns:
        The new `table`, which `write(path)` saves, and a `report` of the counts.

    Examples:
        >>> rows = {"amount": [1.5, 2.5, 2.5, 4.5, 9.5], "fraud": [0, 0, 0, 0, 1]}
        >>> resample(rows, target="fraud", method="random-over", ratio=0.5).table.rows()[-2:]
        [(9.5, 1, 0), (9.5, 1, 1)]
    """
    sampler = build_sampler(options)  # A wrong name is refused before a long read.
    opened, target = _open(table, options)
    try:
        setup, change = _run(opened, target, sampler, options)
    except SamplerError as error:
        raise InputError(error.command_message) from None
    by = [opened.column(name, "by") for name in options.by]
    summary = Summary.of(opened, target, setup, change, by)
    report = summary.report(options.method, provenance("resample", table, opened, options))
    return Resampling(report, setup.sampler, opened, change, options.origin)


def _run(
    table: Table, target: str, sampler: Sampler, options: ResampleOptions
) -> tuple[Setup, SamplerChange]:
    if not _stays_on_engine(table, sampler):
        return resample_in_memory(table, target, options)
    from baserate.workflow.resample.streaming import resample_streamed  # It loads Numba.

    return resample_streamed(table, target, options)


def _open(source: Any, options: ResampleOptions) -> tuple[Table, str]:
    if options.target is None:
        raise InputError("Name the column of classes with --target.")
    keys = [name for name in (options.id, options.entity) if name is not None]
    table = open_table(source, options, text=keys, kinds={options.target: "label"})
    return table, table.column(options.target, "target")


def _stays_on_engine(table: Table, sampler: Sampler) -> bool:
    cells, is_remote = table.height * len(table.columns), on_spark(table.rows)
    if sampler.streaming_method:
        return is_remote or (not table.in_memory and cells > STREAMED_CELLS)
    if is_remote or cells > MOST_CELLS:
        size = f"{table.height:,} rows of {len(table.columns)} columns"
        streaming = ", ".join(name for name in SAMPLERS if make_sampler(name).streaming_method)
        raise InputError(
            f"This sampler needs every row in memory, at most {MOST_CELLS:,} cells, and "
            f"{table.name} {'is on Spark' if is_remote else f'has {size}'}. These are exact on "
            f"such a table, one at a time and without --scale robust: {streaming}."
        )
    return False
