"""What `--engine spark` says when something is missing. Java is not needed."""

import pytest

import baserate as br
from baserate.errors import InputError
from baserate.tables import write_table


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr("baserate.tables.io.read.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '\.\[spark\]'"):
        br.audit("cards.parquet", target="fraud", engine="spark")


def test_without_java(monkeypatch, tmp_path):
    pytest.importorskip("pyspark")
    write_table({"fraud": [1]}, tmp_path / "t.parquet")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(InputError, match="needs Java 17"):
        br.audit(tmp_path / "t.parquet", target="fraud", engine="spark", master="local[1]")


def test_a_master_or_a_url_needs_the_engine(tmp_path):
    with pytest.raises(InputError, match="Pass --engine spark"):
        br.audit("cards.parquet", target="fraud", master="local[1]")
    with pytest.raises(InputError, match="Only Spark reads"):
        br.audit(f"file:{tmp_path}", target="fraud")
    with pytest.raises(InputError, match="Only Spark writes"):
        write_table({"a": [1]}, f"file:{tmp_path}/a.parquet")
