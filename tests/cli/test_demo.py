import json
import shlex

import pytest
from typer.testing import CliRunner

from tests.cli.program import app


def run(*words):
    return CliRunner().invoke(app, list(words), catch_exceptions=False)


def test_the_demo_tells_the_whole_story_and_calls_it_simulated(tmp_path, monkeypatch):
    result = run("demo", "-o", str(tmp_path))
    assert result.exit_code == 0
    assert "names volume and incidence" in " ".join(result.stdout.split())
    for page in ("audit", "report", "monitor", "challenge"):
        assert "Simulated card transactions" in (tmp_path / f"{page}.html").read_text()
    assert json.loads((tmp_path / "report.json").read_text())["skill"]["shown"]
    commands = [shlex.split(line)[2:] for line in result.stdout.splitlines() if line[:2] == "$ "]
    assert [words[0] for words in commands] == ["audit", "fit", "score", "monitor", "challenge"]
    monkeypatch.chdir(tmp_path)
    flags = (tmp_path / "queue.csv").read_text().count("\n")
    assert json.loads(run(*commands[2], "--json").stdout)["rows"] == flags - 1


@pytest.mark.parametrize("name", ["model.baserate", "queue.csv"])
def test_the_demo_replaces_nobodys_files(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert run("demo", "-o", str(tmp_path)).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
