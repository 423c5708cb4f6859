import json
from pathlib import Path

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
