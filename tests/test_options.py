import inspect
from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

import baserate as br
from baserate.options.commands import FitOptions
from baserate.options.config import choose, forwards, takes
from baserate.options.data import Columns, Run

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


def test_help_in_python_describes_each_option_in_python_terms():
    described = " ".join(br.fit.__doc__.split())
    assert "miss_cost: Cost of an event that is not flagged." in described
    assert "ignore: A column to leave out. One, or a list." in described
    assert "joined by `id`" in described


def test_a_method_takes_options_after_its_own_parameters():
    class Desk:
        @takes(Columns)
        def open(self, table, options):
            """Open a table."""
            return self, table, options

    desk, expected = Desk(), Columns("y", time="ts")
    assert desk.open("a.csv", "y", time="ts") == (desk, "a.csv", expected)
    assert desk.open(table="a.csv", target="y", time="ts") == (desk, "a.csv", expected)
    assert list(inspect.signature(desk.open).parameters)[:2] == ["table", "target"]
    with pytest.raises(br.InputError, match="Did you mean 'time'"):
        desk.open("a.csv", tme="ts")


def test_forwarded_options_show_once_after_the_functions_own_parameters():
    @forwards(Columns, Run)
    def propose(table, seed=50, **options):
        """Propose rows.

        Parameters:
            seed: Our own.
        """

    parameters = inspect.signature(propose).parameters
    assert list(parameters)[:3] == ["table", "seed", "target"]
    assert parameters["seed"].default == 50
    assert "seed: Our own." in propose.__doc__
    assert "jobs: Cores to use." in propose.__doc__
