"""Outputs appear whole or not at all, and never take the place of an input."""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, overload

from baserate.errors import InputError
from baserate.tables.io.paths import find_files, is_table_file

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> Path:
    """Refuse, before any work is done, an output that is an input or cannot be written.

    Parameters:
        path: The output's path.
        inputs: The paths, globs and folders that are read. Frames and None are passed over.

    Returns:
        The path, with `~` expanded.

    Examples:
        >>> check_output("queue.csv", inputs=["today.csv"]).name
        'queue.csv'
    """
    output = Path(path).expanduser()
    for source in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        if isinstance(source, str | os.PathLike) and _is_read_by(output, Path(source).expanduser()):
            raise InputError(
                f"The output {path} would overwrite or join the input {source}. "
                "Choose another path."
            )
    if os.path.isdir(output):  # noqa: PTH112  Unlike Path.is_dir, this never raises.
        raise InputError(f"The output {path} is a folder. Give the name of a file.")
    if os.path.exists(output) and not (output.is_file() and os.access(output, os.W_OK)):  # noqa: PTH110
        raise InputError(
            f"Cannot write {path}: it is read-only or no ordinary file. Choose another path."
        )
    folder = next(parent for parent in output.absolute().parents if os.path.exists(parent))  # noqa: PTH110
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(
            f"Cannot write {path}: {folder} is no writable folder. Choose another path."
        )
    return output


def _is_read_by(output: Path, source: Path) -> bool:
    if os.path.isdir(source):  # noqa: PTH112
        return is_table_file(output) and output.resolve().is_relative_to(source.resolve())
    if not os.path.exists(source) and output.absolute().match(str(source.absolute())):  # noqa: PTH110
        return True
    with suppress(OSError, InputError):
        return any(output.samefile(file) for file in find_files(source))
    return False


@overload
def atomic_path(path: PathLike) -> AbstractContextManager[Path]: ...
@overload
def atomic_path(path: PathLike, *more: PathLike) -> AbstractContextManager[tuple[Path, ...]]: ...
@contextmanager
def atomic_path(path: PathLike, *more: PathLike) -> Iterator[Any]:
    """Give a draft path for each output, and move the drafts into place if the block succeeds.

    After an error or Ctrl-C the drafts are removed, and earlier outputs are as they were.

    Parameters:
        path: The output's path.
        *more: Further outputs, which arrive together with it or not at all.

    Returns:
        A context manager that gives one draft, or a tuple of them. Each keeps its extension.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with atomic_path(path := Path(folder, "note.txt")) as draft:
        ...         draft.write_text("done"), path.exists()
        ...     path.read_text()
        (4, False)
        'done'
    """
    outputs = [check_output(each).resolve() for each in (path, *more)]
    if len(set(outputs)) < len(outputs):
        raise InputError(f"Two outputs have the same path among {', '.join(map(str, outputs))}.")
    drafts = [_beside(output, "partial") for output in outputs]
    new_folders = {folder for output in outputs for folder in output.parents if not folder.exists()}
    try:
        for output in outputs:
            output.parent.mkdir(parents=True, exist_ok=True)
        yield tuple(drafts) if more else drafts[0]
        _publish(drafts, outputs)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Earlier outputs are unchanged."
        ) from None
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):  # A folder that received an output is not empty, and stays.
                folder.rmdir()


def _beside(output: Path, purpose: str) -> Path:
    return output.with_name(f".{purpose}-{secrets.token_hex(4)}-{output.name[-60:]}")


def _publish(drafts: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Rename the drafts. If a rename fails, the outputs before it are put back."""
    for draft, output in zip(drafts, outputs, strict=True):
        with draft.open("rb+") as written:
            os.fsync(written.fileno())  # A full disk may only show now.
        if output.exists():
            draft.chmod(output.stat().st_mode)
    # The last rename completes the set, so its old file needs no spare.
    spares = {output: _beside(output, "earlier") for output in outputs[:-1] if output.exists()}
    try:
        for draft, output in zip(drafts, outputs, strict=True):
            if output in spares:
                output.replace(spares[output])
            draft.replace(output)
    finally:
        complete = not drafts[-1].exists()
        for draft, output in zip(drafts, outputs, strict=True):
            if complete and output in spares:
                spares[output].unlink()
            elif output in spares and spares[output].exists():
                spares[output].replace(output)
            elif not complete and not draft.exists():
                output.unlink()
