import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

import httpx
import polars as pl
import pytest
from starlette.testclient import TestClient
from typer.testing import CliRunner

import baserate as br
from baserate.options.serving import ServeOptions
from baserate.serving import app
from baserate.serving.deployment import ModelWatcher
from baserate.workflow.serve import TOKEN, app_of, checked
from tests.cli.program import app as program
from tests.serving.streams import stream

pytestmark = pytest.mark.filterwarnings("ignore::baserate.BaserateWarning")


def as_json(rows):
    return rows.drop("fraud").with_columns(pl.col("ts").dt.to_string("iso:strict")).to_dicts()


@pytest.fixture(scope="module")
def rows():
    return as_json(stream()[1])


@pytest.fixture
def path(capped, tmp_path):
    capped.save(tmp_path / "model.baserate")
    return tmp_path / "model.baserate"


def client_of(path, **options):
    return TestClient(app_of(ModelWatcher(path, ServeOptions(**options), br.load)))


def until(condition):
    for _ in range(4_000):
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.05)
    raise AssertionError("The server never got there.")


def test_a_row_or_a_list_gets_the_scorers_answers_and_is_counted(capped, path, rows):
    expected = [
        {name: getattr(one, name) for name in ("probability", "flag", "expected_saving", "reasons")}
        for one in capped.scorer().decide_all(rows[:200])
    ]
    flags = sum(one["flag"] for one in expected)
    with client_of(path) as client:
        assert client.post("/score", json=rows[:200]).json() == expected
        assert client.post("/score", json=rows[0]).json() == expected[0]
        assert client.post("/score", json=[]).json() == []
        assert client.get("/health").json()["status"] == "ok"
        metrics = client.get("/metrics").text
    assert "baserate_rows_total 201.0" in metrics
    assert f"baserate_flags_total {flags + expected[0]['flag']}.0" in metrics
    assert flags > 0


def test_bad_requests_are_refused_and_no_log_quotes_them(path, rows, caplog, capsys, monkeypatch):
    with client_of(path) as client:
        refusal = client.post("/score", json=[rows[0], rows[1] | {"amount": "secret"}])
        assert (refusal.status_code, refusal.json()["field"]) == (422, "amount")
        assert refusal.json()["error"].startswith("Row 2: 'amount' must be a number")
        bodies = {
            b"{secret": 400,
            b"\xff": 400,
            b"[" * 100_000: 400,
            b"{}": 422,
            b'"secret"': 422,
            b"[null]": 422,
            b"[" + b"{}," * app.MOST_ROWS + b"{}]": 413,
            b" " * (app.MOST_BYTES + 1): 413,
        }
        assert [client.post("/score", content=b).status_code for b in bodies] == [*bodies.values()]
        assert client.post("/score", content=iter([b" " * 2**16] * 17)).status_code == 413
        assert client.post("/score", json=rows[0], headers={"Origin": "null"}).status_code == 403
        assert "--state or --log" in client.post("/labels", json={"id": 1, "label": 1}).text
        monkeypatch.setattr(br.Scorer, "decide", lambda _, row: {}[row["amount"]])
        assert client.post("/score", json={"amount": "secret"}).status_code == 500
    assert "KeyError" in caplog.text
    assert "secret" not in caplog.text + "".join(capsys.readouterr())


def test_a_token_guards_all_but_health(path, rows):
    with client_of(path, token="open sesame") as client:
        for given, status in (("", 401), ("Bearer open", 401), ("Bearer open sesame", 200)):
            client.headers["Authorization"] = given
            assert client.post("/score", json=rows[0]).status_code == status
            assert {client.get(p).status_code for p in ("/metrics", "/openapi.json")} == {status}
            assert client.get("/health").status_code == 200


def test_any_address_but_loopback_needs_a_token(monkeypatch):
    """This checks the options alone, and binds nothing."""
    monkeypatch.delenv(TOKEN, raising=False)
    assert checked(ServeOptions()).host == "127.0.0.1"
    for host in ("0.0.0.0", "::", "scoring.invalid"):
        with pytest.raises(br.InputError, match="needs a token"):
            checked(ServeOptions(host=host))
    monkeypatch.setenv(TOKEN, "open sesame")
    assert checked(ServeOptions(host="0.0.0.0")).token == "open sesame"


