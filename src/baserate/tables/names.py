"""Column names, and how a name that the user typed finds its column."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from baserate.errors import InputError
from baserate.tables import role

MOST_COLUMNS = 20_000


def name_key(name: str) -> str:
    """A name without its letter case, stray spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def checked_names(columns: Iterable[Any], where: str = "The table") -> list[str]:
    names = [str(name) for name in columns]
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{where} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep the columns that matter."
        )
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise InputError(
            f"{where} has {count} columns called {name!r}. Rename or remove the spare."
        )
    return names


def refuse_reserved(columns: Iterable[str], where: str) -> None:
    """Polars reads `*` and `^...$` as patterns, and `role.PREFIX` marks our own columns."""
    for name in columns:
        if name == "*" or name[:1] + name[-1:] == "^$" or name.startswith(role.PREFIX):
            raise InputError(f"{where} has a column called {name!r}, a reserved name. Rename it.")


def match_names(names: Collection[str], columns: Sequence[str]) -> dict[str, str]:
    """The column for each name that has one: the exact name, or else the only one like it."""
    exact = set(columns)
    matches = {name: name for name in names if name in exact}
    if loose := [name for name in names if name not in exact]:
        alike: dict[str, list[str]] = {}
        for column in columns:
            alike.setdefault(name_key(column), []).append(column)
        for name in loose:
            if len(candidates := alike.get(name_key(name), [])) == 1:
                matches[name] = candidates[0]
    return matches


def shown(values: Sequence[str], most: int = 25) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def quoted(value: Any, most: int = 60) -> str:
    """A cell or a name for a message: short, and with control characters spelled out."""
    written = str(value)
    return repr(written if len(written) <= most else written[: most - 3] + "...")
