"""The examples in the manual run, in order, in one folder for each page."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from baserate.datasets import card_transactions
from tests.cli.program import app

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|sh|toml title=\"\S+\")\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GATES = ("--check", "challenge run")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def runnable(page):
    """Each example, without the shell lines that are not ours or that take long."""
    for kind, text in EXAMPLE.findall(page.read_text()):
        if kind != "sh":
            yield kind, text
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("baserate ") and not line.startswith("baserate demo"):
                yield kind, line


@pytest.fixture(scope="module")
def tables():
    """`today.csv` follows on from `txns.csv`, and `next.csv` is another draw."""
    past = card_transactions(10_000, seed=0).table
    day = pl.col("ts").dt.date()
    today = past.filter(day == day.max()).with_columns(
        pl.col("id") + len(past), pl.col("ts").dt.offset_by("1d")
    )
    return {
        "txns.csv": past,
        "today.csv": today,
        "next.csv": card_transactions(3_000, seed=1).table,
    }


@pytest.mark.parametrize("page", [page for page in PAGES if any(runnable(page))], ids=name_of)
def test_examples_run(page, tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in tables.items():
        table.write_csv(name)
    names = {"__name__": "__main__"}
    for kind, text in runnable(page):
        if kind == "python":
            exec(compile(text, name_of(page), "exec"), names)
        elif kind == "sh":
            result = CliRunner().invoke(app, shlex.split(text, True)[1:], catch_exceptions=False)
            assert result.exit_code <= any(gate in text for gate in GATES), result.output
        else:
            Path(kind.split('"')[1]).write_text(text)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
