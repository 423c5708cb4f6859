import pytest

import baserate as br


@pytest.fixture(scope="module")
def cards():
    table = br.datasets.card_transactions(4_000, rate=0.05, fully_labelled=True).table
    return table.select("ts", "amount", "category", "fraud")


@pytest.fixture(scope="module")
def model(cards):
    return br.fit(cards[:2_500], "fraud", time="ts", learner="logistic")


def test_a_model_in_memory_is_named_and_not_printed(cards, model):
    page = br.monitor(cards, model=model, since=str(cards["ts"][2_500].date())).report.to_html()
    assert "--model MODEL" in page
    assert "Model of fraud" not in page


def test_a_model_file_is_given_by_its_path(cards, model, tmp_path):
    model.save(path := tmp_path / "model.baserate")
    page = br.monitor(cards, model=path, since=str(cards["ts"][2_500].date())).report.to_html()
    assert f"--model {path}" in page
