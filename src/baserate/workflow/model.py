"""A fitted model: its columns, its predictor and its decision rule."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from baserate._utils.formatting import count, listed
from baserate.challenge.fingerprints import Fingerprints
from baserate.decisions import Rule
from baserate.decisions.pacing import Pacing
from baserate.errors import InputError
from baserate.features.profiles import Profile
from baserate.models.inference.predictor import restore
from baserate.options.commands import ScoreOptions
from baserate.options.config import choose, forwards, takes
from baserate.options.serving import ScorerOptions
from baserate.report.blocks import Facts, Section, Verdict
from baserate.report.document import Report, Reported
from baserate.tables import atomic_path
from baserate.workflow.model_file import STATE_FAULTS, damaged, read_archive, write_archive
from baserate.workflow.score import Scoring, open_scoring
from baserate.workflow.scoring.pipeline import FittedPipeline
from baserate.workflow.scoring.schema import Schema

if TYPE_CHECKING:
    from baserate.serving.scorer import Scorer
    from baserate.workflow.reports.fit import FitRecord


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Model(FittedPipeline, Reported):
    """Score new rows with what `fit` learned. `load` restores one from its file.

    Attributes:
        schema: The training table's roles, and how its columns were read.
        profiles: For each column, what scoring checks it against.
        predictor: The features, the learner and the calibration.
        label_frequency: What probabilities are divided by, where only some events had a label.
        rule: Which rows to flag.
        pacing: The threshold for rows that come too few at a time to be ranked for a capacity.
        history: How the history features are made, or None.
        case_rule: `rule` with any capacity turned into a threshold, for a case apart from its day.
        fingerprints: Hashes by which a challenge set knows the cases that were trained on.
        figures: The main figures of the report.
        record: Every detail of the validation. It is not saved.

    Examples:
        >>> import baserate as br
        >>> cards = br.datasets.card_transactions(2_000, rate=0.05, fully_labelled=True).table
        >>> model = br.fit(cards["amount", "category", "fraud"], "fraud", learner="logistic")
        >>> model.features
        ['amount', 'category']
    """

    case_rule: Rule
    figures: dict[str, Any]
    record: "FitRecord | None" = field(default=None)

    @property
    def report(self) -> Report:  # type: ignore[override]
        """The full report after `fit`, and a short description after `load`."""
        if self.record is not None:
            return self.record.report
        trained = (
            f"{count(self.figures['rows'])} rows, {count(self.figures['positives'])} positives"
        )
        blocks = [
            Verdict(self.rule.describe(), self.rule.objective.describe(), brief=True),
            Facts(
                [("When fitted", self.figures["verdict"]), ("Features", listed(self.features, 30))],
                brief=True,
            ),
        ]
        return Report(
            f"Model of {self.schema.target}", trained, [Section("Rule", blocks)], self.figures
        )

    @forwards(ScoreOptions)
    def scoring(self, table: Any, **options: Any) -> Scoring:
        """Open and check a table, to write its scores to a file or to report on them.

        Returns:
            An object with `frame()`, `write(path)` and `report`.
        """
        return open_scoring(self, table, choose(ScoreOptions, options))

    @takes(ScoreOptions)
    def apply(self, table: Any, options: ScoreOptions) -> Any:
        """Add `probability`, `flag`, `rank`, the reasons and, with costs, `expected_saving`.

        Returns:
            The same kind of frame as `table`, or a Polars frame for a file.
        """
        return open_scoring(self, table, options).frame()

    @takes(ScoreOptions)
    def explain(self, table: Any, options: ScoreOptions) -> pl.DataFrame:
        """Split each row's log-odds among the model's columns, close to their Shapley values.

        Returns:
            A Polars frame with a column for each of `features`, and `base`. A row adds up to the
            log-odds of its probability.
        """
        return open_scoring(self, table, options).contributions()

    @takes(ScorerOptions)
    def scorer(self, options: ScorerOptions) -> "Scorer":
        """Prepare to decide rows one at a time, in microseconds.

        Returns:
            A scorer, with all that it needs loaded.
        """
        from baserate.serving.scorer import Scorer

        return Scorer(self, options)

    def likely_positives(self, most: int = 1_000) -> pl.DataFrame:
        """List the unlabelled rows most likely to be events, after `fit` with `label_frequency`.

        Parameters:
            most: How many rows to list.

        Returns:
            The rows, likeliest first.
        """
        if self.record is None:
            raise InputError("A model file holds no rows. Ask the model that `fit` returns.")
        return self.record.measured.likely_positives(most)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, whole or not at all.

        Parameters:
            path: Where to write it, by convention ending in `.baserate`.
        """
        with atomic_path(path) as draft:
            write_archive(self.state(), draft)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy holds what the file holds, and none of the training rows."""
        return Model.from_state, (self.state(),)

    def state(self) -> dict[str, Any]:
        """Give what the model file holds.

        Returns:
            Plain values and numeric arrays.
        """
        return {
            "schema": asdict(self.schema),
            "predictor": self.predictor.state(),
            "rule": self.rule.state(),
            "case_rule": self.case_rule.state(),
            "pacing": self.pacing and self.pacing.state(),
            "label_frequency": self.label_frequency,
            "profiles": {name: profile.state() for name, profile in self.profiles.items()},
            "fingerprints": self.fingerprints.state(),
            "figures": self.figures,
            "history": self.history and self.history.state(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Restore a model.

        Parameters:
            state: What `state` gave, in this version or an earlier one.

        Returns:
            The model, without its `record`.
        """
        history = None
        if state.get("history") is not None:
            from baserate.features.history.fitted import FittedHistory

            history = FittedHistory.from_state(state["history"])
        case_rule, pacing = Rule.from_state(state["case_rule"]), state.get("pacing")
        model = cls(
            history=history,
            schema=Schema(**state["schema"]),
            predictor=restore(state["predictor"]),
            rule=Rule.from_state(state["rule"]),
            case_rule=case_rule,
            pacing=Pacing.from_state(pacing) if pacing else Pacing.of(case_rule),
            label_frequency=float(state["label_frequency"]),
            profiles={
                name: Profile.from_state(profile) for name, profile in state["profiles"].items()
            },
            fingerprints=Fingerprints.from_state(state["fingerprints"]),
            figures=dict(state["figures"]),
        )
        if not model._is_whole():
            raise ValueError("its parts do not fit together")
        return model

    def _is_whole(self) -> bool:
        schema, figures = self.schema, self.figures
        names = [schema.time, schema.entity, schema.id, schema.time_zone]
        texts = [
            schema.target,
            figures["verdict"],
            *schema.missing,
            *(n for n in names if n is not None),
        ]
        return (
            all(isinstance(text, str) for text in texts)
            and all(isinstance(figures[name], int) for name in ("rows", "positives"))
            and all(isinstance(kind, dict) for kind in schema.kinds.values())
            and set(self.features)
            <= {*self.profiles, *(self.history.plan.names if self.history else ())}
            and (self.history is None or schema.time is not None)
            and (self.pacing is None or self.pacing.rule.objective == self.rule.objective)
            and 0 < self.label_frequency <= 1
        )


def load(path: str | PathLike[str]) -> Model:
    """Open a model file. Nothing in it is run as code.

    Parameters:
        path: The file that `baserate fit` or `Model.save` wrote.

    Returns:
        The model.

    Examples:
        >>> model = load("out/model.baserate")  # doctest: +SKIP
        >>> queue = model.apply("today.csv")  # doctest: +SKIP
    """
    path = Path(path).expanduser()
    state = read_archive(path)
    try:
        return Model.from_state(state)
    except (InputError, *STATE_FAULTS) as error:
        raise damaged(path, error) from None
