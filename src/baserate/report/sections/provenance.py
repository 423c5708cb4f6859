"""The section that lets someone else get the same figures."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from baserate.evidence.provenance import Provenance
from baserate.options.base import flag
from baserate.report.blocks import Bullets, Cell, Code, Facts, Section


def command_line(arguments: Sequence[str], options: Mapping[str, Any]) -> str:
    words = ["baserate", *arguments]
    for name, value in options.items():
        for one in value if isinstance(value, tuple | list) else [value]:
            written = f"{one:.15g}" if isinstance(one, float) else str(one)
            is_switch = one is True and name != "positive"
            words += [flag(name)] if is_switch else [flag(name), written]
    return shlex.join(words)


def provenance_section(run: Provenance, notes: list[str]) -> Section:
    facts: list[tuple[str, Cell | str]] = [
        ("Seed", str(run.seed)),
        ("Versions", ", ".join(f"{name} {version}" for name, version in run.versions.items())),
    ]
    if run.sha256 is not None:
        facts.insert(0, ("SHA-256 of the file", run.sha256))
    return Section(
        "Reproducing this run",
        [Code(command_line([run.command, run.data], run.options)), Facts(facts), Bullets(notes)],
        folded=not notes,
    )
