"""The real data sets of the quality benchmarks, their folds and their costs.

The data folder holds the files and an `index.json` that gives, for each, its `use`, its `target`,
the `positive` value and the columns to `ignore`.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

FOLDS = 3


@dataclass(frozen=True)
class RealSet:
    name: str
    X: pd.DataFrame
    y: np.ndarray

    @property
    def miss_cost(self) -> int:
        """What a miss costs, in false alarms."""
        return max(1, round((self.y == 0).sum() / self.y.sum() / 2))

    @property
    def text_columns(self) -> list[str]:
        return [name for name in self.X if not pd.api.types.is_numeric_dtype(self.X[name])]

    def folds(self, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(self.X, self.y))

    def cost(self, flags: np.ndarray) -> float:
        """The cost of flagging these rows."""
        flags = np.asarray(flags, dtype=bool)
        return float(self.miss_cost * self.y[~flags].sum() + (self.y[flags] == 0).sum())

    def as_numbers(self) -> np.ndarray:
        """The features for learners that take only numbers: one-hot text, medians for gaps."""
        numbers = pd.get_dummies(self.X, columns=self.text_columns).astype(float)
        return numbers.fillna(numbers.median()).fillna(0.0).to_numpy()


def load_sets(folder: Path, use: str = "quality", names: Iterable[str] = ()) -> list[RealSet]:
    """Read the sets of one `use`, or only those of them that are named."""
    wanted = set(names)
    sets = []
    for entry in json.loads((folder / "index.json").read_text()):
        name = entry["file"].split(".")[0]
        if entry["use"] != use or (wanted and name not in wanted):
            continue
        table = pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""])
        y = (table[entry["target"]] == entry["positive"]).to_numpy().astype(int)
        sets.append(RealSet(name, table.drop(columns=[entry["target"], *entry["ignore"]]), y))
    return sets


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))
