import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

REFERENCE = Path(__file__).parent / "reference"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """Expected values from independent tools, mostly R."""
    return json.loads((REFERENCE / "values.json").read_text())


@pytest.fixture(scope="session")
def reference_table():
    """Read one of the inputs behind the expected values."""
    import polars as pl

    return lambda name: pl.read_csv(REFERENCE / name, infer_schema_length=None)


@pytest.fixture
def blobs():
    """100 rows of class 0 and 20 of class 1, overlapping and shuffled."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1], [100, 20]))
    return rng.normal(size=(120, 2)) + 1.5 * y[:, None], y
