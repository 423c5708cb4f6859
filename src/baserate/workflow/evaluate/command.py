"""The function `evaluate`, which takes arrays or a table."""

import os
from collections.abc import Mapping
from typing import Any

from baserate.errors import InputError
from baserate.metrics.evaluation import Evaluation
from baserate.options.commands import ArrayOptions
from baserate.options.config import choose, forwards
from baserate.options.monitoring import EvaluateTableOptions
from baserate.workflow.evaluate.result import Evaluated, EvaluatedArrays


@forwards(EvaluateTableOptions, ArrayOptions)
def evaluate(data: Any, scores: Any = None, /, **options: Any) -> Evaluated:
    """Measure the scores of a model that did not train on these rows.

    `evaluate(y, scores)` takes arrays, and the keywords `sample_weight`, `groups`, `amounts`,
    `times`, `positive`, `against` (a second model's scores) and the decision options.
    `evaluate(table, target=..., score=...)` takes a path or a frame, and the options of
    `baserate evaluate`. Its `model` may also be one or two models from `fit`.

    Parameters:
        data: The labels, or a table that holds both labels and scores.
        scores: Each row's score, higher for the event. With a table, the name of the target.

    Returns:
        Every figure of `baserate.metrics.Evaluation`, each computed when first asked for, and a
        `report`.

    Examples:
        >>> result = evaluate([0, 1, 0, 0, 1, 0], [0.1, 0.9, 0.3, 0.6, 0.5, 0.2])
        >>> result.roc_auc.value, result.at_cutoff(0.5).precision.count
        (0.875, 2)
    """
    is_table = isinstance(data, str | os.PathLike | Mapping) or options.keys() & {"target", "model"}
    if is_table or isinstance(scores, str) or (scores is None and "config" in options):
        from baserate.workflow.evaluate.table import evaluate_table

        named = options if scores is None else options | {"target": scores}
        given = named.get("model")
        models = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
        # Options hold text, so a model that is no file goes by a name.
        names = [
            one if isinstance(one, str | os.PathLike) else f"model {n}"
            for n, one in enumerate(models, 1)
        ]
        return evaluate_table(
            data, choose(EvaluateTableOptions, named | {"model": names or None}), models
        )
    if scores is None:
        raise InputError("Pass labels and scores, or a table with target= and score= columns.")
    chosen = choose(ArrayOptions, options)
    ranking = Evaluation(
        data,
        scores,
        sample_weight=chosen.sample_weight,
        groups=chosen.groups,
        amounts=chosen.amounts,
        prevalence=chosen.prevalence,
        positive=chosen.positive,
    )
    return EvaluatedArrays(ranking, chosen)
