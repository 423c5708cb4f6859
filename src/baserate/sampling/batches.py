"""Batches of row positions with equally many rows of each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.sampling import checks
from baserate.sampling.classes import Classes
from baserate.sampling.containers import wrap
from baserate.sampling.glossary import GLOSSARY
from baserate.sampling.plan import RowIndices

MOST_DRAWS = 3 * 10**8


@documented(GLOSSARY)
class BalancedBatches:
    """Draw lists of row positions with equally many rows of each class.

    Use it in a training loop, or as a PyTorch `batch_sampler`. Each pass is an epoch with a new
    shuffle. No row is drawn again until all of its class have been.

    Parameters:
        batch_size: The rows in a batch.
        batches: The batches in a pass. By default, enough to show the whole of the largest class.
        random_state: A seed for the shuffles.

    Attributes:
        batch_size: The rows in a batch.
        batches: The batches in a pass.

    Examples:
        >>> y = np.array([0] * 6 + [1] * 2)
        >>> [int(y[batch].sum()) for batch in BalancedBatches(y, batch_size=4, random_state=0)]
        [2, 2, 2]
    """

    def __init__(
        self, y: Any, batch_size: int = 32, *, batches: int | None = None, random_state: Any = None
    ) -> None:
        self._classes = Classes.of(wrap(y))
        counts = self._classes.counts
        self.batch_size = check_whole(batch_size, "batch_size")
        enough = -(-int(counts.max()) * len(counts) // self.batch_size)
        self.batches = enough if batches is None else check_whole(batches, "batches")
        if (drawn := self.batches * self.batch_size) > MOST_DRAWS:
            raise InputError(
                f"A pass would draw {drawn:,} rows, and the limit is {MOST_DRAWS:,}. Ask for "
                "fewer batches, and make more passes."
            )
        self._seed, self._epoch = int(checks.generator(random_state).integers(2**63)), 0

    def __len__(self) -> int:
        return self.batches

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle of the next pass, to resume training or to keep processes in step.

        Parameters:
            epoch: The number of the pass, from 0.
        """
        self._epoch = check_whole(epoch, "epoch", 0)

    def __iter__(self) -> Iterator[list[int]]:
        rng = np.random.default_rng([self._seed, self._epoch])
        self._epoch += 1
        turns = -(-self.batches * self.batch_size // len(self._classes.labels))
        codes = rng.permutation(len(self._classes.labels))
        dealt = np.column_stack([_cycle(self._classes.rows(code), turns, rng) for code in codes])
        batches = dealt.ravel()[: self.batches * self.batch_size].reshape(self.batches, -1)
        return (batch.tolist() for batch in rng.permuted(batches, axis=1))


def _cycle(rows: RowIndices, size: int, rng: np.random.Generator) -> RowIndices:
    laps = np.tile(rows, (-(-size // len(rows)), 1))
    return rng.permuted(laps, axis=1).ravel()[:size]
