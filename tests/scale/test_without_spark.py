"""What `--engine spark` says when something is missing. Neither Spark nor Java is needed."""

import pytest

import baserate as br
from baserate.errors import InputError
from baserate.tables import write_table
from baserate.tables.engines.spark import session


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(session, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '\.\[spark\]'"):
        br.audit("cards.parquet", target="fraud", engine="spark")


def test_without_java(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(InputError, match="needs Java 17"):
        session.start_session("local[1]")


def test_a_master_or_a_url_needs_the_engine(tmp_path):
    with pytest.raises(InputError, match="Pass --engine spark"):
        br.audit("cards.parquet", target="fraud", master="local[1]")
    with pytest.raises(InputError, match="Only Spark reads"):
        br.audit(f"file:{tmp_path}", target="fraud")
    with pytest.raises(InputError, match="Only Spark writes"):
        write_table({"a": [1]}, f"file:{tmp_path}/a.parquet")
