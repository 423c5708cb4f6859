"""Simulated data whose truth is known."""

from baserate.datasets.arrays import binormal_scores, gaussian_classes
from baserate.datasets.cards import Simulation, card_transactions
from baserate.datasets.scenario import Scenario

__all__ = ["Scenario", "Simulation", "binormal_scores", "card_transactions", "gaussian_classes"]
