"""Faults in real processes, on sets that each test makes for itself."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from baserate.errors import InputError
from tests.challenge.sets import VERIFIED, answers, new_set, some_cases

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

PRELUDE = """
import sys
from baserate.challenge.store import Store
from tests.challenge.sets import *
kept = ChallengeSet(sys.argv[1])
"""


def start(script, *arguments):
    command = [sys.executable, "-c", PRELUDE + script, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes)


def records(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return list(database.iterdump())


def test_two_writers_at_once_lose_nothing(tmp_path):
    script = """
print(flush=True), input()
for step in range(4):
    kept.add(some_cases(10, first=int(sys.argv[2]) + 10 * step), id="id", **VERIFIED)
    kept.run(answers(int(sys.argv[2]) + step, step), name=sys.argv[2])
"""
    path = tmp_path / "set.sqlite"
    with start(script, path, 0) as first, start(script, path, 40) as second:
        for writer in (first, second):
            writer.stdout.readline()
        for writer in (first, second):
            print(file=writer.stdin, flush=True)
    assert (first.returncode, second.returncode) == (0, 0)
    now = new_set(tmp_path, some_cases(80)).status().standing
    assert (now.version, now.positives, now.negatives) == (8, 40, 40)
    assert sorted(now.runs["model"]) == ["0"] * 4 + ["40"] * 4


@pytest.mark.parametrize(
    "write", ["kept.add(some_cases(3_000, first=200), **VERIFIED)", "kept.run(answers(9, 9))"]
)
def test_a_kill_in_the_middle_of_a_write_loses_nothing(tmp_path, write):
    script = """
append = Store._append
def stall(store, table, rows):
    store.database.execute("PRAGMA cache_size = 1")  # Half-written pages must reach the file.
    append(store, table, rows)
    if table in ("cases", "answers"):
        print(flush=True), input()
Store._append = stall
"""
    made = new_set(tmp_path)
    made.run(answers(50, 5))
    before, whole = records(made.path), made.path.read_bytes()
    with start(script + write, made.path) as writer:
        writer.stdout.readline()
        writer.kill()
    assert writer.returncode == -signal.SIGKILL and made.path.read_bytes() != whole
    assert made.status().standing.looks_left == 19
    assert records(made.path) == before
    assert made.run(answers(9, 9)).looks_left == 18


def test_a_file_that_cannot_grow_loses_nothing(tmp_path):
    script = """
import os, resource
from baserate.errors import InputError
for room in (0, 4_096, os.path.getsize(sys.argv[1])):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    more = some_cases(900, first=2_000)
    for write in (lambda: kept.add(more, **VERIFIED), lambda: kept.run(answers(9, 9))):
        try:
            write()
        except InputError as error:
            print(error)
"""
    made = new_set(tmp_path, some_cases(1_000))
    before = records(made.path)
    with start(script, made.path) as writer:
        assert writer.stdout.read().count("It is unchanged.") == 6
    assert records(made.path) == before


def test_a_full_disk_shows_no_result_that_it_could_not_log(tmp_path, monkeypatch):
    made, connect = new_set(tmp_path, some_cases(1_000)), sqlite3.connect
    before = records(made.path)

    def on_full_disk(*arguments, **keywords):
        database = connect(*arguments, **keywords)
        database.execute("PRAGMA max_page_count = 1")  # SQLite raises it to the present size.
        return database

    with monkeypatch.context() as patched:
        patched.setattr(sqlite3, "connect", on_full_disk)
        with pytest.raises(InputError, match="disk is full"):
            made.run(answers(9, 9))
        with pytest.raises(InputError, match="disk is full"):
            made.add(some_cases(500, first=1_000), **VERIFIED)
    assert records(made.path) == before
