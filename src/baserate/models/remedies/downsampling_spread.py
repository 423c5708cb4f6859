"""How far the results of down-sampling depend on which rows were drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from baserate import metrics
from baserate._utils.docstrings import documented
from baserate._utils.threads import map_threads
from baserate.errors import InputError
from baserate.models.glossary import GLOSSARY, ONE_THREAD
from baserate.models.remedies.resampled import ResampledClassifier
from baserate.models.wrapping import checked_data, event_code, fit_clone, generator, indexable
from baserate.sampling.random import RandomUnderSampler


@dataclass(frozen=True, repr=False)
class DrawSpread:
    """Hold the results of training on many down-samples.

    The spread comes from the draws alone. It is no confidence interval, as the test rows stay the
    same.

    Attributes:
        draws: A row of figures for each draw.
        flag_share: For each test row, the share of draws that flagged it.

    Examples:
        >>> DrawSpread(pl.DataFrame({"recall": [0.6, 0.8]}), np.array([0, 0.5, 1])).unsettled
        1
    """

    draws: pl.DataFrame
    flag_share: np.ndarray

    @property
    def summary(self) -> pl.DataFrame:
        """Each figure's least, 5th percentile, median, 95th percentile and greatest."""
        levels = {"least": 0.0, "p5": 0.05, "median": 0.5, "p95": 0.95, "greatest": 1.0}
        quantiles = (pl.col("value").quantile(q, "linear").alias(n) for n, q in levels.items())
        long = self.draws.unpivot(variable_name="figure")
        return long.group_by("figure", maintain_order=True).agg(*quantiles)

    @property
    def unsettled(self) -> int:
        """The number of test rows that some draws flag and others do not."""
        return int(np.count_nonzero((self.flag_share > 0) & (self.flag_share < 1)))

    def __repr__(self) -> str:
        return (
            f"Over {len(self.draws):,} draws, the decision changes for {self.unsettled:,} of "
            f"{len(self.flag_share):,} test rows.\n{self.summary}"
        )


@documented(GLOSSARY, ONE_THREAD)
def downsampling_spread(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    draws: int = 100,
    sampling_strategy: Any = "auto",
    replacement: bool = True,
    positive: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> DrawSpread:
    """Train on many down-samples of X, and score each model on the same test rows.

    Parameters:
        X_test: The features of the test rows, which are not resampled.
        y_test: Their labels.
        draws: The number of down-samples.
        sampling_strategy: The class sizes in a draw, as for `RandomUnderSampler`.
        replacement: Whether a draw can take a row more than once.

    Returns:
        Each draw's figures, and how often each test row was flagged.

    Examples:
        >>> from sklearn.linear_model import LogisticRegression
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(2000, 3, rate=0.05, seed=0)
        >>> halves = X[::2], y[::2], X[1::2], y[1::2]
        >>> spread = downsampling_spread(LogisticRegression(), *halves, draws=5)
        >>> spread.summary["figure"].to_list()
        ['recall', 'specificity', 'precision', 'average_precision', 'roc_auc']
    """
    if draws < 2:
        raise InputError(f"A spread needs 2 draws or more, and draws is {draws!r}.")
    data, test = checked_data(indexable(X), y), checked_data(indexable(X_test), y_test)
    event = event_code(data, positive)
    if test.classes.tolist() != data.classes.tolist():
        raise InputError(f"y holds {data.classes.tolist()}, and y_test {test.classes.tolist()}.")
    events = test.codes == event

    def one_draw(seed: int) -> tuple[dict[str, float | None], np.ndarray]:
        sampler = RandomUnderSampler(
            sampling_strategy=sampling_strategy, replacement=replacement, random_state=seed
        )
        model = fit_clone(ResampledClassifier(sampler, estimator, calibration=None), data)
        flags, scores = model.predict(test.X) == data.classes[event], model.trained_proba(test.X)
        figures = {
            "recall": flags[events].mean(),
            "specificity": 1 - flags[~events].mean(),
            "precision": events[flags].mean() if flags.any() else None,
            "average_precision": metrics.average_precision(events, scores[:, event]),
            "roc_auc": metrics.roc_auc(events, scores[:, event]),
        }
        return figures, flags

    seeds = generator(random_state).integers(2**31, size=draws).tolist()
    figures, flags = zip(*map_threads(one_draw, seeds, n_jobs or 1), strict=True)
    table = pl.DataFrame(list(figures), schema=dict.fromkeys(figures[0], pl.Float64))
    return DrawSpread(table, np.mean(flags, axis=0))
