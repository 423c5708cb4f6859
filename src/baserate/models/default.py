"""The default learner."""

from typing import Any

from baserate.models.blending import train_blend
from baserate.models.frame_classifier import FrameClassifier, Training
from baserate.models.members.base import Member, Scores
from baserate.models.partitions import partition


class RareEventClassifier(FrameClassifier):
    """Calibrated probabilities and a decision rule for a rare event, straight from a raw table."""

    def __init__(
        self,
        costs: Any = None,
        objective: Any = None,
        *,
        positive: Any = None,
        screen: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.costs = costs
        self.objective = objective
        self.positive = positive
        self.screen = screen
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _train(self, training: Training) -> tuple[Member, Scores]:
        t = training
        fold = partition(t.y, 5, groups=t.groups, times=t.times, seed=t.seed)
        return train_blend(t.matrix, t.level_counts, t.y, t.weights, fold, t.seed, self.n_jobs)
