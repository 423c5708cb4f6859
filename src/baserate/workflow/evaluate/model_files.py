"""Score a table with saved models, so that `evaluate` can measure each under its own rule."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils.formatting import plural
from baserate.challenge.fingerprints import Fingerprints
from baserate.decisions import Objective, Rule
from baserate.decisions.rule_evaluation import RuleEvaluation, RuleOutcome
from baserate.errors import InputError
from baserate.evidence.tallies import ROWS, sum_by
from baserate.options.monitoring import EvaluateTableOptions
from baserate.options.reading import Reading
from baserate.tables import Rows, collect, role
from baserate.tables.engines.operations import hstack, with_computed
from baserate.workflow.challenge_models import unchecked_scoring
from baserate.workflow.dataset import Dataset
from baserate.workflow.measurement import Measurement

if TYPE_CHECKING:
    from baserate.workflow.model import Model

_OWN_RULE = "The rule is the one in the model file, and was not chosen on these rows."
_TRAINED, _KNOWN = role.PREFIX + "trained", role.PREFIX + "known"
# Up to this share of new rows may match a training row by chance.
_BY_CHANCE = 0.1


def score_column(number: int) -> str:
    return f"{role.PREFIX}score_{number}"


def flag_column(number: int) -> str:
    return f"{role.PREFIX}flag_{number}"


@dataclass(frozen=True, kw_only=True)
class SavedRuleMeasurement(Measurement):
    """The scores of a model that brings its `saved` rule, whose decisions are the `flags`."""

    saved: Rule
    flags: np.ndarray

    @cached_property
    def rule_evaluation(self) -> RuleEvaluation:
        ranking, costs, times = self.ranking, self.costs, self.times
        priority = self.scores if costs is None else costs.saving(self.scores)
        point, days = ranking.operating_point(self.flags), None
        if times is not None and times.dtype.kind == "M":
            days = int(np.ptp(times.astype("M8[D]")).astype(int)) + 1
        outcome = RuleOutcome(
            rule=self.saved,
            method=_OWN_RULE,
            rows=ranking.rows,
            positives=ranking.positives,
            point=point,
            flags_per_day=point.counts.flagged / days if days else None,
            cost=ranking.cost(self.flags, costs) if costs else None,
            cost_curve=ranking.cost_curve(costs, priority) if costs else None,
            trade_off=ranking.trade_off(costs=costs),
        )
        return RuleEvaluation(outcome, self.flags, priority)


def asks_for_a_rule(options: EvaluateTableOptions) -> bool:
    """Whether the options say more than what things cost, so that a new rule must be chosen."""
    objective = Objective.from_options(options)
    return objective != Objective(objective.costs)


def with_model_defaults(
    options: EvaluateTableOptions, models: Mapping[str, "Model"]
) -> EvaluateTableOptions:
    """Take the target, and the costs that all the models are priced at, from their files."""
    first = next(iter(models.values()))
    if options.target is None:
        options = replace(options, target=first.schema.target)
    if options.positive is None and options.target == first.schema.target:
        options = replace(options, positive=first.schema.positive)
    if Objective.from_options(options).costs is None:
        own = (model.rule.objective.costs for model in models.values())
        options = replace(options, costs=next(filter(None, own), None))
    return options


def with_model_scores(
    dataset: Dataset,
    table: object,
    models: Mapping[str, "Model"],
    options: EvaluateTableOptions,
    notes: list[str],
) -> Dataset:
    """Add each model's scores and flags. Leave out their training rows, and add to `notes`."""
    rows, reading = dataset.states.rows, options.values_of(Reading) | {"time_zone": None}
    rows = rows.with_columns(nw.lit(False).alias(_TRAINED))
    for number, (name, model) in enumerate(models.items()):
        scoring = unchecked_scoring(model, table, options, **reading)
        answers = {
            score_column(number): nw.col("probability"),
            flag_column(number): nw.col("flag") == 1,
        }
        rows = hstack(rows, scoring.decided.select(role.ROW, **answers))
        if (known := _recognised(model, scoring.named)) is None:
            notes.append(f"Could not check whether {name} was trained on these rows.")
        else:
            rows = hstack(rows, known).with_columns(
                (nw.col(_TRAINED) | nw.col(_KNOWN)).alias(_TRAINED)
            )
            rows = rows.drop(_KNOWN)
    states = replace(dataset.states, rows=rows)
    usable = states.usable
    if dataset.review_weight is not None:
        usable = usable.filter(dataset.review_weight > 0)
    positives, negatives = _new_rows(dataset, usable, notes)
    new = usable.filter(~nw.col(_TRAINED))
    return replace(dataset, states=states, usable=new, positives=positives, negatives=negatives)


def _recognised(model: "Model", named: Rows) -> Rows | None:
    """Mark the training rows by content. Ids are tried last, as row numbers start afresh."""
    present = set(named.collect_schema())
    for kind in ("content", "id"):
        if (hashes := model.fingerprints.sets.get(kind)) and present.issuperset(hashes.columns):
            mark = partial(_mark, Fingerprints({kind: hashes}))
            marked = with_computed(named, hashes.columns, mark, {_KNOWN: pl.Boolean})
            return marked.select(role.ROW, _KNOWN)
    return None


def _mark(known: Fingerprints, rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({_KNOWN: known.find(rows).mask})


def _new_rows(dataset: Dataset, usable: Rows, notes: list[str]) -> tuple[int, int]:
    """Count the new positives and negatives. Refuse where the old cannot all be told apart."""
    sums = collect(sum_by(usable, {"label": nw.col(role.LABEL)}, {"old": nw.col(_TRAINED)}))
    (positives, old_positives), (negatives, old_negatives) = (
        sums.filter(label=side).select(pl.col(ROWS, "old").sum().cast(pl.Int64)).row(0)
        for side in (True, False)
    )
    share = old_positives / max(positives, 1)
    # A model of a large table knows all of its positives, but only a sample of its negatives.
    lopsided = share > _BY_CHANCE and old_negatives < negatives * share / 2
    if lopsided or 0 < positives == old_positives:
        raise InputError(
            f"{old_positives:,} of the {positives:,} positives in {dataset.table.name} were "
            "trained on, which would flatter the model. Pass only rows from after its training."
        )
    if old := old_positives + old_negatives:
        notes.append(f"Left out {plural(old, 'row')} that a model was trained on.")
    return positives - old_positives, negatives - old_negatives
