"""What a sampler kept, removed and added: counted, and laid out in a plane for a picture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.docstrings import documented
from baserate.sampling.base import Resampled
from baserate.sampling.classes import Classes
from baserate.sampling.containers import CellKind, Container, wrap
from baserate.sampling.glossary import GLOSSARY
from baserate.sampling.plan import RowIndices

MOST_POINTS = 700
MOST_COLUMNS = 200
FARTHEST = 4  # standard deviations: a few outliers must not squeeze the rest into a dot

Plane = NDArray[np.float64]


@dataclass(frozen=True)
class Count:
    """The rows of one class or slice."""

    before: int
    removed: int
    added: int
    after: int


@dataclass(frozen=True)
class Layer:
    """The rows of one class that were "kept", "removed" or "added". `points` is a sample."""

    label: Any
    fate: str
    rows: int
    points: Plane


@dataclass(frozen=True)
class Changes:
    """`layers` has the larger classes first. `axes` names the two directions."""

    layers: list[Layer]
    axes: tuple[str, str]


@documented(GLOSSARY)
def changes(X: Any, y: Any, resampled: Resampled) -> Changes:
    """Lay out what a sampler kept, removed and added in a plane, for `plot_changes`.

    Up to two numeric columns are shown as they are, and more by two principal components.

    Parameters:
        resampled: What the sampler's `resample` gave for `X` and `y`.

    Returns:
        The `layers`, each a sample of one class's rows of one fate, and the names of the `axes`.

    Examples:
        >>> from baserate.sampling import RandomOverSampler
        >>> X, y = [[1], [2], [9]], [0, 0, 1]
        >>> [layer.fate for layer in changes(X, y, RandomOverSampler().resample(X, y)).layers]
        ['kept', 'kept', 'added']
    """
    before, after, classes = wrap(X), wrap(resampled.X), Classes.of(wrap(y))
    origin, rng = resampled.origin, np.random.default_rng(0)
    removed = np.zeros(len(before), bool)
    removed[origin.removed] = True
    made, made_codes = origin.synthetic | origin.repeated, classes.codes[origin.source]
    chosen = []
    for code in np.argsort(-classes.counts, kind="stable"):
        own = classes.codes == code
        fates = {"kept": own & ~removed, "removed": own & removed}
        for fate, mask in (fates | {"added": made & (made_codes == code)}).items():
            if mask.any():
                rows = rng.permutation(np.flatnonzero(mask))[:MOST_POINTS]
                chosen.append((classes.labels[code], fate, int(mask.sum()), rows))
    real = np.concatenate([rows for _, fate, _, rows in chosen if fate != "added"])
    project, axes = _projection(before, real)
    layers = [
        Layer(label, fate, count, project(after if fate == "added" else before, rows))
        for label, fate, count, rows in chosen
    ]
    return Changes(layers, axes)


def _projection(X: Container, sample: RowIndices) -> tuple[Callable[..., Plane], tuple[str, str]]:
    numeric = [j for j, kind in enumerate(X.kinds) if kind is not CellKind.CATEGORY]
    columns = (numeric or list(range(X.width)))[:MOST_COLUMNS]

    def cells(container: Container, rows: RowIndices) -> Any:
        matrix = container.matrix(columns, rows)
        return np.ma.masked_invalid(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())

    if numeric and len(columns) <= 2:
        names = [str(X.names[j]) if X.names else f"Column {j}" for j in columns]
        shown = [0, len(columns) - 1]
        return lambda *given: cells(*given).filled(np.nan)[:, shown], (names[0], names[-1])
    fitted = cells(X, sample)
    centre, spread = fitted.mean(axis=0), fitted.std(axis=0)

    def standard(values: Any) -> Plane:
        return ((values - centre) / spread).filled(0).clip(-FARTHEST, FARTHEST)

    scaled = standard(fitted)
    directions = np.linalg.eigh(scaled.T @ scaled)[1][:, [-1, -min(2, len(columns))]]
    names = ["First principal component", "Second principal component"]
    return lambda *given: standard(cells(*given)) @ directions, (names[0], names[1])
