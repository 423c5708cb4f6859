import shutil
from pathlib import Path

import polars as pl
import pytest

import baserate as br

STORED = Path(__file__).parent / "format_1"


def test_a_state_of_format_1_goes_on_where_it_stopped(tmp_path):
    """Users keep such files. If this fails, add a migration: never make the files again."""
    expected = pl.read_csv(STORED / "decisions.csv")
    state = shutil.copy(STORED / "state.sqlite", tmp_path)
    with br.load(STORED / "model.baserate").scorer(state=state) as scorer:
        decisions = scorer.decide_all(expected.to_dicts())
    assert [one.probability for one in decisions] == pytest.approx(expected["probability"], 1e-4)
    assert [(one.flag, one.repeated) for one in decisions] == expected["flag", "repeated"].rows()
