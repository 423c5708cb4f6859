"""`fit`: from a table to a validated model and its decision rule."""

import warnings
from typing import TYPE_CHECKING, Any

from baserate._utils import progress
from baserate.challenge.fingerprints import Fingerprints
from baserate.errors import BaserateWarning, InputError
from baserate.evidence.provenance import provenance
from baserate.explain.contributions import with_reference
from baserate.features.encoding import Column
from baserate.features.profiles import profile_columns
from baserate.models.candidates import build_candidate
from baserate.models.frame_classifier import FrameClassifier
from baserate.options.commands import CompareOptions, FitOptions
from baserate.options.config import takes
from baserate.tables import role
from baserate.workflow.model import Model
from baserate.workflow.reports.fit import FitRecord
from baserate.workflow.scoring.schema import Schema
from baserate.workflow.training.preparation import Prepared, prepare
from baserate.workflow.training.trials import Trial
from baserate.workflow.training.validation import validate

if TYPE_CHECKING:
    from baserate.workflow.compare import Comparison

# With this many positives, a third fewer to train on hardly changes a fold's model.
_PLENTY_OF_POSITIVES = 1_000


@takes(FitOptions)
def fit(table: Any, options: FitOptions) -> Model:
    """Validate a learner on held-out rows, choose its rule, and train it on every usable row.

    The keywords are the options of `baserate fit`, with underscores.

    Returns:
        The model, with its decision rule and its `report`.

    Examples:
        >>> from baserate.datasets import card_transactions
        >>> cards = card_transactions(4_000, rate=0.03, fully_labelled=True).table
        >>> model = fit(cards, "fraud", entity="customer", miss_cost="amount", review_cost=5)
        >>> model.rule.describe()
        'Flag a row when probability × amount is above 5.'
    """
    if options.cutoff is not None and not 0 <= options.cutoff <= 1:
        raise InputError(
            f"--cutoff is a probability here, between 0 and 1, and got {options.cutoff:g}. "
            "Write a half as 0.5 or 50%."
        )
    prepared = prepare(table, options, (*options.increasing, *options.decreasing))
    sample = prepared.sample
    few = sample.times is None and sample.y.sum() < _PLENTY_OF_POSITIVES
    trials = prepared.trials(5 if few else 3, seed=options.seed)
    increasing = _monotone(prepared, options.increasing, "increasing")
    decreasing = _monotone(prepared, options.decreasing, "decreasing")
    with progress.task("Training and testing", len(trials) + 1) as advance:

        def train(trial: Trial | None) -> FrameClassifier:
            learner = build_candidate(
                options.learner,
                options.remedy,
                sample.objective,
                options.seed,
                options.jobs,
                exposure=sample.names.get(role.EXPOSURE),
                increasing=increasing,
                decreasing=decreasing,
            )
            prepared.train(learner.set_params(screen=False), trial)
            advance(1)
            return learner

        tested = [train(trial) for trial in trials]
        learner = train(None)
        validation = validate(prepared, trials, tested, learner.out_of_fold_, options)
    if learner.obstacle_:
        warnings.warn(learner.obstacle_, BaserateWarning, stacklevel=3)
    run = provenance("fit", table, sample.table, options)
    comparison = _comparison(prepared, options) if options.compare else None
    predictor = with_reference(learner.predictor_, prepared.X, sample.weights, options.jobs)
    record = FitRecord(validation, predictor, comparison, run, options)
    return _model(record)


def _monotone(prepared: Prepared, given: tuple[str, ...], option: str) -> list[str]:
    """Find the features that an option names. A column that is left out moves nothing."""
    table, history = prepared.sample.table, prepared.sample.history
    names = [name if name in prepared.features else table.column(name, option) for name in given]
    table.require(name for name in names if name not in prepared.features)
    for name in names:
        if history and name in history.fitted.plan.columns:
            raise InputError(
                f"--{option} {name} could not hold, as that column is also a key of the history. "
                "Drop one of the two options."
            )
    return [name for name in names if name in prepared.features]


def _model(record: FitRecord) -> Model:
    measured, options = record.measured, record.options
    sample, features = record.prepared.sample, record.predictor.features
    names = sample.names
    costs = [Column(name, "number") for name in sample.cost_columns if name not in features.names]
    raw = [column for column in features.columns if column.name not in sample.derived]
    profiles = profile_columns([*raw, *costs], sample.typical, sample.table.height)
    keys = {"id": names.get(role.ID), "entity": names.get(role.ENTITY)}
    return Model(
        schema=Schema.of(sample, profiles, options.missing),
        history=sample.history.fitted if sample.history else None,
        profiles=profiles,
        predictor=record.predictor,
        label_frequency=measured.frequency.value if measured.frequency else 1.0,
        rule=measured.rule,
        case_rule=measured.case_rule,
        pacing=measured.pacing[0],
        fingerprints=Fingerprints.of(sample.rows, features=record.prepared.raw_features, **keys),
        figures=record.main_figures(),
        record=record,
    )


def _comparison(prepared: Prepared, options: FitOptions) -> "Comparison":
    from baserate.workflow.compare import compare_prepared

    chosen = CompareOptions(
        folds=options.folds,
        repeats=options.repeats,
        budget=options.budget,
        seed=options.seed,
        jobs=options.jobs,
    )
    return compare_prepared(prepared, chosen)
