import numpy as np
import pytest


@pytest.fixture
def blobs():
    """100 rows of class 0 and 20 of class 1, overlapping and shuffled."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1], [100, 20]))
    return rng.normal(size=(120, 2)) + 1.5 * y[:, None], y
