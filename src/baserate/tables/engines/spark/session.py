"""A Spark session for `--engine spark`, or a message that says what is missing."""

import os
import shutil
import sys
from importlib.util import find_spec
from typing import Any

from baserate.errors import InputError


def require_extra() -> None:
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        raise InputError("Spark needs an extra. In a clone, run: pip install '.[spark]'")


def start_session(master: str | None) -> Any:
    """The running session if there is one. `sc://host` names a Spark Connect server."""
    is_remote = (master or os.environ.get("SPARK_REMOTE", "")).startswith("sc://")
    home = os.environ.get("JAVA_HOME")
    if not (is_remote or shutil.which("java", path=home and f"{home}/bin")):
        raise InputError(
            "Spark needs Java 17 or later, and there is none in JAVA_HOME or on the PATH. "
            "Install it, for instance with: apt-get install openjdk-17-jre-headless"
        )
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    from baserate.tables.engines.spark.operations import explained

    if (master or "local").startswith("local"):  # Elsewhere this Python may not exist.
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder
    if master is not None:
        builder = builder.remote(master) if is_remote else builder.master(master)
    try:
        with explained():
            return builder.getOrCreate()
    except (PySparkException, Py4JError) as error:
        lines = [line.strip() for line in str(error).splitlines() if "\tat " not in line]
        raise InputError(
            f"Spark did not start: {' '.join(lines)[:400]} Check --master, and that Java is "
            "version 17 or later."
        ) from None
