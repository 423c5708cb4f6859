"""What `monitor` takes from a model file: its roles, its training rows and its promises."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from baserate.challenge.fingerprints import Fingerprints
from baserate.monitoring.aggregates import TICK, Aggregates
from baserate.monitoring.performance.outcomes import TrainedModel
from baserate.options.monitoring import MonitorOptions
from baserate.stats import Estimate

if TYPE_CHECKING:
    from baserate.workflow.model import Model

# A stretch of time was trained on where this share of its rows are recognised, and a few more.
KNOWN_SHARE, FEWEST_KNOWN = 0.3, 3


def with_model_roles(options: MonitorOptions, model: "Model") -> MonitorOptions:
    """Take the target, its event and the time from the model, where they are not given."""
    schema = model.schema
    options = replace(
        options, target=options.target or schema.target, time=options.time or schema.time
    )
    if options.positive is None and options.target == schema.target:
        return replace(options, positive=schema.positive)
    return options


def recognised_by(model: "Model | None") -> list[str]:
    """List the columns by which a model knows its training rows."""
    sets = model.fingerprints.sets if model else {}
    return [name for kind in ("content", "id") if kind in sets for name in sets[kind].columns]


def training_of(model: "Model", aggregates: Aggregates, notes: list[str]) -> TrainedModel:
    """Find when the model's training rows end, and add to `notes` if that cannot be told."""
    # Row numbers start afresh in each file, so ids count only where contents cannot be matched.
    for kind in filter(model.fingerprints.sets.__contains__, ("content", "id")):
        known = Fingerprints({kind: model.fingerprints.sets[kind]})
        if kind not in known.find(aggregates.sample.clear()).unchecked:
            # A large table's negatives were sampled for training, so its positives are tried too.
            last = max(
                _last_known(known, rows) for rows in (aggregates.sample, aggregates.examples)
            )
            return TrainedModel(last, _promises(model))
    notes.append(
        "Could not tell which rows the model was trained on. They would flatter the baseline: "
        "leave any out with --baseline-from."
    )
    return TrainedModel(promised=_promises(model))


def _last_known(known: Fingerprints, rows: pl.DataFrame) -> int:
    """Find the end of the stretch in which rows are recognised. A chance match moves nothing."""
    total = np.bincount(rows[TICK].to_numpy(), known.find(rows).mask - KNOWN_SHARE, 1).cumsum()
    gain = total - np.minimum.accumulate(np.minimum(total, 0))
    return int(gain.argmax()) if gain.max() >= FEWEST_KNOWN else -1


def _promises(model: "Model") -> dict[str, Estimate]:
    figures = {
        **(model.figures.get("metrics") or {}),
        **(model.figures.get("operating_point") or {}),
    }
    costs = model.rule.objective.costs
    names = ["recall", "precision", "roc_auc", "prevalence"]
    names += ["money_recall"] if costs and isinstance(costs.miss, str) else []
    stored = {name: figures.get(name) or {} for name in names}
    return {
        name: Estimate(one["value"], one["low"], one["high"])
        for name, one in stored.items()
        if one.get("value") and None not in (one.get("low"), one.get("high"))
    }
