"""Build the API reference from the objects that `help()` shows, under their public paths.

Docstrings and signatures are completed on import, so reading the source would miss most of them.
"""

import dataclasses
import functools
import importlib
import inspect
import re
from enum import Enum
from typing import Protocol

import griffe

import baserate

GOOGLE = {"returns_multiple_items": False, "warn_missing_types": False}
# The other modules of `imblearn` only pass on names from the packages above.
IMBLEARN = (
    "pipeline",
    "ensemble",
    "base",
    "datasets",
    "model_selection",
    "utils",
    "tensorflow",
    "metrics.pairwise",
)
_ARRAY = re.compile(r"ndarray\[tuple\[[^]]*\], dtype\[(\w+)\]\]")


def packages():
    """Give each public package by its path."""
    exported = (getattr(baserate, name) for name in baserate.__all__)
    own = (importlib.import_module(f"baserate.imblearn.{name}") for name in IMBLEARN)
    found = {one.__name__: one for one in (baserate, *exported, *own) if inspect.ismodule(one)}
    return {path: one for path, one in found.items() if path != "baserate.imblearn"}


def describe_package(package, parent=None):
    module = griffe.Module(package.__name__.rpartition(".")[2], parent=parent)
    module.docstring = _docstring(package, module)
    for name in sorted(package.__all__, key=str.casefold):
        if not _is_ours(value := getattr(package, name)):
            continue
        if inspect.isclass(value):
            module.set_member(name, _class(name, value))
        else:
            module.set_member(name, _function(name, value))
    return module


def _class(name, cls):
    described = griffe.Class(name)
    described.docstring = _docstring(cls, described, inherit=False)
    if not issubclass(cls, BaseException | Enum):
        parameters = [] if Protocol in cls.__bases__ else _parameters(inspect.signature(cls))
        init = griffe.Parameters(griffe.Parameter("self"), *parameters)
        described.set_member("__init__", griffe.Function("__init__", parameters=init))
    fields = (
        {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else ()
    )
    ours = [base for base in cls.__mro__ if base.__module__.startswith("baserate")]
    for member in dict.fromkeys(name for base in ours for name in vars(base)):
        if member.startswith("_") or member in fields:
            continue
        value = inspect.getattr_static(cls, member)
        if isinstance(value, property | functools.cached_property):
            attribute = griffe.Attribute(member)
            attribute.labels.add("property")
            attribute.docstring = _docstring(value, attribute)
            described.set_member(member, attribute)
        elif inspect.isroutine(method := getattr(cls, member, None)) and _is_ours(method):
            function = _function(member, method)
            function.labels |= {"classmethod"} if isinstance(value, classmethod) else set()
            described.set_member(member, function)
    return described


def _is_ours(value):
    return callable(value) and (value.__module__ or "").startswith("baserate")


def _function(name, function):
    signature = inspect.signature(function)
    parameters = griffe.Parameters(*_parameters(signature))
    described = griffe.Function(
        name, parameters=parameters, returns=_type(signature.return_annotation)
    )
    described.docstring = _docstring(function, described)
    return described


def _parameters(signature):
    return [
        griffe.Parameter(
            name,
            annotation=_type(one.annotation),
            kind=griffe.ParameterKind(one.kind.description),
            default=_default(one),
        )
        for name, one in signature.parameters.items()
        if name != "self" and not name.startswith("_")
    ]


def _default(parameter):
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return "()" if parameter.kind == parameter.VAR_POSITIONAL else "{}"
    value = parameter.default
    return None if value is parameter.empty else getattr(value, "__name__", repr(value))


def _type(annotation):
    """Write a type by its short name, since the module that defines it is no public path."""
    if annotation is inspect.Signature.empty:
        return None
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    if "_SupportsArray" in text:
        return "ArrayLike" + " | None" * ("None" in text)
    return _ARRAY.sub(r"NDArray[\1]", re.sub(r"\b(?:[A-Za-z_]\w*\.)+(?=\w)", "", text))


def _docstring(value, parent, inherit=True):
    text = inspect.getdoc(value) if inherit else vars(value).get("__doc__")
    if not text:
        return None
    return griffe.Docstring(text, parent=parent, parser="google", parser_options=GOOGLE)


class PublicPaths(griffe.Extension):
    """Replace what was read from the source with what each package exports."""

    def on_package(self, *, pkg, **_):
        for path, package in packages().items():
            described = describe_package(package)
            module = pkg if package is baserate else pkg[path.partition(".")[2]]
            for name in list(module.members):
                if not any(f"{kept}.".startswith(f"{path}.{name}.") for kept in packages()):
                    del module.members[name]
            module.exports = list(described.members)
            for name, member in described.members.items():
                module.set_member(name, member)
