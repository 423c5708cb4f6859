"""The default learner as a scikit-learn classifier."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate.decisions import Calibration
from baserate.features.encoding import Features
from baserate.models.default.blending import train_blend
from baserate.models.default.calibration_shrinkage import cautious_calibration
from baserate.models.frame_classifier import FrameClassifier
from baserate.models.glossary import GLOSSARY
from baserate.models.inference.base import Linear, Member, Scores
from baserate.models.training_data import TrainingData


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class RareEventClassifier(FrameClassifier):
    """Learn calibrated probabilities and a decision rule for a rare event, from a raw table.

    It takes blanks, infinities, categories, dates and free text as they are, and has nothing to
    tune. The model is a blend of boosted trees, a random forest and a small neural network.

    Parameters:
        exposure: The column of X that holds each row's time or volume at risk. The probability
            is then 1 − exp(−rate × exposure), unless the data clearly contradict that.
        increasing: Columns of numbers with which the probability may only rise or stay the same.
        decreasing: Those with which it may only fall or stay the same.
        screen: Leave out ids, row counters, raw times, and unreadable or constant columns.

    Attributes:
        predictor_: The model as plain data, with `probabilities`, `importance` and `state`.
        rule_: The decision rule that `predict` applies.
        out_of_fold_: Each training row's probability, from members that did not train on it.
        left_out_: The reason for each column that was screened out.
        obstacle_: Why nothing could be learned, or None.
        positive_: The label that was taken as the event.

    Examples:
        >>> from baserate.datasets import card_transactions
        >>> from baserate.decisions import Costs
        >>> table = card_transactions(rows=3_000).table
        >>> X = table.select("id", "ts", "amount", "category", "distance_km")
        >>> model = RareEventClassifier(Costs(miss="amount", review=5)).fit(X, table["fraud"] == 1)
        >>> list(model.left_out_), model.rule_.describe()
        (['id'], 'Flag a row when probability × amount is above 5.')
    """

    costs: Any = None
    objective: Any = None
    _: KW_ONLY
    exposure: str | None = None
    increasing: Collection[str] | str = ()
    decreasing: Collection[str] | str = ()
    positive: Any = None
    screen: bool = True
    random_state: Any = 0
    n_jobs: int | None = None

    def _train(self, data: TrainingData, features: Features, seed: int) -> tuple[Member, Scores]:
        if [column.kind for column in features.columns] == ["text"]:
            return Linear(np.ones(1)), data.X[:, 0].astype(float)  # There is nothing to blend.
        return train_blend(
            data, features.level_counts, seed, self.n_jobs, self._directions(features)
        )

    def _calibrate(self, data: TrainingData, held_out: Scores) -> Calibration:
        return cautious_calibration(data, held_out)
