"""How often trying 20 models on one challenge set ends in a claimed improvement.

python -m benchmarks.challenge [--runs N]
"""

import argparse

import numpy as np
from scipy.special import ndtri

from baserate.challenge.comparison import IMPROVED, compare
from benchmarks.harness import print_table

MODELS = BUDGET = 20
RECALL, FALSE_ALARMS = 0.7, 0.2


def claims(seed, cases, likeness=0.5, burst=1.0, gain=0.0):
    """Whether the set's rule, and whether "a higher recall", call any rival an improvement.

    There are `cases` of each class. Models share `likeness` of their errors' variance, and treat
    the cases of one burst alike. The rivals' true recall is `gain` above the first model's.
    """
    rng = np.random.default_rng(seed)
    positive = np.arange(2 * cases) < cases
    units = np.cumsum((rng.random(2 * cases) < 1 / burst) | (np.arange(2 * cases) % cases == 0))
    difficulty = np.sqrt(likeness) * rng.standard_normal(units[-1] + 1)

    def flags(recall):
        noise = difficulty + np.sqrt(1 - likeness) * rng.standard_normal(len(difficulty))
        return noise[units] < ndtri(np.where(positive, recall, FALSE_ALARMS))

    first = flags(RECALL)
    rivals = [flags(RECALL + gain) for _ in range(1 if gain else MODELS)]
    verdicts = (compare("first", new, first, positive, units, BUDGET).verdict for new in rivals)
    return IMPROVED in verdicts, any(new[positive].sum() > first[positive].sum() for new in rivals)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    seeds = range(1_000, 1_000 + parser.parse_args().runs)

    def row(cases, likeness, burst):
        equal, naive = np.mean([claims(seed, cases, likeness, burst) for seed in seeds], axis=0)
        better = np.mean([claims(seed, cases, likeness, burst, gain=0.15)[0] for seed in seeds])
        return [cases, likeness, burst, f"{equal:.1%}", f"{naive:.0%}", f"{better:.0%}"]

    settings = [(50, 0, 1), (200, 0.5, 1), (500, 0, 1), (500, 0.9, 1), (500, 0.5, 3)]
    headers = ["Positives", "Likeness", "Burst", "False claim", "If any higher recall counted"]
    print_table([*headers, "True gain of 15 points found"], (row(*one) for one in settings))


if __name__ == "__main__":
    main()
