"""A table of the main figures for each class."""

from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate.errors import InputError
from baserate.metrics.classes import ClassCounts, average_classes
from baserate.metrics.predictions import GLOSSARY


@documented(GLOSSARY)
def classification_report_imbalanced(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    alpha: float = 0.1,
    output_dict: bool = False,
    zero_division: float | str = "warn",
) -> Any:
    """Tabulate precision, recall, specificity, F1, G-mean and index balanced accuracy by class.

    Parameters:
        target_names: A name to show for each class.
        digits: The decimals to show.
        output_dict: Whether to give a dict, and not text.
        zero_division: A number to stand for an undefined figure. Otherwise it is NaN, shown as a
            dash.

    Returns:
        A line for each class, with its support, and a last line with the means weighted by support.

    Examples:
        >>> print(classification_report_imbalanced([0, 0, 0, 1], [0, 0, 0, 0]))
                      pre   rec   spe    f1   geo   iba   sup
        0            0.75  1.00  0.00  0.86  0.00  0.00     3
        1               -  0.00  1.00  0.00  0.00  0.00     1
        avg / total  0.75  0.75  0.25  0.64  0.00  0.00     4
    """
    tally = ClassCounts.of(y_true, y_pred, sample_weight).select(labels)
    names = [str(name) for name in (tally.classes if target_names is None else target_names)]
    if len(names) != len(tally.classes):
        raise InputError(f"target_names has {len(names)} names for {len(tally.classes)} classes.")
    counts, support = tally.counts, tally.counts.positives
    columns = {
        "pre": counts.precision,
        "rec": counts.recall,
        "spe": counts.specificity,
        "f1": counts.f_beta(),
        "geo": counts.geometric_mean,
        "iba": counts.index_balanced_accuracy(alpha),
    }
    if not isinstance(zero_division, str):
        columns = {key: np.nan_to_num(v, nan=zero_division) for key, v in columns.items()}
    means = {key: average_classes(values, support, "weighted") for key, values in columns.items()}
    lines = {
        name: {key: values[at].item() for key, values in (columns | {"sup": support}).items()}
        for at, name in enumerate(names)
    }
    total = support.sum().item()
    if output_dict:
        return (
            lines | {f"avg_{key}": mean for key, mean in means.items()} | {"total_support": total}
        )
    return _as_text([*lines.items(), ("avg / total", means | {"sup": total})], digits)


def _as_text(lines: list[tuple[str, dict[str, float]]], digits: int) -> str:
    def cell(key: str, value: float) -> str:
        return (
            f"{value:.10g}" if key == "sup" else "-" if np.isnan(value) else f"{value:.{digits}f}"
        )

    grid = [["", *lines[0][1]]]
    grid += [[name, *(cell(*figure) for figure in line.items())] for name, line in lines]
    first, width = max(len(row[0]) for row in grid), max(len(c) for row in grid for c in row[1:])
    return "\n".join(
        row[0].ljust(first) + "".join(text.rjust(width + 2) for text in row[1:]) for row in grid
    )
