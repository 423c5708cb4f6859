import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from baserate.errors import InputError
from baserate.tables import binary_labels


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize(
    ("no", "yes"),
    [(0, 1), (0.0, 1.0), (False, True), (-1, 1), (2, 7), ("No", "Yes"), ("legit", "fraud")],
)
def test_the_event(container, no, yes):
    is_event, positive = binary_labels(container([no, yes, no]))
    assert (is_event.tolist(), positive) == ([False, True, False], yes)
    assert type(positive) is type(yes)


def test_one_is_the_event_even_when_common_unless_another_is_named():
    assert binary_labels([1, 1, 0])[0].tolist() == [True, True, False]
    assert binary_labels([1, 1, 0], positive="0")[0].tolist() == [False, False, True]
    assert binary_labels([True, False], positive=False)[0].tolist() == [False, True]
    assert binary_labels([0, 1, 2], positive=2)[0].tolist() == [False, False, True]


def test_a_tie_does_not_depend_on_order():
    assert binary_labels(["a", "b"])[1] == binary_labels(["b", "a"])[1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, np.nan], "position 2 is blank"),
        (["a", None, "b"], "position 1 is blank"),
        (pd.array([True, None]), "position 1 is blank"),
        (np.r_[np.zeros(100_000), 1, 2], "two classes"),
        (np.linspace(0, 1, 50), "two classes"),
        ([1] * 9 + [-1], "either may be the event.*positive=-1"),
        (np.zeros((2, 2)), "one column"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(InputError, match=message):
        binary_labels(labels)


def test_labels_load_without_polars():
    code = (
        "from baserate.tables import binary_labels; import sys; sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
