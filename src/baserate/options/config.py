"""Build a command's options from keywords and a config file."""

import functools
import inspect
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from baserate.errors import InputError
from baserate.options import commands, monitoring, resample
from baserate.options.base import Options, suggestion

Parameters = ParamSpec("Parameters")
Chosen = TypeVar("Chosen", bound=Options)
Result = TypeVar("Result")


def option_names() -> list[str]:
    """List the names of all options, across commands."""
    members = (
        member for module in (commands, monitoring, resample) for member in vars(module).values()
    )
    groups = [
        member for member in members if isinstance(member, type) and issubclass(member, Options)
    ]
    return sorted({one.name for group in groups for one in fields(group) if one.metadata["shell"]})


def choose(kind: type[Chosen], given: Mapping[str, Any]) -> Chosen:
    """Build options from keywords, on top of the config file that they name."""
    names = [declared.name for declared in fields(kind)]
    for name in given:
        if name not in names:
            raise InputError(f"There is no option {name!r} here.{suggestion(name, names)}")
    stated = {name: value for name, value in given.items() if value is not None}
    stored = _read_config(Path(stated["config"])) if "config" in stated else {}
    return kind(**{name: value for name, value in stored.items() if name in names} | stated)


def _read_config(path: Path) -> dict[str, Any]:
    """One file can serve every command, so only names that no command knows are refused."""
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the config file {path} as UTF-8 TOML: {error}") from None
    known = option_names()
    for name in stored:
        if name not in known:
            raise InputError(f"{path} sets an unknown option {name!r}.{suggestion(name, known)}")
    return stored


def takes(
    kind: Callable[Parameters, Chosen],
) -> Callable[[Callable[[Any, Chosen], Result]], Callable[Concatenate[Any, Parameters], Result]]:
    """Turn `workflow(table, options)` into a function that takes each option as a keyword."""
    signature = inspect.signature(kind)

    def decorate(workflow: Callable[[Any, Chosen], Result]) -> Any:
        @functools.wraps(workflow)
        def call(table: Any, *args: Any, **keywords: Any) -> Result:
            given = dict(signature.bind_partial(*args).arguments, **keywords)
            return workflow(table, choose(kind, given))  # type: ignore[arg-type]

        first = inspect.Parameter("table", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        call.__signature__ = inspect.Signature([first, *signature.parameters.values()])  # type: ignore[attr-defined]
        return call

    return decorate
