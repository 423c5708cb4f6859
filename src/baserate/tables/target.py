"""Which value of a target is the event. NumPy only, so that metrics load quickly."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.docstrings import documented
from baserate.errors import InputError

YES, NO = "1", "0"
TRUTH_WORDS = {"true": True, "false": False, "yes": True, "no": False}
"""Stored hashes of cells depend on these words, so the list is fixed."""
BOOLEANS = {word: TRUTH_WORDS[word] for word in ("true", "false")}
"""Those that make a column Boolean. "No" may as well be a category, or Norway."""
_INITIALS = ({"y": YES, "n": NO}, {"t": YES, "f": NO})
_BLANKS = {"", "nan", "nat", "<na>", "na", "n/a", "#n/a", "null", "?"}
_UNDECIDED = {"unknown", "pending", "unlabelled", "unlabeled", "missing", "tbd"}
_MARKS = re.compile(
    r"^b'"  # Bytes, as Python prints them.
    r"|[\s!\"#'()*;?\[\]_`{}\u00a1\u00ab\u00b4\u00bb\u00bf\u2018-\u2021\u3001\u3002]"
    r"|[.,:](?![0-9])|(?<=[a-z])[-/](?=[a-z])"
)
_BLOCK = 1 << 16


class TooManyClassesError(InputError):
    """A target holds more than two values."""


def label_key(value: object) -> str | None:
    """Reduce a label to one spelling, whatever its type, letter case, quotes and spaces.

    Parameters:
        value: A label.

    Returns:
        The spelling, or None for a blank.

    Examples:
        >>> [label_key(value) for value in (True, " YES", "'1'", 1.0, "Fraud", float("nan"))]
        ['1', '1', '1', '1', 'fraud', None]
    """
    word = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    word = word.strip().strip("'\"").strip().casefold()
    if value is None or word in _BLANKS:
        return None
    try:
        number = float(word.replace(",", "."))
    except ValueError:
        return str(int(TRUTH_WORDS[word])) if word in TRUTH_WORDS else word
    return str(int(number)) if number.is_integer() else word


def label_keys(values: Iterable[Any]) -> dict[Any, str | None]:
    """The key of each value. Y and T mean yes only where nothing but N or F stands beside them."""
    keys = {value: label_key(value) for value in values}
    for initials in _INITIALS:
        if set(keys.values()) <= {*initials, None}:
            return {value: key and initials[key] for value, key in keys.items()}
    return keys


@dataclass(frozen=True)
class TargetClasses:
    """The values of a target, sorted by meaning. `positive` is None if no value suggests it."""

    positive: Any
    events: list[Any]
    others: list[Any]
    blanks: list[Any]


def sort_classes(
    counts: Mapping[Any, int], positive: Any, subject: str, option: str, common: float = 0.5
) -> TargetClasses:
    """Decide which of the counted values are the event. `subject` and `option` go in messages.

    Beside anything but 0, a 1 with more than the `common` share of the rows is not taken for it.
    """
    keys = label_keys(sorted(counts, key=lambda value: (-counts[value], str(value))))
    totals: dict[str, int] = {}
    for value, key in keys.items():
        if key is not None:
            totals[key] = totals.get(key, 0) + counts[value]
    names = {key: value for value, key in reversed(keys.items())}
    chosen = _named_keys(positive, keys)
    for key in chosen or sorted(totals, key=totals.__getitem__):
        alike = [other for other in totals if _without_marks(other) == _without_marks(key)]
        if not {key, *alike} <= {key, *chosen}:
            spellings = [names[other] for other in alike]
            raise InputError(
                f"{subject} holds {listed({value: counts[value] for value in spellings})}, which "
                f"differ only by a mark. If they are one class, and the event, pass "
                f"{_given(option, '|'.join(map(str, spellings)))}. Otherwise correct them."
            )
    if positive is None and _are_counts(totals):
        raise TooManyClassesError(
            f"{subject} must hold two classes, and holds counts: {listed(counts)}. To model at "
            "least one event, make the target a column that is 1 where the count is above 0, and "
            "pass --exposure if the time at risk differs."
        )
    if len(totals) > 2 and (positive is None or _has_strays(totals)):
        raise TooManyClassesError(
            f"{subject} must hold two classes, and holds {listed(counts)}. Correct the stray values"
            + ("." if _has_strays(totals) else f", or pass {option} to set one against the rest.")
        )
    if positive is None:
        chosen = [_usual_event(totals)]
        if (
            NO not in totals
            and len(totals) == 2
            and totals[chosen[0]] > common * sum(totals.values())
        ):
            rare = names[min(totals, key=totals.__getitem__)]
            raise InputError(
                f"{subject} holds {listed(counts)}, and either may be the event. "
                f"Name it, as in {_given(option, rare)}."
            )
    elif not set(chosen) & set(totals) and len(totals) > 1:
        raise InputError(
            f"{subject} never holds {positive!r}. Give {option} one of {listed(counts)}."
        )
    events = [value for value, key in keys.items() if key in chosen]
    others = [value for value, key in keys.items() if key is not None and key not in chosen]
    if events:
        positive = events[0] if len(chosen) == 1 else positive
    elif positive is None and (NO in totals or "-1" in totals):
        positive = True if isinstance(others[0], bool) else 1
    return TargetClasses(positive, events, others, [value for value in keys if keys[value] is None])


def _given(option: str, value: object) -> str:
    return f"{option}{'' if option.endswith('=') else ' '}{value!r}"


def _named_keys(positive: object, keys: Mapping[Any, str | None]) -> list[str]:
    """Find the keys of `positive`, which is one label or several spellings joined by `|`."""
    known = {label_key(value): key for value, key in keys.items()}
    asked = [positive] if label_key(positive) in known else str(positive).split("|")
    own = [] if positive is None else map(label_key, asked)
    return [found for key in own if (found := known.get(key, key))]


def _without_marks(key: str) -> str:
    """Drop accents, invisible characters, and punctuation that is no sign or decimal mark."""
    plain = unicodedata.normalize("NFKD", key)
    plain = "".join(c for c in plain if unicodedata.category(c) not in ("Mn", "Cf", "Cc"))
    return _MARKS.sub("", plain)


def _are_counts(totals: Mapping[str, int]) -> bool:
    """Recognise counts of events: whole numbers, with 1 rarer than 0 and 2 rarer still."""
    first = [totals.get(key, 0) for key in "012"]
    return all(map(str.isdigit, totals)) and first[0] > first[1] > first[2] > 0


def _has_strays(totals: Mapping[str, int]) -> bool:
    """Whether a third value is no class, and so must not be counted with the negatives."""
    words = [key for key in totals if not key.lstrip("-").isdigit()]
    return bool(words and YES in totals and NO in totals) or not _UNDECIDED.isdisjoint(words)


def _usual_event(totals: Mapping[str, int]) -> str:
    if YES in totals or len(totals) < 2:
        return YES
    return min(sorted(totals, reverse=True), key=lambda key: totals[key])


def listed(counts: Mapping[Any, int], most: int = 6) -> str:
    """The commonest values with their counts, for a message."""
    values = sorted((v for v in counts if v is not None), key=lambda v: (-counts[v], str(v)))
    shown = ", ".join(f"{value!r} ({counts[value]:,})" for value in values[:most])
    return shown + (" and more" if len(values) > most else "")


@documented()
def binary_labels(y: Any, positive: Any = None) -> tuple[NDArray[np.bool_], Any]:
    """Decide which labels are the event.

    Parameters:
        y: One label a row. Letter case and stray spaces do not matter, and blanks are refused.

    Returns:
        Whether each label is the event, and the value that was taken as the event.

    Examples:
        >>> binary_labels(["legit", "Fraud", "legit", "legit "])
        (array([False,  True, False, False]), 'Fraud')
    """
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"The labels must be one column, and have the shape {labels.shape}.")
    if labels.dtype.kind in "biuf" and (positive is None or label_key(positive) == YES):
        is_one = labels if labels.dtype.kind == "b" else _ones_among_zeros(labels)
        if is_one is not None:
            return is_one, labels.dtype.type(1).item()
    masks = _masks(labels)
    counts = {value: int(np.count_nonzero(mask)) for value, mask in masks.items()}
    # scikit-learn expects an estimator to take labels 1 and 2 as long as neither is rare.
    classes = sort_classes(
        counts or Counter(labels.tolist()), positive, "The target", "positive=", 0.75
    )
    if classes.blanks:
        first = next(i for i, value in enumerate(labels.tolist()) if label_key(value) is None)
        raise InputError(
            f"The label at position {first} is blank. A blank is unknown, not negative: "
            "leave those rows out."
        )
    is_event = np.zeros(len(labels), bool)
    for value in classes.events:
        is_event |= masks[value] if masks else labels == value
    return is_event, classes.positive


def _ones_among_zeros(labels: NDArray[Any]) -> NDArray[np.bool_] | None:
    """Mark the ones if all else is zero. Blocks stay in cache, so memory is read once."""
    is_one = np.empty(len(labels), bool)
    for start in range(0, len(labels), _BLOCK):
        block = labels[start : start + _BLOCK]
        ones = np.equal(block, 1, out=is_one[start : start + _BLOCK])
        if np.count_nonzero(ones) != np.count_nonzero(block != 0):
            return None
    return is_one


def _masks(labels: NDArray[Any], most: int = 4) -> dict[Any, NDArray[np.bool_]]:
    """Where each value stands, by comparing and not sorting. Empty if that does not cover all."""
    masks: dict[Any, NDArray[np.bool_]] = {}
    covered = np.zeros(len(labels), bool)
    while labels.dtype.kind != "O" and len(masks) < most and not covered.all():
        value = labels[covered.argmin()]
        masks[value.item() if isinstance(value, np.generic) else value] = mask = labels == value
        if not mask.any():
            break
        covered |= mask
    return masks if covered.all() else {}
