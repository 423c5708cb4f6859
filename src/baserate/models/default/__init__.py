"""The default learner: boosted trees, a random forest and a small network, blended out of fold."""

from baserate.models.default.classifier import RareEventClassifier as RareEventClassifier
