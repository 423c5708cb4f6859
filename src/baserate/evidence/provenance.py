"""What a run rested on: its data, options and libraries."""

import hashlib
import os
import platform
from dataclasses import asdict, dataclass
from datetime import date
from importlib import metadata
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from baserate import __version__
from baserate.options.data import Run
from baserate.options.decision import DecisionOptions
from baserate.tables import Table
from baserate.tables.io.paths import readable

_LIBRARIES = ("lightgbm", "numpy", "polars", "scikit-learn", "scipy")


@dataclass(frozen=True)
class Provenance:
    command: str
    data: str
    sha256: str | None
    options: dict[str, Any]
    seed: int
    versions: dict[str, str]


def provenance(command: str, source: Any, table: Table, options: Run) -> Provenance:
    given = options.given()
    if isinstance(options, DecisionOptions) and (costs := options.costs) is not None:
        given |= {f"{name}_cost": cost for name, cost in asdict(costs).items() if cost is not None}
    if "capacity" in given:
        given["capacity"] = str(given["capacity"])
    given = {name: value if _is_plain(value) else name.upper() for name, value in given.items()}
    for name in ("config", "jobs"):  # The config is spelled out, and cores change no figure.
        given.pop(name, None)
    versions = {"baserate": __version__, "Python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in _LIBRARIES}
    data = readable(source) if _is_path(source) else "TABLE"
    return Provenance(command, data, _checksum(source, table), given, options.seed, versions)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_plain(value: object) -> bool:
    """Whether a shell could pass it. A table or a model would spill its contents into a report."""
    values = value if isinstance(value, tuple | list) else [value]
    return all(_is_path(one) or isinstance(one, Number | np.generic | date) for one in values)


def _checksum(source: Any, table: Table) -> str | None:
    """A large file is not read once more for this."""
    if not (_is_path(source) and table.in_memory and Path(source).is_file()):
        return None
    with Path(source).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
