"""Balanced batches for a training loop. No framework is imported."""

from collections.abc import Iterator
from typing import Any

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.sampling import RandomUnderSampler, checks
from baserate.sampling.containers import wrap
from baserate.sampling.glossary import GLOSSARY

__all__ = ["balanced_batch_generator"]


@documented(GLOSSARY)
def balanced_batch_generator(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    sampler: Any = None,
    batch_size: int = 32,
    keep_sparse: bool = False,
    random_state: Any = None,
) -> tuple[Iterator[tuple[Any, ...]], int]:
    """Resample once, and deal the rows out in shuffled batches without end.

    Parameters:
        sampler: A sampler that gives `sample_indices_`. By default, `RandomUnderSampler`.
        batch_size: The rows in a batch. The last of a pass may have fewer.
        keep_sparse: Whether batches of a sparse `X` stay sparse.
        random_state: A seed for the shuffles, and for a sampler that has none.

    Returns:
        A generator of `(X, y)` or `(X, y, sample_weight)`, and the full batches in a pass.

    Examples:
        >>> X, y = [[1], [2], [3], [4], [5], [6]], [0, 0, 0, 0, 1, 1]
        >>> batches, steps = balanced_batch_generator(X, y, batch_size=4, random_state=0)
        >>> sorted(next(batches)[1]), steps
        ([0, 0, 1, 1], 1)
    """
    size, rng = check_whole(batch_size, "batch_size"), checks.generator(random_state)
    sampler = RandomUnderSampler() if sampler is None else checks.copy_of(sampler)
    if getattr(sampler, "random_state", 0) is None:
        sampler.set_params(random_state=int(rng.integers(2**31)))
    parts = [wrap(part) for part in sampler.fit_resample(X, y)]
    if not hasattr(sampler, "sample_indices_"):
        raise InputError(f"{sampler!r} gives no sample_indices_. Use a sampler that does.")
    if sample_weight is not None:
        parts.append(wrap(wrap(sample_weight).take(sampler.sample_indices_)))

    def batches() -> Iterator[tuple[Any, ...]]:
        while True:
            order = rng.permutation(len(parts[0]))
            for start in range(0, len(order), size):
                rows, *others = (part.take(order[start : start + size]) for part in parts)
                dense = hasattr(rows, "toarray") and not keep_sparse
                yield rows.toarray() if dense else rows, *others

    return batches(), len(parts[0]) // size
