"""Complete a docstring with parameter descriptions that are written once."""

import inspect
import re
import textwrap
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

SHARED = {
    "table": "A data frame, or the path of a CSV, Parquet or Excel file or of a folder of them.",
    "sample_weight": "How many cases each row stands for. By default, one.",
    "groups": "Each row's entity, such as a card or a patient. Its rows are not independent.",
    "times": "Each row's time, as dates or numbers.",
    "positive": "The label of the event. By default 1, true or yes, or else the rarer label.",
    "prevalence": "The true event rate, where the rows were made more balanced.",
    "level": "The confidence level of the intervals.",
    "random_state": "A seed. The same seed gives the same result, whatever `n_jobs`.",
    "seed": "The same seed gives the same result.",
    "n_jobs": "Threads to use. By default, every core.",
    "jobs": "Threads to use. By default, every core.",
}

_SECTION = re.compile(r"^Parameters:\n((?: {4}.*\n)+)\n?", re.MULTILINE)
_ENTRY = re.compile(r"^ {4}\**(\w+): (.*\n(?: {8}.*\n)*)", re.MULTILINE)
_LATER_SECTION = re.compile(r"^(Returns|Yields|Attributes|Raises|Examples):$|\Z", re.MULTILINE)
_STARS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}


def documented(*glossaries: Mapping[str, str]) -> Callable[[Documented], Documented]:
    """Describe each parameter that a docstring leaves out, from `glossaries` or `SHARED`.

    The docstring's own text wins, then the earlier glossary. On a dataclass, put it outermost.
    """

    def complete(target: Documented) -> Documented:
        if target.__doc__ is None:  # python -OO
            return target
        doc = inspect.cleandoc(target.__doc__) + "\n"
        own = dict(_ENTRY.findall(found[1])) if (found := _SECTION.search(doc)) else {}
        texts = ChainMap(own, *map(dict, glossaries), SHARED)
        entries = "".join(
            _entry(_STARS.get(parameter.kind.name, "") + name, texts[name])
            for name, parameter in inspect.signature(target).parameters.items()
            if name in texts
        )
        if entries:
            doc = _SECTION.sub("", doc)
            split = next(_LATER_SECTION.finditer(doc)).start()
            target.__doc__ = f"{doc[:split].rstrip()}\n\nParameters:\n{entries}\n{doc[split:]}"
        return target

    return complete


def _entry(name: str, text: str) -> str:
    line = f"    {name}: {' '.join(text.split())}"
    return (line if len(line) <= 96 else textwrap.fill(line, 96, subsequent_indent=" " * 8)) + "\n"
