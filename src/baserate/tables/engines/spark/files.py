"""A Spark session, and its frames and files as inputs and outputs."""

import csv
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import accumulate, chain, islice
from pathlib import Path
from urllib.parse import unquote

import narwhals as nw
import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession, functions

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.spark import operations
from baserate.tables.io.formulas import ESCAPED, QUOTED, unescaped_name
from baserate.tables.io.header import Header
from baserate.tables.io.parquet import scan_parquet
from baserate.tables.io.paths import is_parquet, is_url, list_files, table_format
from baserate.tables.io.source import Ending, Source, ending_length, position
from baserate.tables.kinds import tidy_text
from baserate.tables.names import checked_names, is_pattern, refuse_reserved, shown

_TEXT_NAME = re.compile(r"\.([ct]sv|txt)(\.gz|\.bz2)?$", re.IGNORECASE)
_OTHER_NAME = re.compile(r"\.(xls[xmb]?|ods|zip|xz)$", re.IGNORECASE)
_NOT_UTF8 = "[\ufffd\\x00]"


def open_frame(frame: DataFrame) -> Source:
    _check_names(frame.columns, "the table")
    return _source("the table", *operations.numbered(frame))


def open_files(path: str, reading: Reading) -> Source:
    """Open Parquet, or regular CSV, at a path that every executor can read.

    Whatever Spark would read otherwise than Polars does is refused.
    """
    local, notes = ([], []) if is_url(path) else list_files(Path(path).expanduser().absolute())
    session = start_session(reading.master)
    try:
        with operations.explained(), _partitions_as_text(session):
            files = [f"file:{file}" for file in local] or _list_remote(session, path)
            is_text = {not is_parquet(file) for file in local} or {
                bool(_TEXT_NAME.search(f)) for f in files
            }
            if reading.skip_footer or len(is_text) > 1 or any(map(_OTHER_NAME.search, files)):
                raise InputError(
                    "Spark reads either Parquet, or CSV that is plain or gzip and has no footer. "
                    "Drop --engine spark."
                )
            reader = session.read.options(**_base_path(path, files))
            paths = [re.sub(r"[][{}*?\\]", r"\\\g<0>", file) for file in files]
            if True in is_text:
                source = _open_text(session, reader, paths, path, reading)
            else:
                source = _open_parquet(session, reader, paths, path, local)
    except AnalysisException as error:
        raise InputError(f"Spark cannot read {path}: {str(error).splitlines()[0]}") from None
    return replace(source, notes=notes)


@contextmanager
def _partitions_as_text(session: SparkSession) -> Iterator[None]:
    """Keep Spark from reading the folder branch=007 as the number 7."""
    key = "spark.sql.sources.partitionColumnTypeInference.enabled"
    earlier = session.conf.get(key)
    session.conf.set(key, "false")
    try:
        yield
    finally:
        session.conf.set(key, earlier or "true")


def _list_remote(session: SparkSession, url: str) -> list[str]:
    def listed(pattern: str) -> list[str]:
        reader = session.read.format("binaryFile").option("recursiveFileLookup", "true")
        return sorted(map(unquote, reader.load(pattern).inputFiles()))

    files = listed(url)
    with suppress(AnalysisException):
        if any(f.endswith(".metadata.json") for f in files) or listed(f"{url}/_delta_log/*.json"):
            raise InputError(
                f"{url} is a Delta Lake or Iceberg table, whose files hold old rows too. Load it "
                "with its own reader, and pass the frame."
            )
    if not files:
        raise InputError(f"There is no file {url}. Check the path.")
    return files


def _base_path(path: str, files: list[str]) -> dict[str, str]:
    """Say where the folders such as year=2025 begin, if there are any below the path given."""
    folders = files[0].split("/")[:-1]
    for depth, folder in enumerate(folders):
        if "=" in folder and folder not in path.split("/"):
            return {"basePath": "/".join(folders[:depth])}
    return {}


