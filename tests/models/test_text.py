import pickle
import zipfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import baserate as br
from baserate.errors import InputError
from baserate.features.columns import column_kind
from baserate.features.text import kernels
from baserate.features.text.scoring import code_points
from baserate.features.text.templates import template_groups
from baserate.models import restore
from baserate.models.text.kernels import MODELS, ascend

RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("etaoinshrdlucmf"), RNG.integers(3, 9))) for _ in range(400)]
HAN = [chr(0x4E00 + 7 * i) for i in range(200)]


def sentences(rows, rng, words=WORDS, space=" "):
    return [space.join(rng.choice(words, rng.integers(8, 14))) for _ in range(rows)]


def notes(rows, seed=0, sign="chargeback", **script):
    """Nine in ten events mention the sign, in the middle of their note."""
    rng = np.random.default_rng(seed)
    y, space = rng.random(rows) < 0.08, script.get("space", " ")
    halves = zip(sentences(rows, rng, **script), sentences(rows, rng, **script), strict=True)
    signs = np.where(y & (rng.random(rows) < 0.9), sign, "")
    texts = [space.join([a, sign, b]) for (a, b), sign in zip(halves, signs, strict=True)]
    return pl.DataFrame({"note": texts}), y


def learner():
    return br.RareEventClassifier(n_jobs=1)


@pytest.fixture(scope="module")
def fitted():
    return learner().fit(*notes(1_200))


NUMBERS = RNG.integers(10**7, size=600)
COLUMNS = {
    "sentences": ("text", sentences(600, RNG)),
    "repeated sentences": ("text", sentences(150, RNG) * 4),
    "no spaces": ("text", sentences(600, RNG, HAN, "")),
    "Hindi": ("text", sentences(600, RNG, ["किताब", "पानी", "लड़की", "जाती", "है", "नहीं", "पैसे"])),
    "links": ("text", [f"https://{WORDS[n % 400]}.com/{WORDS[n % 7]}?u={n}" for n in NUMBERS]),
    "payments": ("text", [f"POS {WORDS[n % 40].upper()} LTD {n}" for n in NUMBERS]),
    "answers": ("category", sentences(30, RNG) * 20),
    "towns": ("category", [f"{WORDS[n % 150]} on {WORDS[n % 3]}" for n in NUMBERS]),
    "hex": ("category", [f"{RNG.integers(2**62):x}-{n:x}" for n in NUMBERS]),
    "references": ("category", [f"order-ref-{n}" for n in NUMBERS]),
    "letter codes": ("category", sentences(600, RNG, list("ABCDEFGHJKLMNPQRSTUVWXYZ"), "")),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_text_is_told_from_ids_and_categories_by_its_values(name):
    kind, values = COLUMNS[name]
    assert column_kind(pl.Series("id", values)) == column_kind(pl.Series("note", values)) == kind


def test_a_categorical_column_stays_a_category():
    assert column_kind(pl.Series(COLUMNS["sentences"][1], dtype=pl.Categorical)) == "category"


def test_the_hashes_are_those_that_stored_models_expect():
    buckets, _ = kernels.hash_ngrams(*next(code_points(["Ab 7"])))
    assert (len(buckets), buckets.sum()) == (13, 8_743_044)


def test_the_solver_finds_the_optimum_of_penalised_logistic_regression():
    rng = np.random.default_rng(0)
    X = sparse.random_array((200, 30), density=0.2, rng=rng, dtype=np.float32).tocsr() * 0.3
    y, costs = rng.random(200) < 0.3, rng.uniform(0, 2, (200, MODELS)).astype(np.float32)
    rows = X.indices, X.data, X.indptr.astype(np.int64)
    order = np.concatenate([rng.permutation(200) for _ in range(60)])
    coefficients, biases, _ = ascend(*rows, 30, np.where(y, 1.0, -1.0), costs, 0.0, order)
    design = np.c_[X.toarray(), np.full(200, 0.5)]
    for k in (0, MODELS - 1):
        best = LogisticRegression(fit_intercept=False, tol=1e-8).fit(design, y, costs[:, k])
        assert_allclose(np.r_[coefficients[:, k], 2 * biases[k]], best.coef_[0], atol=1e-3)


@pytest.mark.parametrize("sign", ["chargeback", "CHARGEBAKC!", "ｃｈａｒｇｅｂａｃｋ"])  # noqa: RUF001
def test_a_word_is_found_however_it_is_spelt(fitted, sign):
    X, y = notes(800, seed=1, sign=sign)
    assert roc_auc_score(y, fitted.predict_proba(X)[:, 1]) > 0.88


def test_a_script_without_spaces_is_learned():
    script = {"sign": "退款申请", "words": HAN, "space": ""}
    X, y = notes(800, 1, **script)
    chances = learner().fit(*notes(1_200, **script)).predict_proba(X)[:, 1]
    assert roc_auc_score(y, chances) > 0.88
    assert chances.mean() == pytest.approx(y.mean(), rel=0.25)


def test_a_row_scores_alike_alone_in_a_batch_and_after_storage(fitted):
    texts = [None, "", " \t", "chargeback " * 100_000, "\0🙂", *notes(300, 2)[0]["note"]]
    predictor = fitted.predictor_
    batch = predictor.probabilities(pl.DataFrame({"note": texts}))
    alone = [predictor.from_matrix(predictor.features.encode_row({"note": t}))[0] for t in texts]
    assert_array_equal(alone, batch)
    assert batch[0] == batch[1] == batch[2] < 0.5 < batch[3]
    for copy in (restore(predictor.state()), pickle.loads(pickle.dumps(predictor))):
        assert_array_equal(copy.probabilities(pl.DataFrame({"note": texts})), batch)


@pytest.mark.parametrize(
    "damage", [{"buckets": np.array([2**20])}, {"idf": np.ones(3)}, {"bias": np.nan}]
)
def test_a_damaged_text_model_is_refused(fitted, damage):
    state = fitted.predictor_.state()
    state["features"]["columns"][0]["text"] |= damage
    with pytest.raises(InputError, match="damaged"):
        restore(state)


def campaigns(count, copies, rng):
    """Messages that differ within a campaign only by a name and a number."""
    campaign = np.repeat(np.arange(count), copies)
    bodies = sentences(count, rng)
    texts = [f"{rng.choice(WORDS)}, {bodies[k]} {rng.integers(10**6)}" for k in campaign]
    return pl.Series("note", texts), campaign


def test_templated_messages_are_grouped_and_others_are_not():
    texts, campaign = campaigns(100, 8, np.random.default_rng(0))
    found = pl.DataFrame({"group": template_groups(texts), "campaign": campaign})
    assert found.n_unique() == found["group"].n_unique() <= 110
    assert len(set(template_groups(pl.Series(COLUMNS["sentences"][1])))) == 600


def test_remembering_a_template_is_not_mistaken_for_skill():
    texts, campaign = campaigns(200, 8, np.random.default_rng(1))
    model = learner().fit(texts.to_frame(), campaign % 5 == 0)
    assert roc_auc_score(campaign % 5 == 0, model.out_of_fold_) < 0.65


def test_useless_text_gets_no_model():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"x": rng.normal(size=600), "note": sentences(600, rng)})
    model = learner().fit(X, X["x"].to_numpy() + rng.normal(size=600) > 1.8)
    assert model.predictor_.importance(X) == {"x": 1, "note": 0}


