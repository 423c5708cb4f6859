import json
import pickle
import zipfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import baserate as br
from baserate.workflow import model_file

RELEASED = Path(__file__).parent / "format_1"
FORMAT_2 = Path(__file__).parent / "format_2"


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.baserate"
    model.save(path)
    return path


def edited(saved, change):
    path = saved.with_name("edited.baserate")
    with zipfile.ZipFile(saved) as original, zipfile.ZipFile(path, "w") as copy:
        document = json.loads(original.read("model.json"))
        change(document)
        for name in original.namelist():
            copy.writestr(
                name, json.dumps(document) if name == "model.json" else original.read(name)
            )
    return path


def test_a_loaded_model_decides_as_the_fitted_one(model, saved, fresh):
    loaded = br.load(saved)
    assert loaded.apply(fresh).equals(model.apply(fresh))
    assert loaded.report.to_dict()["metrics"] == model.report.to_dict()["metrics"]
    assert model.rule.describe() in loaded._repr_html_()


def test_saving_again_gives_the_same_bytes(saved, tmp_path):
    br.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_newer_format_asks_for_an_upgrade(saved):
    with pytest.raises(br.InputError, match="Upgrade baserate"):
        br.load(edited(saved, lambda document: document.update(format_version=3)))


@pytest.mark.parametrize("contents", [b"", b"a,b\n1,2\n", pickle.dumps({"model": 1})])
def test_another_kind_of_file_is_refused(contents, tmp_path):
    (tmp_path / "file").write_bytes(contents)
    with pytest.raises(br.InputError, match="not a baserate model"):
        br.load(tmp_path / "file")


def test_a_file_that_unpacks_beyond_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(model_file, "MOST_UNPACKED_BYTES", 1_000)
    with pytest.raises(br.InputError, match="unpacks to more"):
        br.load(saved)


@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_refused_or_harmless(model, saved, fresh, place, truncate):
    contents = bytearray(saved.read_bytes())
    at = int(place * len(contents))
    contents[at:] = b"" if truncate else [contents[at] ^ 0x55, *contents[at + 1 :]]
    saved.with_name("damaged").write_bytes(contents)
    try:
        loaded = br.load(saved.with_name("damaged"))
    except br.InputError as error:
        assert "damaged" in str(error)
    else:
        assert loaded.apply(fresh[:20]).equals(model.apply(fresh[:20]))


@given(st.data())
def test_a_wrong_value_anywhere_gives_a_clear_error_or_a_working_model(saved, fresh, data):
    def spoil(document):
        holder, key = document, "model"
        while (
            isinstance(inner := holder[key], dict | list) and inner and data.draw(st.integers(0, 5))
        ):
            keys = sorted(inner) if isinstance(inner, dict) else range(len(inner))
            holder, key = inner, data.draw(st.sampled_from(keys))
        holder[key] = data.draw(st.sampled_from([None, -1, "text", [], {}, 1e300]))

    try:
        loaded = br.load(edited(saved, spoil))
        assert "Rule" in repr(loaded)
        assert loaded.apply(fresh[:5])["probability"].is_between(0, 1).all()
    except br.InputError as error:
        assert str(error).endswith(".")


def test_a_failed_save_leaves_the_earlier_file(model, saved, monkeypatch):
    before = saved.read_bytes()

    def full_disk(*args):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises(br.InputError, match="No space left"):
        model.save(saved)
    assert saved.read_bytes() == before


def test_a_model_can_be_sent_to_another_process(model, fresh):
    sent = pickle.loads(pickle.dumps(model))
    assert sent.record is None
    assert sent.apply(fresh[:50]).equals(model.apply(fresh[:50]))


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.baserate")), ids=lambda path: path.stem)
def test_files_of_format_1_still_decide_as_they_did(path):
    """Users keep such files. If this fails, add a migration: never make the files again."""
    model, expected = br.load(path), pl.read_csv(path.with_suffix(".csv"))
    queue = model.apply(RELEASED / "rows.csv", accept_change=model.features)
    assert queue["probability"].to_numpy() == pytest.approx(expected["probability"], rel=1e-4)
    assert queue["flag"].equals(expected["flag"])
    assert model.report.to_dict()["rows"] == 1_500


@pytest.mark.parametrize("path", sorted(FORMAT_2.glob("*.baserate")), ids=lambda path: path.stem)
def test_files_of_format_2_still_decide_and_explain_as_they_did(path):
    """As above: never make these files again."""
    queue = br.load(path).apply(FORMAT_2 / "rows.csv")
    expected = pl.read_csv(path.with_suffix(".csv"))
    assert queue["probability"].to_numpy() == pytest.approx(expected["probability"], rel=1e-4)
    assert queue["flag"].equals(expected["flag"])
    cause = pl.col("reason_1").str.extract(r"^(?:the \w+ of )?(\w+)")  # The words may change.
    assert queue.select(cause).equals(expected.select(cause))
