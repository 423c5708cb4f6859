"""The API reference is whole: each public name says what it does, takes and gives."""

import importlib
import re
from pathlib import Path

import pytest

from docs.reference import describe_package, packages

ROOT = Path(__file__).parents[1]
RELEASED = (ROOT / "tests/released_names.txt").read_text().split()
NOT_AN_ACTION = re.compile(r"(The|An?|Whether|How|What|Which|When|Each|Every|One|As|For|With)\b")


def sections(described):
    parsed = described.docstring.parsed if described.docstring else []
    return {section.kind.value: section.value for section in parsed}


def gaps(described, exported=True, attributes=()):
    """What a docstring lacks, in words."""
    found = sections(described)
    if "text" not in found:
        return [] if described.name in attributes else ["a docstring"]
    lacking, summary = [], described.docstring.value.split("\n\n")[0]
    if "\n" in summary or (described.is_function and NOT_AN_ACTION.match(summary)):
        lacking.append("one first line that states the action")
    if described.is_attribute:
        return lacking
    taken = {parameter.name for parameter in described.parameters} - {"self"}
    listed = {entry.name.lstrip("*") for entry in found.get("parameters", [])}
    kept = {entry.name for entry in found.get("attributes", [])}
    if missing := taken - listed - kept:
        lacking.append(f"parameters {', '.join(sorted(missing))}")
    if stale := listed - taken:
        lacking.append(f"a signature that has {', '.join(sorted(stale))}")
    gives = described.is_function and described.returns not in ("None", "NoReturn")
    if gives and not {"returns", "yields"} & found.keys():
        lacking.append("Returns")
    is_error = described.name.endswith(("Error", "Warning"))
    if exported and "examples" not in found and not is_error:
        lacking.append("Examples")
    return lacking


def package_gaps(package):
    lacking = {}
    for name, described in describe_package(package).members.items():
        lacking[name] = gaps(described)
        attributes = [entry.name for entry in sections(described).get("attributes", [])]
        for member in described.members.values():
            if member.name != "__init__":
                lacking[f"{name}.{member.name}"] = gaps(member, False, attributes)
    return {name: words for name, words in lacking.items() if words}


@pytest.mark.parametrize("path", packages())
def test_every_public_name_is_described(path):
    assert package_gaps(packages()[path]) == {}


@pytest.mark.parametrize("path", packages())
def test_every_package_has_its_page(path):
    page = f"api/{path.removeprefix('baserate.').partition('.')[0]}.md"
    assert f"::: {path}\n" in (ROOT / "docs" / page).read_text()
    assert page in (ROOT / "mkdocs.yml").read_text()


def test_every_name_in_the_released_reference_still_imports():
    parts = [name.rpartition(".") for name in RELEASED]
    gone = [name for path, _, name in parts if not hasattr(importlib.import_module(path), name)]
    assert gone == []