def test_rows_beyond_the_training_budget_are_scored_out_of_fold(monkeypatch):
    monkeypatch.setattr("baserate.models.text.training._MOST_CHARACTERS", 40_000)
    X, y = notes(2_000)
    chances = learner().fit(X, y).out_of_fold_
    assert 0.88 < roc_auc_score(y, chances) < 0.99
    assert chances.mean() == pytest.approx(y.mean(), rel=0.1)


def test_fit_joins_text_to_numbers_and_stores_no_phrase(tmp_path):
    def table(rows, seed):
        (X, said), rng = notes(rows, seed), np.random.default_rng(seed + 9)
        amount = rng.normal(size=rows)
        return X.with_columns(amount=amount, event=said | (amount > 1.4))

    br.fit(table(900, 0), "event", learner="logistic", jobs=1).save(tmp_path / "model")
    new = table(900, 1)
    chances = br.load(tmp_path / "model").apply(new)["probability"]
    assert roc_auc_score(new["event"], chances) > 0.92  # Either column alone gives about 0.75.
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert not any(b"chargeback" in archive.read(name) for name in archive.namelist())


def test_compare_does_not_let_text_read_the_labels_of_a_test_fold():
    rng = np.random.default_rng(0)
    noise = pl.DataFrame({"note": sentences(500, rng), "event": rng.random(500) < 0.1})
    options = {"learner": "logistic", "remedy": "class-weights", "repeats": 1, "jobs": 1}
    assert not br.compare(noise, "event", **options).leaderboard.skill
    X, y = notes(500)
    assert br.compare(X.with_columns(event=y), "event", **options).leaderboard.skill
