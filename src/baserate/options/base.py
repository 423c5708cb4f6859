"""How options are declared and checked."""

import difflib
import os
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, field, fields
from datetime import date
from numbers import Integral, Real
from typing import Any

from baserate.errors import InputError

Parser = Callable[[Any], Any]


def text(value: Any) -> str:
    if isinstance(value, str | os.PathLike | Integral | date) and not isinstance(value, bool):
        return str(value)
    raise ValueError("text, such as the name of a column")


def texts(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list | tuple | set) else [value]))


def switch(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise ValueError("true or false")


def number_where(accept: Callable[[float], bool], wanted: str) -> Callable[[Any], float]:
    """Make a parser for the numbers that `accept` allows. `90%` reads as 0.9."""

    def parse(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise ValueError(wanted)
        written = str(value).strip()
        try:
            parsed = float(written[:-1]) / 100 if written.endswith("%") else float(written)
        except ValueError:
            raise ValueError(wanted) from None
        if not accept(parsed):
            raise ValueError(wanted)
        return parsed

    return parse


def whole_number(least: int) -> Callable[[Any], int]:
    parse = number_where(lambda n: n.is_integer() and n >= least, f"a whole number from {least} up")
    return lambda value: int(parse(value))


def one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (choice := str(value).casefold()) in choices:
            return choice
        raise ValueError("one of " + ", ".join(choices))

    return parse


number = number_where(lambda n: abs(n) < float("inf"), "a number")
positive_number = number_where(lambda n: 0 < n < float("inf"), "a number above 0")
share = number_where(lambda n: 0 < n <= 1, "a share above 0 and up to 1, such as 0.9 or 90%")
open_share = number_where(lambda n: 0 < n < 1, "a share between 0 and 1, such as 0.002 or 0.2%")


def as_given(value: Any) -> Any:
    return value


def option(
    help: str, metavar: str = "", parse: Parser = text, default: Any = None, *, shell: bool = True
) -> Any:
    """Declare an option. `parse` raises ValueError with a description of what it wanted.

    Options parsed by `texts` repeat on the command line, and those parsed by `switch` are flags.
    With `shell=False` the option exists in Python only.
    """
    metadata = {"help": help, "metavar": metavar, "parse": parse, "shell": shell}
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    """The command-line spelling of an option, as messages give it."""
    return "--" + name.replace("_", "-")


def suggestion(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of the option groups. A command's options inherit from the groups that it takes."""

    config: str | None = option("TOML file of options. Those given directly win.", "FILE")

    def __post_init__(self) -> None:
        for declared in fields(self):
            object.__setattr__(self, declared.name, _parse(declared, getattr(self, declared.name)))

    def values_of(self, group: type["Options"]) -> dict[str, Any]:
        """Give the value of each option that belongs to `group`, to pass on as keywords."""
        return {declared.name: vars(self)[declared.name] for declared in fields(group)}

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults and have a command-line form."""
        return {
            declared.name: value
            for declared in fields(self)
            if declared.metadata["shell"]
            and (value := getattr(self, declared.name)) is not None
            and (declared.default is None or value != declared.default)
        }


def _parse(declared: Field[Any], value: Any) -> Any:
    if value is None:
        return declared.default
    try:
        return declared.metadata["parse"](value)
    except InputError:
        raise
    except ValueError as wanted:
        given = f"a {type(value).__name__}" if getattr(value, "shape", ()) else repr(value)
        raise InputError(f"{flag(declared.name)} must be {wanted}, and got {given}.") from None
