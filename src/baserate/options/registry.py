"""The names of all options, across commands."""

import pkgutil
from dataclasses import fields
from importlib import import_module

import baserate.options
from baserate.options.base import Options


def option_names() -> list[str]:
    for module in pkgutil.iter_modules(baserate.options.__path__, "baserate.options."):
        import_module(module.name)
    return sorted(_names_below(Options))


def _names_below(kind: type[Options]) -> set[str]:
    names = {declared.name for declared in fields(kind) if declared.metadata["shell"]}
    return names.union(*map(_names_below, kind.__subclasses__()))
