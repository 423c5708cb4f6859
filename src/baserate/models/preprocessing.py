"""Fit what the columns need from the training rows, and encode those rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from baserate.features.columns import Column
from baserate.features.encoding import Features
from baserate.models.training_data import TrainingData

_LEAST_EVIDENCE = 6.0  # Useless text gains this much deviance in about 1 fit in 100.


def fit_features(
    features: Features,
    data: TrainingData,
    seed: int,
    jobs: int | None = 1,
    exposure: str | None = None,
) -> tuple[Features, TrainingData]:
    """Scale the numbers and fit a model to each text. The rows come back with X as a matrix.

    In that matrix a text's score is out of fold. Text that shows no skill gets no model, and the
    score 0, unless there is nothing else to learn from. The column `exposure` keeps its unit.
    """
    features = Features(
        tuple(
            Column(c.name, "number", decimal=c.decimal)
            if c.name == exposure
            else replace(c, text=None).standardised(data.X[c.name])
            for c in features.columns
        )
    )
    matrix = features.encode(data.X, jobs)
    texts = features.positions("text")
    if not texts or np.bincount(data.y, minlength=2).min() < 2:
        return features, replace(data, X=matrix)
    from baserate.models.text.training import fit_text, with_templates_grouped

    columns = {column.name: column for column in features.columns}
    data = with_templates_grouped(data, list(texts))
    for name, position in texts.items():
        model, scores, evidence = fit_text(data.X[name].cast(pl.String), data, seed, jobs)
        if evidence >= _LEAST_EVIDENCE or features.width == 1:
            columns[name], matrix[:, position] = replace(columns[name], text=model), scores
    return Features(tuple(columns.values())), replace(data, X=matrix)
