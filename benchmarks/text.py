"""Learning from text, beside TF-IDF with logistic regression. All times are CPU times.

python -m benchmarks.text SMS_FILE     # a CSV with the columns label and message
python -m benchmarks.text              # simulated tables
python -m benchmarks.text --rows 1000000
"""

import argparse
import resource
import time

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from baserate import RareEventClassifier
from benchmarks.harness import duration, print_table

PEERS = {
    "Word TF-IDF": {"ngram_range": (1, 2)},
    "Character TF-IDF": {"analyzer": "char_wb", "ngram_range": (2, 5)},
}


def ours():
    return RareEventClassifier(n_jobs=1)


def peer(settings):
    vectoriser = TfidfVectorizer(sublinear_tf=True, min_df=2, **settings)
    return make_pipeline(vectoriser, LogisticRegression(C=10, max_iter=1000))


def measure(model, X, y, folds):
    """The mean average precision and log loss, and the seconds to fit and to score a row."""
    figures = []
    for train, test in folds:
        training, new = X[train], X[test]
        began = time.process_time()
        model.fit(training, y[train])
        fitted = time.process_time()
        chances = model.predict_proba(new)[:, 1]
        scoring = (time.process_time() - fitted) / len(test)
        quality = average_precision_score(y[test], chances), log_loss(y[test], chances)
        figures.append((*quality, fitted - began, scoring))
    return np.mean(figures, axis=0)


def beside_peers(texts, y, folds, peers=PEERS):
    def row(name, model, X):
        precision, loss, fit, score = measure(model, X, y, folds)
        return name, f"{precision:.4f}", f"{loss:.4f}", duration(fit), f"{1 / score:,.0f}"

    rows = [row("RareEventClassifier", ours(), texts.to_frame())]
    rows += [row(name, peer(settings), texts.to_numpy()) for name, settings in peers.items()]
    print_table(["Method", "Average precision", "Log loss", "Fit", "Rows scored a second"], rows)


def posts(rows, seed):
    """Posts of about 15 made-up words, some misspelt. Risk lies in 20 words and two numbers."""
    rng = np.random.default_rng(seed)
    letters = np.array(list("etaoinshrdlucmfwypvbgk"))
    words = np.array(["".join(rng.choice(letters, rng.integers(3, 10))) for _ in range(5_000)])
    misspelt = np.array([word[:-1] + "z" for word in words])
    effect = np.zeros(len(words))
    effect[rng.choice(np.arange(100, 400), 20, replace=False)] = 4.5
    frequency = 1 / np.arange(3, len(words) + 3)

    def write():
        drawn = rng.choice(len(words), (rows, 25), p=frequency / frequency.sum())
        used = np.arange(25) < rng.integers(5, 26, (rows, 1))
        spelt = drawn + len(words) * (rng.random(drawn.shape) < 0.1)
        cells = pl.Series(np.r_[words, misspelt]).gather(spelt[used])
        table = pl.DataFrame({"row": used.nonzero()[0], "word": cells})
        texts = table.group_by("row", maintain_order=True).agg(pl.col("word").str.join(" "))
        return texts["word"], (effect[drawn] * used).max(axis=1)

    (text, risk), (useless, _), numbers = write(), write(), rng.normal(size=(rows, 4))
    y = rng.random(rows) < 1 / (1 + np.exp(6 - risk - 1.2 * numbers[:, 0] - 0.8 * numbers[:, 1]))
    return pl.DataFrame(numbers).with_columns(text=text, useless=useless), y


def halves(rows):
    return [(np.arange(rows // 2), np.arange(rows // 2, rows))]


def simulated(rows, seeds):
    numbers = [f"column_{i}" for i in range(4)]
    choices = {
        "Numbers": numbers,
        "Text": ["text"],
        "Numbers and text": [*numbers, "text"],
        "Numbers and useless text": [*numbers, "useless"],
    }
    tables = [posts(2 * rows, seed) for seed in range(seeds)]

    def row(name, columns):
        figures = [measure(ours(), X.select(columns), y, halves(len(y))) for X, y in tables]
        precision, loss, fit, score = np.mean(figures, axis=0)
        return name, f"{precision:.4f}", f"{loss:.4f}", duration(fit), f"{1 / score:,.0f}"

    headers = ["Columns", "Average precision", "Log loss", "Fit", "Rows scored a second"]
    print_table(headers, (row(*choice) for choice in choices.items()))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB\n")
    X, y = tables[0]
    peers = PEERS if rows <= 100_000 else {"Word TF-IDF": PEERS["Word TF-IDF"]}
    beside_peers(X["text"], y, halves(len(y)), peers)


def long_cell():
    X, y = posts(12_000, 0)
    model, cell = ours().fit(X.select("text"), y), X["text"].str.join(" ").str.head(2**20)
    began = time.process_time()
    model.predict_proba(cell.to_frame())
    print(f"One cell of 1 MB is scored in {duration(time.process_time() - began)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--rows", type=int, default=5_000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    X, y = posts(500, 0)
    for warm_up in (X, X.select("text")):  # Load the kernels.
        ours().fit(warm_up, y).predict_proba(pl.concat([warm_up] * 200))
    if given.file:
        table = pl.read_csv(given.file).unique("message", keep="first", maintain_order=True)
        y = (table["label"] == "spam").to_numpy()
        folds = list(StratifiedKFold(5, shuffle=True, random_state=given.seed).split(y, y))
        beside_peers(table["message"], y, folds)
    else:
        simulated(given.rows, seeds=5 if given.rows <= 20_000 else 1)
        long_cell()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
