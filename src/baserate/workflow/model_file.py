"""The model file: a zip of one JSON document and plain numeric arrays. Reading runs no code."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from baserate import __version__
from baserate.errors import InputError

FORMAT = "baserate model"
FORMAT_VERSION = 2
MOST_UNPACKED_BYTES = 2 * 2**30
_DOCUMENT = "model.json"
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
STATE_FAULTS = (ValueError, LookupError, TypeError, AttributeError, OverflowError)


def write_archive(state: Mapping[str, Any], path: Path) -> None:
    """Write `state`. Equal states give equal bytes."""
    members: dict[str, bytes] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise TypeError(f"A model file cannot hold {value!r}.")
        name = f"arrays/{len(members)}"
        stored = value.astype(value.dtype.newbyteorder("<"), copy=False)
        members[name] = stored.tobytes()
        return {"$array": name, "dtype": stored.dtype.str, "shape": stored.shape}

    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    document = json.dumps(header | {"model": state}, default=set_aside).encode()
    if len(document) + sum(map(len, members.values())) > MOST_UNPACKED_BYTES:
        raise InputError("The model is over the 2 GiB that a file may hold. Use another --learner.")
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in ({_DOCUMENT: document} | members).items():
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED, 1)


def read_archive(path: Path) -> dict[str, Any]:
    try:
        packed = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. "
            "Give the model.baserate file that `baserate fit` wrote."
        ) from None
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return _read_state(archive, path)
    except InputError:
        raise
    except (*_ZIP_FAULTS, *STATE_FAULTS) as error:
        raise damaged(path, error) from None


def damaged(path: Path, cause: Exception) -> InputError:
    detail = str(cause).split(". ")[0].removeprefix("The stored model is damaged: ").rstrip(".")
    return InputError(
        f"{path} is damaged, or is not a baserate model ({detail}). "
        "Copy it again, or run `baserate fit` again."
    )


def _read_state(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
        raise ValueError("it unpacks to more than the limit of 2 GiB")
    text = archive.read(_DOCUMENT)
    header = json.loads(text)
    if header["format"] != FORMAT:
        raise ValueError("it names another format")
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {header['format_version']}, from a newer baserate. Version "
            f"{__version__} reads formats up to {FORMAT_VERSION}. Upgrade baserate to open it."
        )
    unread = set(archive.namelist())

    def with_arrays(entry: dict[str, Any]) -> Any:
        if entry.keys() != {"$array", "dtype", "shape"}:
            return entry
        unread.remove(entry["$array"])  # Reading a member twice would get around the size limit.
        contents, dtype = archive.read(entry["$array"]), np.dtype(entry["dtype"])
        if dtype.kind not in "biuf" or math.prod(entry["shape"]) * dtype.itemsize != len(contents):
            raise ValueError("an array does not match its description")
        return np.frombuffer(contents, dtype).reshape(entry["shape"]).copy()

    return json.loads(text, object_hook=with_arrays)["model"]
