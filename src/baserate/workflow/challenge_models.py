"""What a challenge set can test: a fitted model, or a file of some other model's scores."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate.challenge.contents import Contents
from baserate.challenge.fingerprints import Overlap
from baserate.challenge.gate import Answers
from baserate.challenge.hashing import key_text
from baserate.challenge.holdout import cases_in
from baserate.errors import InputError
from baserate.evidence.score_columns import FLAG, SCORE, with_answers
from baserate.options.history import Past
from baserate.options.monitoring import CaseColumns, ChallengeRunOptions
from baserate.options.reading import Reading
from baserate.tables import collect, open_table, open_with_roles
from baserate.tables.engines.operations import reduce_batches
from baserate.tables.io.paths import is_table_file

if TYPE_CHECKING:
    from baserate.workflow.model import Model
    from baserate.workflow.score import Scoring

CASE_KEY = "baserate_case"
"""The key column of a set that was made without --id."""


def open_candidate(
    source: object, options: ChallengeRunOptions, name: str | None
) -> "FittedModel | ScoreFile":
    """Tell a model, or its file, from a table of scores."""
    if not isinstance(source, str | os.PathLike):
        if hasattr(source, "fingerprints"):  # Importing `Model` would slow a run on scores.
            return FittedModel(name or "the model", as_model(source), options)
        return ScoreFile(name or "the scores", source, options)
    if is_table_file(Path(source)):
        return ScoreFile(name or str(source), source, options)
    return FittedModel(name or str(source), as_model(source), options)


def as_model(source: object) -> "Model":
    """Load a model file, or pass a model through."""
    from baserate.workflow.model import Model, load

    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return load(source)
    raise InputError(
        f"The model must be one from baserate.fit, or its file, and got a {type(source).__name__}. "
        "For any other model, add its scores to the table and pass --score."
    )


def unchecked_scoring(model: "Model", table: object, past: Past, **reading: object) -> "Scoring":
    """Open a table for `model` without refusing columns that have moved since training."""
    earlier = past.values_of(Past) if model.history else {}
    return model.scoring(table, accept_change=list(model.profiles), **reading | earlier)


@dataclass(frozen=True)
class FittedModel:
    name: str
    model: "Model"
    options: ChallengeRunOptions

    @property
    def needs(self) -> list[str]:
        return list(self.model.columns)

    def trained_on(self, contents: Contents) -> Overlap:
        keys = contents.settings
        return self.model.fingerprints.find(
            contents.cells,
            id=keys.id,
            entity=keys.entity,
            time=self.model.schema.time,
            events=contents.cases["positive"].to_numpy(),
        )

    def answer(self, contents: Contents) -> Answers:
        # Hard cases are unlike the training rows on purpose, and are no queue for a cap to cut.
        inputs = unchecked_scoring(self.model, contents.cells, self.options).inputs
        chances = self.model.probabilities(inputs, self.options.jobs)
        flags = self.model.case_rule.assess(chances, inputs).eligible
        return _answers(self.name, contents, pl.Series(chances), pl.Series(flags))


@dataclass(frozen=True)
class ScoreFile:
    name: str
    source: Any
    options: ChallengeRunOptions
    needs: tuple[str, ...] = ()

    def trained_on(self, contents: Contents) -> Overlap:
        if self.options.trained_on is None:
            return Overlap.of(contents.cases.height, {})
        options, keys = self.options, contents.settings
        roles = CaseColumns(
            target=options.target, positive=options.positive, **options.values_of(Reading)
        )
        text = [name for name in (keys.id, keys.entity) if name]
        training = open_with_roles(options.trained_on, roles, text=text)
        return cases_in(contents, training.table, training.rows, options.time)

    def answer(self, contents: Contents) -> Answers:
        key = contents.settings.id or CASE_KEY
        table = open_table(self.source, self.options, needed=[key], text=[key])
        if key == CASE_KEY and not table.find(key):
            raise InputError(
                f"This set was made without --id, so scores are joined by {key!r}, which "
                f"{table.name} lacks. Score the file from: challenge export"
            )
        rows = with_answers(table, table.rows, self.options).filter(~nw.col(FLAG).is_null())
        if collect(rows.select(FLAG).head(1)).is_empty():
            raise InputError(f"{table.name} has no flags. Pass --flag, or --score and --cutoff.")
        rows = rows.select(SCORE, FLAG, key=nw.col(table.column(key, "id")))
        schema = {SCORE: pl.Float64, FLAG: pl.Boolean, "key": pl.String}
        keys = key_text(contents.cases["key"])
        given = reduce_batches(rows, partial(_of_cases, keys), _stacked, schema)
        found = keys.to_frame().join(
            given.unique(["key", FLAG]), on="key", how="left", maintain_order="left"
        )
        if found.height > contents.cases.height:
            twice = found.filter(pl.col("key").is_duplicated())["key"][0]
            raise InputError(f"{table.name} both flags and passes case {twice!r}. Keep one row.")
        if missing := found[FLAG].null_count():
            raise InputError(
                f"{table.name} has no answer for {missing:,} of the {found.height:,} cases, and "
                "a result on the rest could be hand-picked. Score all of: challenge export"
            )
        return _answers(self.name, contents, found[SCORE], found[FLAG])


def _of_cases(keys: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(key=key_text(rows["key"])).filter(pl.col("key").is_in(keys.implode()))


def _stacked(rows: pl.DataFrame) -> pl.DataFrame:
    return rows


def _answers(name: str, contents: Contents, scores: pl.Series, flags: pl.Series) -> Answers:
    picked_at = contents.cases["picked_at"].to_numpy()
    # A file may hold the scores rounded, or none: then any proposed case may be its own choice.
    own = np.isclose(scores.to_numpy(), picked_at, rtol=1e-5, atol=1e-6)
    picked = own | (scores.is_null().to_numpy() & ~np.isnan(picked_at))
    table = {"number": contents.cases["number"], "flagged": flags.cast(bool), "picked": picked}
    return Answers(name, pl.DataFrame(table))
