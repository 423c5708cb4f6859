"""The way out that an error message names must work."""

import ast
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import baserate as br
from baserate.errors import InputError
from baserate.options.base import flag
from tests.tables.helpers import cases_of

SOURCE = Path(br.__file__).parent
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]")
ROWS = "a,1,0\nb,2,0\nc,4,1\nd,8,0\n"
PLAIN = "k,x,y\n" + ROWS
pytestmark = pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")

# A file, the options that it fails with, and each way out. None takes the message's own value.
READING = [
    (PLAIN + "Total,15,\n", {}, [{"skip_footer": None}, {"skip_footer": 0}]),
    (PLAIN + "The end\n", {}, [{"skip_footer": 1}]),
    ("1,1.5,0\n2,2.5,1\n", {"target": "2"}, [{"no_header": True}]),
    (PLAIN.replace(",", "~"), {}, [{"separator": "~"}]),
    ((PLAIN + "あ,1,0\n、,1,0\n").encode("shift-jis"), {}, [{"encoding": "shift-jis"}]),
    (PLAIN + "e,lots,0\n", {"amount": "x"}, [{"missing": "lots"}, {"missing": "x=lots"}]),
    (PLAIN + "e,lots,0\n", {"needed": ["x"]}, [{"text": "x"}]),
    ("x;y\n1.234;0\n5;1\n", {"amount": "x"}, [{"decimal": None}, {"decimal": "comma"}]),
    ("t,y\n03/04/2025,0\n", {"time": "t"}, [{"date_order": None}, {"date_order": "mdy"}]),
    ("t,y\n24/07/18,0\n24/07/19,0\n24/07/20,1\n", {"time": "t"}, [{"date_order": "ymd"}]),
    ("t,y\n2025-01-01 10:00Z,0\n2025-01-01 11:00,1\n", {"time": "t"}, [{"time_zone": "UTC"}]),
    ("k,y\na,1\nb,1\nc,2\n", {}, [{"positive": None}]),
    ("k,y\na,ok\nb,bad\nc,bad.\n", {"positive": "bad"}, [{"positive": None}]),
    ("k,y\na,ok\nb,bad\nc,worse\n", {}, [{"positive": "worse"}, {"missing": "worse"}]),
    (PLAIN, {"positive": "fraud"}, [{"positive": "1"}]),
    (PLAIN + "e,1,pending\n", {}, [{"missing": "pending"}]),
    ("r,y\nyes,1\nmaybe,0\n", {"reviewed": "r"}, [{"missing": "maybe"}]),
]


def followed(way, message):
    for name, value in way.items():
        assert flag(name) in message
        if value is None:
            value = shlex.split(re.findall(rf"{flag(name)} ('[^']*'|\w+)", message)[0])[0]
        yield name, value


def opened(path, needed=(), **options):
    cases_of(path, **{"target": "y"} | options).table.require(needed)


@pytest.mark.parametrize(
    ("content", "options", "ways"), READING, ids=lambda value: str(value)[-25:]
)
def test_advice_on_reading(content, options, ways, tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as error:
        opened(path, **options)
    for way in ways:
        opened(path, **options | dict(followed(way, str(error.value))))


def test_advice_on_sheets(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        for name in ("May", "June"):
            book.add_worksheet(name).write_column(0, 0, ["y", 0, 1])
    with pytest.raises(InputError, match=r"'June'.*--sheet"):
        opened(path)
    opened(path, sheet="June")


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    x, days = random.normal(size=400), np.sort(random.integers(200, size=400))
    y = random.random(400) < 1 / (1 + np.exp(2 - x))
    return pl.DataFrame(
        {
            "x": x,
            "t": np.datetime64("2025-01-01") + days,
            "y": y,
            "card": random.integers(99, size=400),
            "n": range(400),
        }
    )


FIT = {"target": "y", "learner": "logistic", "jobs": 1}
AUDIT, SCORED = {"target": "y", "time": "t"}, {"target": "y", "score": "x"}
# Here None drops an option.
COMMANDS = [
    ("audit", {}, [{"target": "y"}]),
    ("audit", {"target": "y", "maturity": "30d"}, [{"time": "t"}]),
    ("audit", {"target": "y", "as_of": "2025-06-01"}, [{"time": "t"}, {"known_at": "t"}]),
    ("audit", AUDIT | {"maturity": "reg-e"}, [{"statement_lag": 31}, {"statement_date": "t"}]),
    (
        "evaluate",
        SCORED | AUDIT | {"maturity": "300d"},
        [{"maturity": "9d"}, {"as_of": "2026-12-01"}],
    ),
    ("evaluate", {"target": "y"}, [{"score": "x"}]),
    ("evaluate", SCORED | {"capacity": "2/day"}, [{"time": "t"}, {"capacity": 500}]),
    ("evaluate", SCORED | {"label_delay": "7d"}, [{"time": "t"}]),
    ("evaluate", SCORED | {"label_frequency": 0.5, "prevalence": 0.1}, [{"prevalence": None}]),
    ("monitor", AUDIT, [{"since": "2025-05-01"}]),
    ("monitor", AUDIT | {"since": "2026-01-01"}, [{"since": "2025-05-01"}]),
    ("monitor", AUDIT | {"since": "2025-05-01", "cutoff": 1}, [{"score": "x"}]),
    ("resample", {"target": "y"}, [{"method": "random-under"}]),
    ("fit", FIT | {"ignore": ["x", "t", "card"]}, [{"keep": "n"}]),
    ("fit", FIT | {"history": "card"}, [{"time": "t"}]),
]


@pytest.mark.parametrize(
    ("command", "options", "ways"), COMMANDS, ids=lambda value: str(value)[-25:]
)
def test_advice_of_the_commands(command, options, ways, table):
    with pytest.raises(InputError) as error:
        getattr(br, command)(table, **options).report  # noqa: B018
    for way in ways:
        assert all(flag(name) in str(error.value) for name in way)
        assert getattr(br, command)(table, **options | way).report.to_dict()


def test_advice_on_a_changed_column(table):
    model, changed = br.fit(table["x", "y"], **FIT), table.with_columns(x=0.0)
    with pytest.raises(InputError) as error:
        model.apply(changed)
    way = dict(followed({"accept_change": None}, str(error.value)))
    assert len(model.apply(changed, **way)) == len(table)


def options_in_errors(folder):
    return {
        option
        for path in folder.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Raise)
        for option in OPTION.findall(ast.unparse(node))
    }


def test_every_option_that_an_error_names_exists():
    import typer.main

    from tests.cli.program import app

    def options_of(command):
        yield from (name for parameter in command.params for name in parameter.opts)
        for each in getattr(command, "commands", {}).values():
            yield from options_of(each)

    assert options_in_errors(SOURCE) <= set(options_of(typer.main.get_command(app)))


def test_every_option_that_the_reader_advises_is_tried():
    tried = {flag(name) for _, _, ways in READING for way in ways for name in way} | {"--sheet"}
    # These are named as the cause, or need a cluster.
    assert options_in_errors(SOURCE / "tables") - tried == {
        "--engine",
        "--master",
        "--entity",
        "--exposure",
    }


def test_a_sampler_that_lacks_events_names_a_way_out_that_fit_takes():
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(size=600)})
    table = table.with_columns(y=pl.int_range(600) % 100 == 7)
    with pytest.raises(InputError, match=r"SMOTE needs 6 rows.* pass --remedy weights\.$"):
        br.fit(table, "y", learner="logistic", remedy="smote")
    assert br.fit(table, "y", learner="logistic", remedy="weights").features == ["x"]