def test_the_command_stops_at_a_file_that_is_no_model(path):
    path.write_text("a,b")
    result = CliRunner().invoke(program, ["serve", str(path)])
    assert (result.exit_code, "not a baserate model" in result.output) == (2, True)


def test_the_openapi_document_has_the_models_fields(capped, path, tmp_path):
    with client_of(path, state=tmp_path / "state.db") as client:
        document = client.get("/openapi.json").json()
    row = document["components"]["schemas"]["Row"]
    assert set(row["required"]) == {*capped.columns, "id", "ts"}
    assert row["properties"]["amount"]["type"] == ["number", "null"]
    assert set(document["paths"]) == {"/score", "/labels", "/health", "/metrics"}


def test_monitor_reads_the_logs(path, rows, tmp_path):
    new, log = stream()[1], tmp_path / "decisions.csv"
    events = new.filter(fraud=1).select("id", label=True, known_at=pl.col("ts").cast(str))
    rows = [rows[0] | {"category": '=1+1,"x"\n'}, *rows[1:]]
    with client_of(path, log=log, state=tmp_path / "state.db", reasons=0) as client:
        parts = rows[:900], rows[800:1_700], rows[1_700:]
        answers = [client.post("/score", json=part).json() for part in parts]
        assert all(one["found"] for one in client.post("/labels", json=events.to_dicts()).json())
        assert client.post("/labels", json={"id": 1, "label": "maybe"}).json()["field"] == "label"
    logged = pl.read_csv(log)
    assert logged["flag"].to_list() == [
        a["flag"] for a in answers[0] + answers[1][100:] + answers[2]
    ]
    assert logged["category"][0] == '\'=1+1,"x"'
    roles = {"target": "fraud", "time": "ts", "id": "id", "since": new["ts"][0] + timedelta(10)}
    labels = tmp_path / "decisions_labels.csv"
    periods = br.monitor(log, labels=labels, score="probability", flag="flag", **roles).periods
    assert (periods["rows"].sum(), periods["positives"].sum()) == (len(new), len(events))


def test_a_new_model_is_taken_up_and_a_bad_one_is_refused(capped, path, rows, monkeypatch):
    monkeypatch.setattr(app, "RELOAD_SECONDS", 0.01)
    newer, seen = br.Model.from_state(capped.state() | {"label_frequency": 0.5}), []

    def is_stale():
        seen.append(client.post("/score", json=rows[0]).json()["probability"])
        return client.get("/health").json()["new_model_refused"]

    with client_of(path) as client:
        path.write_bytes(path.read_bytes()[:500])
        until(is_stale)
        newer.save(path)
        until(lambda: not is_stale())
        is_stale()
    assert list(dict.fromkeys(seen)) == [seen[0], 2 * seen[0]]


@contextmanager
def serving(*arguments):
    """Start the command on a free port of loopback, and end it with kill -9."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "baserate", "serve", "--port", port, *arguments]
    with subprocess.Popen(list(map(str, command)), start_new_session=True) as server:
        try:
            url, fresh = f"http://127.0.0.1:{port}", {"Connection": "close"}
            with httpx.Client(base_url=url, headers=fresh, trust_env=False, timeout=120) as client:
                until(lambda: server.poll() is not None or client.get("/health").is_success)
                yield client
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.mark.skipif(sys.platform == "win32", reason="It kills a process group.")
def test_workers_share_one_cap_and_their_answers_survive_a_kill(capped, path, rows, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(path.parent))
    risky = next(row for row in rows if capped.probabilities(pl.DataFrame([row]))[0] > 0.3)
    sent, state, log = (
        [risky | {"id": n} for n in range(40)],
        path.with_name("s.db"),
        path.with_name("log.csv"),
    )
    with serving(path, "--state", state, "--log", log, "--workers", 2) as client:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda row: client.post("/score", json=row).json(), sent))
        assert "baserate_rows_total 40.0" in client.get("/metrics").text
    assert sum(answer["flag"] for answer in answers) == 3
    assert sorted(pl.read_csv(log)["id"]) == list(range(40))
    with client_of(path, state=state) as client:
        assert client.post("/score", json=[row | {"amount": 1} for row in sent]).json() == answers
        assert not client.post("/score", json=risky | {"id": 40}).json()["flag"]
