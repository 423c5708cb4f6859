"""The commands, Spark Connect, and the loss of an executor."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import baserate as br
from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import collect, open_table, role
from baserate.workflow.scoring.queue import decide
from tests.scale.agreement import ROLES, cards, model
from tests.spark.frames import gathered, spread


@pytest.fixture
def folder(tmp_path):
    """Spark would read the larger file first."""
    for month, rows in {"01": slice(500), "02": slice(0), "03": slice(500, None)}.items():
        (part := tmp_path / "cards" / f"month={month}").mkdir(parents=True)
        cards()[rows].write_parquet(part / "part.parquet")
    return tmp_path / "cards"


def run(*words):
    command = [sys.executable, "-m", "baserate", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_commands_through_spark_connect(spark, connect_port, folder, tmp_path):
    remote = "--engine", "spark", "--master", f"sc://127.0.0.1:{connect_port}", "--json"
    model().save(saved := tmp_path / "model.baserate")
    run("score", saved, folder, "-o", tmp_path / "there.parquet", *remote)
    scored = pl.read_parquet(tmp_path / "there.parquet").drop("month")
    assert_frame_equal(scored, model().apply(cards()), rel_tol=1e-9)
    there = json.loads(
        run("evaluate", folder, "--target", "fraud", "--score", "rule_score", *remote)
    )
    here = br.evaluate(cards(), target="fraud", score="rule_score").report.to_dict()
    assert (there["metrics"], there["states"]) == (here["metrics"], here["states"])


def test_a_csv_file_is_typed_as_on_one_machine(spark, tmp_path):
    cards().head(900).write_csv(path := tmp_path / "cards.csv", separator=";")
    there, here = (open_table(path, Reading(engine=name)) for name in ("spark", "polars"))
    assert_frame_equal(collect(there.rows).sort(role.ROW), collect(here.rows))


def test_executors_write_to_a_url_and_never_overwrite(spark, folder, tmp_path):
    options = {key: ROLES[key] for key in ("target", "id")}
    result = br.resample(f"file:{folder}", **options, method="random-under", engine="spark")
    result.write(url := f"file:{tmp_path}/out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet" / "*.parquet")
    assert written["fraud"].sum() == (written["fraud"] == 0).sum() == cards()["fraud"].sum()
    assert (tmp_path / "out.parquet" / "_SUCCESS").exists()
    with pytest.raises(InputError, match="already exists"):
        result.write(url)


def executors_below(root):
    """The executor processes that descend from `root`, the driver that this test started."""
    found, waiting = [], [root]
    while waiting:
        process = Path("/proc", str(waiting.pop()))
        if b"CoarseGrainedExecutorBackend" in (process / "cmdline").read_bytes():
            found.append(int(process.name))
        else:
            waiting += [
                child
                for task in process.glob("task/*/children")
                for child in task.read_text().split()
            ]
    return found


def held_at(gate, probabilities, rows):
    """Say that a task has begun to score, and wait to be let go."""
    (gate / str(os.getpid())).touch()
    wait_for(lambda: (gate / "open").exists())
    return probabilities(rows)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the executors in /proc")
def test_killing_an_executor_while_it_scores_changes_nothing(spark, tmp_path, monkeypatch):
    def held(inputs, height, assessor, *others):
        waiting = partial(held_at, tmp_path, assessor.probabilities)
        return decide(inputs, height, replace(assessor, probabilities=waiting), *others)

    monkeypatch.setattr("baserate.workflow.score.decide", held)
    executors = executors_below(spark.sparkContext._gateway.proc.pid)
    assert len(executors) == 2
    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(lambda: gathered(model().apply(spread(spark, cards()))))
        wait_for(lambda: len(list(tmp_path.iterdir())) >= 2 or scoring.done())
        os.kill(executors[0], signal.SIGKILL)
        (tmp_path / "open").touch()
        assert_frame_equal(scoring.result(), model().apply(cards()), rel_tol=1e-9)
    assert executors[0] not in executors_below(spark.sparkContext._gateway.proc.pid)


@pytest.mark.parametrize("scheme", ["", "file:"])
def test_a_folder_gives_what_polars_gives_or_is_refused(spark, tmp_path, scheme):
    def on_spark():
        return open_table(f"{scheme}{tmp_path}", Reading(engine="spark"))

    for branch, name in {"007": "000000_0", "010": "part.parquet"}.items():
        frame = pl.DataFrame({"a": [1, 2], "b": [0.5, None]})
        frame.write_parquet(tmp_path / f"branch={branch}" / name, mkdir=True)
    assert_frame_equal(collect(on_spark().rows).sort(role.ROW), collect(open_table(tmp_path).rows))
    frame.drop("b").write_parquet(tmp_path / "branch=010" / "short.parquet")
    with pytest.raises(InputError, match="differ in the columns 'b'"):
        on_spark()
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / "0.json").write_text("{}")
    with pytest.raises(InputError, match="Delta Lake"):
        on_spark()


def test_a_zone_is_kept(spark, tmp_path):
    times = pl.Series([0, 10**12]).cast(pl.Datetime("us", "Asia/Tokyo"))
    pl.DataFrame({"t": times}).write_parquet(path := tmp_path / "t.parquet")
    there, here = (open_table(path, Reading(engine=name)) for name in ("spark", "polars"))
    assert_frame_equal(collect(there.rows).sort(role.ROW), collect(here.rows))


def test_text_files_give_what_polars_gives_or_are_refused(spark, tmp_path):
    text, path = "shop,kind,amount\n'-ve,'-1',1.5\n,,\nb,x,4\nZürich,y,10\n", tmp_path / "a[1].csv"
    path.write_text(text, "utf-8-sig")
    there, here = (open_table(path, Reading(engine=name)) for name in ("spark", "polars"))
    assert_frame_equal(collect(there.rows).sort(role.ROW), collect(here.rows))
    for content, message in [
        (text.encode("cp1252"), "not UTF-8"),
        (f"{text}Total,x,15.5\n".encode(), "looks like totals"),
        (text.replace("shop", "town").encode(), "same header"),
    ]:
        (tmp_path / "b.csv").write_bytes(content)
        with pytest.raises(InputError, match=message):
            open_table(tmp_path, Reading(engine="spark"))
