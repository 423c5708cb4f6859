import numpy as np
from scipy import special


def calibrated(rows, seed=0):
    """Labels at about 4%, and their true probabilities."""
    random = np.random.default_rng(seed)
    chance = special.expit(random.normal(-4.5, 1.8, rows))
    return random.random(rows) < chance, chance


def logistic_example(reference, reference_table, split):
    table = reference_table("logistic_example.csv").filter(split=split)
    intercept, *slopes = reference["logistic_example"]["coefficients"].values()
    margin = intercept + table.select("x1", "x2", "x3").to_numpy() @ slopes
    return table["y"].to_numpy() == 1, special.expit(margin)
