"""`blend` for whole rows of floats, in one pass over the memory. This is most of SMOTE's time."""

from typing import Any

import numpy as np

from baserate.neighbors.compiled import kernel


@kernel
def fill_between(new: Any, cells: Any, seeds: Any, partners: Any, steps: Any) -> None:
    for i in range(len(new)):
        seed, partner, step = seeds[i], partners[i], steps[i]
        for column in range(new.shape[1]):
            start, end = cells[seed, column], cells[partner, column]
            between = start + step * (end - start)
            new[i, column] = between if np.isfinite(between) else end if step > 0.5 else start
