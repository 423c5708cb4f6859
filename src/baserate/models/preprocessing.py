"""Fit what the columns need from the training rows, and encode those rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from baserate.features.encoding import Features
from baserate.models.training_data import TrainingData

_LEAST_EVIDENCE = 6.0  # Useless text gains this much deviance in about 1 fit in 100.


def fit_features(
    features: Features, data: TrainingData, seed: int, jobs: int | None = 1
) -> tuple[Features, TrainingData]:
    """Scale the numbers and fit a model to each text. The rows come back with X as a matrix.

    In that matrix a text's score is out of fold. Text that shows no skill gets no model, and the
    score 0, unless there is nothing else to learn from.
    """
    features = features.standardised(data.X)
    matrix = features.encode(data.X, jobs)
    texts = {
        used[0]: position
        for position, (what, used) in enumerate(features.recipes)
        if what == "text"
    }
    if not texts or np.bincount(data.y, minlength=2).min() < 2:
        return features, replace(data, X=matrix)
    from baserate.models.text.training import fit_text, with_templates_grouped

    columns = list(features.columns)
    data = with_templates_grouped(data, [columns[i].name for i in texts])
    for i, position in texts.items():
        cells = data.X[columns[i].name].cast(pl.String)
        model, scores, evidence = fit_text(cells, data, seed, jobs)
        if evidence >= _LEAST_EVIDENCE or features.width == 1:
            columns[i], matrix[:, position] = replace(columns[i], text=model), scores
    return Features(tuple(columns)), replace(data, X=matrix)
