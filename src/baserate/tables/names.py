"""Column names, and how a name that the user typed finds its column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from baserate.errors import InputError
from baserate.tables import role

MOST_COLUMNS = 20_000
_NUMBERED = re.compile(r"^column[ _]?(?=\d+$)")


def name_key(name: str) -> str:
    """A name without its letter case, stray spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def given_name(name: str) -> str:
    """Undo `checked_names`, for an output."""
    return name[:-1] if name.endswith(" ") and is_pattern(name[:-1]) else name


def checked_names(columns: Iterable[Any], where: str = "The table") -> list[str]:
    """The names as text. One that Polars would take for a pattern gains a space at its end."""
    names = [name + " " if is_pattern(name) else name for name in map(str, columns)]
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{where} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep the columns that matter."
        )
    if len(set(names)) < len(names):
        raise InputError(repeated(*Counter(names).most_common(1)[0], where))
    return names


def repeated(name: str, count: int, where: str) -> str:
    return f"{where} has {count} columns called {name!r}. Rename or remove the spare."


def refuse_reserved(columns: Iterable[str], where: str) -> None:
    for name in columns:
        if name.startswith(role.PREFIX):
            raise InputError(f"{where} has a column called {name!r}, a reserved name. Rename it.")


def match_names(names: Collection[str], columns: Collection[str]) -> dict[str, str]:
    """The column for each name that has one: the exact name, or else the only one like it.

    `column_3` finds the column `3`, for options that would take a bare 3 for a number.
    """
    exact = columns if isinstance(columns, Mapping) else set(columns)
    matches = {name: name for name in names if name in exact}
    if loose := [name for name in names if name not in exact]:
        alike: dict[str, list[str]] = {}
        for column in columns:
            alike.setdefault(name_key(column), []).append(column)
        for name in loose:
            key = name_key(name)
            if len(candidates := alike.get(key) or alike.get(_NUMBERED.sub("", key), [])) == 1:
                matches[name] = candidates[0]
    return matches


def shown(values: Sequence[str], most: int = 25) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def quoted(value: Any, most: int = 60) -> str:
    """A cell or a name for a message: short, and with control characters spelled out."""
    written = str(value)
    return repr(written if len(written) <= most else written[: most - 3] + "...")
