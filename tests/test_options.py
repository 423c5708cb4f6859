import inspect
from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

import baserate as br
from baserate.options.commands import FitOptions
from baserate.options.config import choose

SHELL_OPTIONS = sorted(one.name for one in fields(FitOptions) if one.metadata["shell"])
VALUES = [
    '"x"',
    '""',
    '"5"',
    '"90%"',
    "0.5",
    "-3",
    "1e400",
    "nan",
    "true",
    "2025-01-31",
]
VALUES += ['["a", 2]', "[[1]]", "{a = 1}"]


def test_options_given_directly_win_over_the_config(tmp_path):
    config = tmp_path / "job.toml"
    config.write_text('\ufefftarget = "fraud"\nseed = 3\nby = ["a"]\nscore = "for evaluate"\n')
    options = choose(FitOptions, {"config": config, "seed": "0"})
    assert (options.target, options.seed, options.by) == ("fraud", 0, ("a",))


@pytest.mark.parametrize(
    ("text", "message"),
    [('traget = "y"', "Did you mean 'target'"), ("target = y", "line 1"), ("seed = 1.5", "--seed")],
)
def test_a_faulty_config_names_its_fault(text, message, tmp_path):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(br.InputError, match=message):
        choose(FitOptions, {"config": tmp_path / "job.toml"})


@given(st.dictionaries(st.sampled_from(SHELL_OPTIONS), st.sampled_from(VALUES), max_size=4))
def test_any_config_is_refused_clearly_or_survives_a_round_trip(tmp_path_factory, settings):
    config = tmp_path_factory.getbasetemp() / "any.toml"
    config.write_text("\n".join(f"{name} = {value}" for name, value in settings.items()))
    try:
        options = choose(FitOptions, {"config": config})
    except br.InputError as error:
        assert any(name.replace("_", "-") in str(error) for name in settings)
    else:
        assert FitOptions(**options.given()).given().keys() == options.given().keys()


def test_help_in_python_lists_the_options():
    parameters = list(inspect.signature(br.fit).parameters)
    assert parameters[:2] == ["table", "target"]
    assert {"miss_cost", "costs", "as_of"} <= set(parameters)


@pytest.mark.parametrize("written", ["$20", "1,200", "5,50 €"])
def test_a_cost_written_as_money_asks_for_a_plain_number(written):
    with pytest.raises(br.InputError, match=r"--miss-cost must be a column, or a plain number"):
        choose(FitOptions, {"miss_cost": written})


def test_only_options_that_differ_from_their_defaults_count_as_given():
    assert FitOptions(target="y", positive=0, seed="0").given() == {"target": "y", "positive": 0}
