"""Build a command's options from keywords and a config file."""

import functools
import inspect
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from baserate._utils.docstrings import Documented, documented
from baserate.errors import InputError
from baserate.options import commands, monitoring, resample, serving
from baserate.options.base import Options, suggestion

Keywords = ParamSpec("Keywords")
Chosen = TypeVar("Chosen", bound=Options)
Given = TypeVar("Given", bound=Options, covariant=True)
First = TypeVar("First")
Second = TypeVar("Second")
Result = TypeVar("Result")


def option_names() -> list[str]:
    """List the names of all options, across commands."""
    members = (
        member
        for module in (commands, monitoring, resample, serving)
        for member in vars(module).values()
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


class _Takes(Protocol[Keywords, Given]):
    """The decorator that `takes` makes, for up to two parameters before `options`."""

    @overload
    def __call__(
        self, workflow: Callable[[First, Given], Result], /
    ) -> Callable[Concatenate[First, Keywords], Result]: ...
    @overload
    def __call__(
        self, workflow: Callable[[First, Second, Given], Result], /
    ) -> Callable[Concatenate[First, Second, Keywords], Result]: ...


def takes(kind: Callable[Keywords, Chosen]) -> _Takes[Keywords, Chosen]:
    """Make a function or method whose last parameter is `options` take each option as a keyword.

    The signature, the type checker and the docstring's `Parameters:` all get the options.
    """
    group = cast(type[Options], kind)
    keywords = inspect.signature(group)

    def decorate(workflow: Callable[..., Result]) -> Callable[..., Result]:
        *leading, _ = inspect.signature(workflow).parameters.values()
        own, names = inspect.Signature(leading), [parameter.name for parameter in leading]

        @functools.wraps(workflow)
        def call(*args: object, **given: object) -> Result:
            named = {name: given.pop(name) for name in names if name in given}
            first = own.bind(*args[: len(names)], **named).args
            given = dict(keywords.bind_partial(*args[len(names) :]).arguments, **given)
            return workflow(*first, choose(group, given))

        return _describe(call, [*leading, *keywords.parameters.values()], [group])

    return cast(_Takes[Keywords, Chosen], decorate)


def forwards(*groups: type[Options]) -> Callable[[Documented], Documented]:
    """Show the options of `groups` in place of `**options`, in the signature and the docstring.

    For a function that calls `choose` itself, because it has defaults or several forms.
    """

    def decorate(function: Documented) -> Documented:
        *leading, _ = inspect.signature(function).parameters.values()
        shown = {parameter.name: parameter for parameter in leading}
        for group in groups:
            for name, parameter in inspect.signature(group).parameters.items():
                shown.setdefault(name, parameter.replace(kind=parameter.KEYWORD_ONLY))
        return _describe(function, list(shown.values()), groups)

    return decorate


def _describe(
    function: Documented, parameters: list[inspect.Parameter], groups: Sequence[type[Options]]
) -> Documented:
    signature = inspect.signature(function).replace(parameters=parameters)
    function.__signature__ = signature  # type: ignore[attr-defined]
    return documented(*map(option_glossary, groups))(function)


def option_glossary(group: type[Options]) -> dict[str, str]:
    """Give the help of each option, reworded from the command line's terms to Python's."""

    def reword(help: str) -> str:
        help = re.sub(r"--([a-z][a-z-]*)", lambda flag: f"`{flag[1].replace('-', '_')}`", help)
        return help.replace(" Repeats.", " One, or a list.")

    return {declared.name: reword(declared.metadata["help"]) for declared in fields(group)}
