"""Turn `sampling_strategy` into a number for each class that it touches."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

from baserate.errors import InputError
from baserate.sampling.classes import Classes

Strategy = str | float | Mapping[Any, int] | Iterable[Any] | Callable[[Any], Any]
Targets = dict[int, int]


def rows_to_add(strategy: Any, classes: Classes) -> Targets:
    """For over-sampling. A ratio raises every class to that share of the largest."""
    counts, largest = classes.counts.tolist(), int(classes.counts.max())
    if isinstance(strategy, Mapping):
        wanted = _stated_sizes(strategy, classes)
        for code, size in wanted.items():
            if size < counts[code]:
                raise _out_of_reach(classes, code, size, "Over-sampling only adds rows")
        return {code: size - counts[code] for code, size in wanted.items()}
    if isinstance(strategy, Real):
        largest, strategy = _whole(largest * _ratio(strategy)), "auto"
    chosen = _named(strategy, classes, auto="not majority", refused="majority")
    return {code: max(0, largest - counts[code]) for code in chosen}


def rows_to_keep(strategy: Any, classes: Classes, replacement: bool = False) -> Targets:
    """For under-sampling. A ratio cuts every class until the smallest is that share of it."""
    counts, smallest = classes.counts.tolist(), int(classes.counts.min())
    if isinstance(strategy, Mapping):
        wanted = _stated_sizes(strategy, classes)
        for code, size in wanted.items():
            if size > counts[code] and not replacement:
                raise _out_of_reach(classes, code, size, "Under-sampling only removes rows")
        if len(wanted) == len(counts) and not any(wanted.values()):
            raise InputError("sampling_strategy keeps no row of any class. Ask for some.")
        return wanted
    if isinstance(strategy, Real):
        smallest, strategy = _whole(min(smallest / _ratio(strategy), max(counts))), "auto"
    chosen = _named(strategy, classes, auto="not minority", refused="minority")
    return {code: min(smallest, counts[code]) for code in chosen}


def classes_to_clean(strategy: Any, classes: Classes) -> Targets:
    """For cleaning, where the data decide how many rows go. Gives each class's present size."""
    if isinstance(strategy, Mapping | Real):
        raise InputError(
            "A cleaning sampler cannot aim for a ratio or a count. As sampling_strategy, pass a "
            "list of classes, 'auto', 'majority', 'not minority', 'not majority' or 'all'."
        )
    chosen = _named(strategy, classes, auto="not minority", refused="")
    return {code: int(classes.counts[code]) for code in chosen}


def _named(strategy: Any, classes: Classes, auto: str, refused: str) -> list[int]:
    if isinstance(strategy, Iterable) and not isinstance(strategy, str):
        return sorted({classes.code(label) for label in strategy})
    every = range(len(classes.labels))
    choices = {
        "minority": [classes.minority],
        "majority": [classes.majority],
        "not minority": [code for code in every if code != classes.minority],
        "not majority": [code for code in every if code != classes.majority],
        "all": list(every),
    }
    choices = {"auto": choices[auto]} | choices
    choices.pop(refused, None)
    if strategy not in choices:
        raise InputError(
            f"sampling_strategy cannot be {strategy!r} for this sampler. "
            f"The names it takes are {', '.join(map(repr, choices))}."
        )
    return choices[strategy]


def _stated_sizes(strategy: Mapping[Any, Any], classes: Classes) -> Targets:
    for label, size in strategy.items():
        if not isinstance(size, Real) or size % 1 or size < 0:
            raise InputError(
                f"sampling_strategy must give a whole number of rows for class {label!r}, "
                f"and gives {size!r}."
            )
    return dict(sorted((classes.code(label), int(size)) for label, size in strategy.items()))


def _ratio(strategy: Any) -> float:
    if isinstance(strategy, bool) or not 0 < strategy <= 1:
        raise InputError(
            f"As a ratio of the smaller class to the larger, sampling_strategy must be above 0 "
            f"and up to 1, and is {strategy!r}. For other sizes, pass a dict of class: rows."
        )
    return float(strategy)


def _whole(rows: float) -> int:
    """Round down, but not for the last bit of a float: 0.29 of 100 is 29."""
    return int(rows * (1 + 1e-12))


def _out_of_reach(classes: Classes, code: int, size: int, reason: str) -> InputError:
    return InputError(
        f"{reason}, but sampling_strategy asks for {size:,} of class {classes.labels[code]!r}, "
        f"which has {classes.counts[code]:,}."
    )
