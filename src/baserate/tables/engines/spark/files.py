"""A Spark session, and its frames and files as inputs and outputs."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import narwhals as nw
import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.spark import operations
from baserate.tables.io.paths import find_files, is_url, table_format
from baserate.tables.io.source import Source, position
from baserate.tables.names import checked_names, is_pattern, refuse_reserved

_WRITTEN_AS_TEXT = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)


def open_frame(frame: DataFrame) -> Source:
    _check_names(frame.columns, "the table")
    return _source("the table", *operations.numbered(frame))


def open_files(path: str, reading: Reading) -> Source:
    """Parquet, or regular CSV, at a path that every executor can read."""
    files = [path] if is_url(path) else list(map(str, find_files(Path(path).expanduser())))
    if reading.skip_footer or files[0].lower().endswith(".xlsx"):
        raise InputError("Spark reads Parquet and CSV without a footer. Drop --engine spark.")
    where = path if is_url(path) else f"file:{Path(path).expanduser().absolute()}"
    session = start_session(reading.master)
    is_text = bool(_WRITTEN_AS_TEXT.search(files[0]))
    try:
        with operations.explained():
            frame = _text(session, where, reading) if is_text else session.read.parquet(where)
            _check_names(frame.columns, path)
    except AnalysisException as error:
        raise InputError(f"Spark cannot read {path}: {str(error).splitlines()[0]}") from None
    return _source(path, *operations.numbered_files(frame, splits=is_text), is_text)


def _text(session: SparkSession, path: str, reading: Reading) -> DataFrame:
    header = "".join(row[0] for row in session.read.text(path).head(1))
    frame = session.read.csv(
        path,
        header=not reading.no_header,
        sep=reading.separator or max(",;\t|", key=header.count),
        encoding=reading.encoding,
        escape='"',
        enforceSchema=False,
        mode="FAILFAST",
    )
    names = map(str, range(len(frame.columns))) if reading.no_header else frame.columns
    return frame.withColumnsRenamed(dict(zip(frame.columns, map(str.strip, names), strict=True)))


def _check_names(columns: list[str], name: str) -> None:
    refuse_reserved(checked_names(columns, name), name)
    for column in columns:
        if "." in column or "`" in column or is_pattern(column):
            raise InputError(
                f"Spark reads the name {column!r} as a path or a pattern. Rename the column."
            )


def _source(name: str, rows: DataFrame, height: int, is_text: bool = False) -> Source:
    blank: pl.DataFrame = operations.collect_all([rows.drop(role.ROW).limit(0)])[0]
    return Source(
        name,
        blank.lazy(),
        height,
        position,
        in_memory=False,
        separator="," if is_text else None,
        on_cluster=nw.from_native(rows),
    )


def write_parts(rows: DataFrame, url: str) -> None:
    """Have the executors write a folder of Parquet files. Spark marks it with _SUCCESS."""
    if table_format(url) != "parquet":
        raise InputError(f"Spark writes only Parquet to {url}. End the name in .parquet.")
    try:
        with operations.explained():
            rows.write.parquet(url)
    except AnalysisException as error:
        raise InputError(f"Spark cannot write {url}: {str(error).splitlines()[0]}") from None


@contextmanager
def fetched(rows: DataFrame) -> Iterator[pl.LazyFrame]:
    """A scan of the rows, which are brought to this machine's disk a partition at a time."""

    def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in operations.gathered(batches):
            in_utc = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC")
            part = pl.DataFrame(table).with_columns(in_utc).write_ipc(None, compression="lz4")
            yield pa.record_batch({"part": [part.getvalue()]})

    with tempfile.TemporaryDirectory() as folder:
        parts = []
        with operations.explained():
            for number, (part,) in enumerate(
                rows.mapInArrow(packed, "part binary").toLocalIterator()
            ):
                parts.append(Path(folder, f"{number}.arrow"))
                parts[-1].write_bytes(part)
        yield pl.scan_ipc(parts) if parts else operations.collect_all([rows.limit(0)])[0].lazy()


def start_session(master: str | None) -> SparkSession:
    """Start a session, or take the running one. `sc://host` names a Spark Connect server."""
    is_remote = (master or os.environ.get("SPARK_REMOTE", "")).startswith("sc://")
    home = os.environ.get("JAVA_HOME")
    if not (is_remote or shutil.which("java", path=home and f"{home}/bin")):
        raise InputError(
            "Spark needs Java 17 or later, and there is none in JAVA_HOME or on the PATH. "
            "Install it, for instance with: apt-get install openjdk-17-jre-headless"
        )
    if (master or "local").startswith("local"):  # Elsewhere this Python may not exist.
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder
    if master is not None:
        builder = builder.remote(master) if is_remote else builder.master(master)
    try:
        with operations.explained():
            return builder.getOrCreate()
    except (PySparkException, Py4JError) as error:
        lines = [line.strip() for line in str(error).splitlines() if "\tat " not in line]
        raise InputError(
            f"Spark did not start: {' '.join(lines)[:400]} Check --master, and that Java is "
            "version 17 or later."
        ) from None
