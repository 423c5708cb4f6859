"""`fit`: from a table to a validated model and its decision rule."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from baserate._utils import progress
from baserate.challenge.fingerprints import Fingerprints
from baserate.decisions import Rule, choose_rule
from baserate.decisions.rule_evaluation import in_proportion
from baserate.errors import BaserateWarning, InputError
from baserate.evidence.provenance import provenance
from baserate.features.encoding import Column
from baserate.features.schema_checks import profile_columns
from baserate.metrics.row_costs import take
from baserate.metrics.top import fill
from baserate.models.candidates import build_candidate
from baserate.models.frame_classifier import FrameClassifier
from baserate.options.commands import CompareOptions, FitOptions
from baserate.options.config import takes
from baserate.tables import role
from baserate.workflow.measurement import Measurement
from baserate.workflow.model import Model
from baserate.workflow.pipeline import Schema
from baserate.workflow.preparation import Prepared, prepare
from baserate.workflow.reports.fit import FitRecord
from baserate.workflow.trials import Trial
from baserate.workflow.validation import validate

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
    prepared = prepare(table, options)
    sample = prepared.sample

    few = sample.times is None and sample.y.sum() < _PLENTY_OF_POSITIVES
    trials = prepared.trials(5 if few else 3, seed=options.seed)
    with progress.task("Training and testing", len(trials) + 1) as advance:

        def train(trial: Trial | None) -> FrameClassifier:
            learner = build_candidate(
                options.learner, options.remedy, sample.objective, options.seed, options.jobs
            )
            prepared.train(learner.set_params(screen=False), trial)
            advance(1)
            return learner

        validation = validate(prepared, trials, lambda trial: train(trial).predictor_, options)
        learner = train(None)
    if learner.obstacle_:
        warnings.warn(learner.obstacle_, BaserateWarning, stacklevel=3)
    basis = validation.headline
    if validation.split.lacks_late_labels:
        # Models that knew fewer events score lower, so their cutoff would not suit the saved one.
        every_row = np.arange(len(sample.y))
        basis = Measurement(sample, every_row, learner.out_of_fold_, options, cross_validated=True)
    predictor, rule = learner.predictor_, _rule(basis)
    run = provenance("fit", table, sample.table, options)
    comparison = _comparison(prepared, options) if options.compare else None
    record = FitRecord(validation, predictor, rule, comparison, run, options)
    return _model(record, basis, options)


def _model(record: FitRecord, measured: Measurement, options: FitOptions) -> Model:
    """`measured` holds the scores that the rule was chosen on."""
    sample, features = record.prepared.sample, record.predictor.features
    names = sample.names
    costs = [Column(name, "number") for name in sample.cost_columns if name not in features.names]
    profiles = profile_columns([*features.columns, *costs], sample.typical)
    keys = {"id": names.get(role.ID), "entity": names.get(role.ENTITY)}
    read_alike = {*profiles, names.get(role.TIME), *keys.values()}
    schema = Schema(
        target=names[role.LABEL],
        positive=record.positive,
        time=names.get(role.TIME),
        kinds={name: kind for name, kind in sample.table.kinds.items() if name in read_alike},
        time_zone=sample.cases.time_zone,
        missing=list(options.missing),
        **keys,
    )
    return Model(
        schema=schema,
        profiles=profiles,
        predictor=record.predictor,
        label_frequency=measured.frequency.value if measured.frequency else 1.0,
        rule=record.rule,
        case_rule=_case_rule(record.rule, measured),
        fingerprints=Fingerprints.of(sample.rows, features=record.prepared.features, **keys),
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


def _rule(measured: Measurement) -> Rule:
    """With too few positives to test a rule, one is still chosen, and the report says so."""
    if measured.outcome is not None:
        return measured.outcome.rule
    sample, rows = measured.sample, measured.ranking.scored
    return choose_rule(
        rows.labels,
        rows.scores,
        sample.objective,
        calibrated=True,
        table=take(sample.costs, measured.tested),
        times=take(sample.times, measured.tested),
        sample_weight=rows.weights,
        strict=False,
    )


def _case_rule(rule: Rule, measured: Measurement) -> Rule:
    """The threshold that raises as many flags on the tested rows as the capacity allows."""
    sample, rows = measured.sample, measured.ranking.scored
    assessed = rule.assess(rows.scores, take(sample.costs, measured.tested))
    in_part = replace(rule, objective=in_proportion(rule.objective, sample.size))
    capped = in_part.cap(assessed, take(sample.times, measured.tested), rows.weights)
    if np.array_equal(capped.flag, assessed.eligible):
        return rule
    priority, weights = assessed.priority[assessed.eligible], rows.weigh(1)[assessed.eligible]
    shares = fill(priority, weights, rows.weigh(capped.share).sum())[1]
    return rule.with_threshold(float(priority[shares > 0].min(initial=priority.max())))