def _open_parquet(
    session: SparkSession, reader: DataFrameReader, paths: list[str], name: str, local: list[Path]
) -> Source:
    """Spark takes one file's columns for those of all, and keeps instants without their zone."""
    frame = reader.option("mergeSchema", not local).parquet(*paths)
    _check_names(frame.columns, name)
    schemas = [scan_parquet(file).collect_schema() for file in local]
    names = [schema.names() for schema in schemas]
    if not local and len(paths) > 1:
        # Only a file in which some column is wholly blank can lack it.
        fewest = functions.least(functions.lit(1), *map(functions.count, frame.columns))
        files = frame.groupBy("_metadata.file_path").agg(fewest.alias("fewest"))
        (odd,) = operations.collect_all([files.filter("fewest = 0")])
        own = [session.read.parquet(unquote(file)).columns for file in odd["file_path"]]
        names = [[c for c in frame.columns if f"/{c}=" not in paths[0]], *own]
    for columns in names:
        if odd_columns := sorted(set(map(str.lower, columns)) ^ set(map(str.lower, names[0]))):
            raise InputError(
                f"The files of {name} differ in the columns {shown(odd_columns)}. "
                "Give every file the same columns, or narrow the path."
            )
    rows, heights = operations.numbered_files(frame, splits=False)
    source = _source(name, rows, sum(heights))
    zoned = {
        n: d
        for n, d in (schemas[0] if local else {}).items()
        if isinstance(d, pl.Datetime) and d.time_zone
    }
    return replace(source, cells=source.cells.cast(pl.Schema(zoned)))


def _open_text(
    session: SparkSession, reader: DataFrameReader, paths: list[str], name: str, reading: Reading
) -> Source:
    line = "".join(row[0] for row in session.read.text(paths[0]).head(1)).lstrip("\ufeff")
    separator = reading.separator or max(",;\t|", key=line.count)
    if reading.encoding is None and re.search(_NOT_UTF8, line):
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8, or drop --engine spark.")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    header = Header(0, [unescaped_name(cell.strip()) for cell in cells], 0)
    names, repeats = header.names(reading.no_header, f"Line 1 of {name}")
    if not (reading.no_header or all(header.cells)):
        raise InputError(f"A column of {name} has no name. Give it one, or drop --engine spark.")
    for complaint in repeats.values():
        raise InputError(complaint)
    frame = reader.csv(
        paths,
        header=not reading.no_header,
        sep=separator,
        encoding=reading.encoding,
        escape='"',
        ignoreLeadingWhiteSpace=separator not in " \t",
        enforceSchema=False,
        mode="FAILFAST",
    )
    frame = frame.withColumnsRenamed(dict(zip(frame.columns, names, strict=False)))
    _check_names(frame.columns, name)
    text = functions.concat_ws("", *names)
    is_misread = text.rlike(_NOT_UTF8) & functions.lit(reading.encoding is None)
    is_kept = functions.when(is_misread, functions.raise_error(operations.NOT_UTF8))
    frame = frame.filter(is_kept.otherwise(text.rlike(r"\S")))
    rows, heights = operations.numbered_files(frame, splits=True)
    escape = f"^(?!(?s:{QUOTED.removeprefix('(?s)')}))(?={ESCAPED})'"
    rows = rows.withColumns({n: functions.regexp_replace(n, escape, "") for n in names})
    source = _source(name, rows, sum(heights))
    return replace(source, separator=separator, endings=_endings(rows, heights))


def _endings(rows: DataFrame, heights: list[int]) -> list[Ending]:
    ends, length = list(accumulate(heights)), ending_length(len(rows.columns))
    spans = [range(end - min(h, length), end) for h, end in zip(heights, ends, strict=True)]
    wanted = pl.DataFrame({role.ROW: list(chain(*spans))}, {role.ROW: pl.Int64})
    (found,) = operations.collect_all([operations.with_local(rows, wanted, [role.ROW], "semi")])
    cells = (tidy_text(pl.col(name)).alias(name) for name in found.columns if name != role.ROW)
    last = found.sort(role.ROW).select(cells).iter_rows()
    return [
        Ending(span.stop - height, height, list(islice(last, len(span))))
        for height, span in zip(heights, spans, strict=True)
    ]


def _check_names(columns: list[str], name: str) -> None:
    refuse_reserved(checked_names(columns, name), name)
    for column in columns:
        if "." in column or "`" in column or is_pattern(column):
            raise InputError(
                f"Spark reads the name {column!r} as a path or a pattern. Rename the column."
            )


def _source(name: str, rows: DataFrame, height: int) -> Source:
    (blank,) = operations.collect_all([rows.drop(role.ROW).limit(0)])
    cells = blank.lazy().with_columns(
        pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC")
    )
    return Source(name, cells, height, position, in_memory=False, on_cluster=nw.from_native(rows))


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
