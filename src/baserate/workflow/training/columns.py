"""Which of a table's columns a learner may see, and which may show that rows are dependent."""

from dataclasses import dataclass, replace

from baserate.errors import InputError
from baserate.features.dependence import Dependence, find_dependence
from baserate.features.leakage import find_leaks
from baserate.features.screening import screen_typed, stands_in_for
from baserate.tables import role
from baserate.workflow.dataset import Dataset
from baserate.workflow.scoring.queue import FLAG, PROBABILITY, RANK, SAVING
from baserate.workflow.subsampling.uniform import Sample

SCORE_COLUMNS = (PROBABILITY, FLAG, SAVING, RANK)
_AFTERWARDS = "part of how the label came about"
_ROLES = {
    role.ID: "the id",
    role.ENTITY: "the entity, which only decides the split",
    role.WEIGHT: "the weight",
    role.KNOWN_AT: _AFTERWARDS,
    role.REVIEWED: _AFTERWARDS,
    role.REVIEW_PROBABILITY: _AFTERWARDS,
    role.STATEMENT_DATE: _AFTERWARDS,
    role.EXPOSED: _AFTERWARDS,
}
_NAMED_AFTERWARDS = ("known_at", "reviewed", "review_probability", "review_stratum")


@dataclass(frozen=True)
class Selection:
    """The table's own `features`. `left_out` and `suspects` give a reason for each of theirs.

    `decisive` are the suspects that would explain the figures by themselves.
    """

    features: list[str]
    left_out: dict[str, str]
    suspects: dict[str, str]
    decisive: list[str]
    dependence: Dependence

    def without(self, reasons: dict[str, str]) -> "Selection":
        features = [name for name in self.features if name not in reasons]
        suspects = {name: why for name, why in self.suspects.items() if name in features}
        decisive = [name for name in self.decisive if name in features]
        return Selection(features, self.left_out | reasons, suspects, decisive, self.dependence)

    def require_features(self) -> None:
        if not self.features:
            first = [*self.left_out.items()][:5]
            reasons = "".join(f" {name!r} is {why.rstrip('.')}." for name, why in first)
            raise InputError(f"No column is left to learn from.{reasons} Add some, or use --keep.")


def select_columns(sample: Sample, kept: list[str], *, search: bool) -> Selection:
    """Screen the columns, check them for leaks and, with `search`, look for dependence in them."""

    def unless_kept(reasons: dict[str, str]) -> dict[str, str]:
        return {name: why for name, why in reasons.items() if name not in kept}

    rows, table = sample.split_rows, sample.table
    by_role = unless_kept(sample.replaced | reasons_by_role(sample))
    age = sample.names[role.TIME] if sample.time_is_age else ""
    if sample.history is None:  # History has a feature for the age.
        by_role.pop(age, None)
    by_role |= dict.fromkeys(sample.role_table.ignore, "named in --ignore")
    by_role.pop(sample.names[role.LABEL], None)
    # Sorted, so that the order of the columns in the file changes nothing.
    columns = set(table.columns) - {sample.names[role.LABEL], *by_role}
    frame = rows.select(sorted(columns, key=lambda name: (name.casefold(), name)))
    doubts = screen_typed(frame, times=sample.times)
    if role.ENTITY in rows.columns:
        stand_ins = (c.name for c in frame.drop(doubts) if stands_in_for(c, rows[role.ENTITY]))
        doubts |= dict.fromkeys(stand_ins, f"stands in for {sample.names[role.ENTITY]}")
    leaks = find_leaks(frame.drop(unless_kept(doubts)), sample.y, sample.sampling_weight)
    doubts |= {name: f"an outcome: {evidence}" for name, evidence in leaks.outcomes.items()}
    suspects, decisive = leaks.suspects | leaks.outcomes, [*leaks.outcomes, *leaks.decisive]
    chosen = Selection(
        frame.columns, by_role, suspects, list(dict.fromkeys(decisive)), Dependence()
    )
    chosen = chosen.without(unless_kept(doubts))
    if not search:
        return chosen
    ignored = set(sample.role_table.ignore) - {*table.parse_errors, *sample.names.values()}
    found = find_dependence(
        rows,
        (columns | ignored) - {*leaks.outcomes, *leaks.one_sided},
        features=chosen.features,
        lasting=[*kept, *(sample.history.summary.raw_keys if sample.history else ())],
        not_clocks=ignored | {age, sample.names.get(role.EXPOSURE, "")},
        negative_weight=sample.negative_weight,
    )
    return replace(chosen, dependence=sample.named(found)).without(unless_kept(found.left_out))


def reasons_by_role(dataset: Dataset) -> dict[str, str]:
    """Name the columns that play a role or were written afterwards, each with its reason."""
    role_table, columns = dataset.role_table, dataset.table.columns
    named = {name: _AFTERWARDS for name in columns if name.casefold() in _NAMED_AFTERWARDS}
    if set(SCORE_COLUMNS[:2]) <= set(columns):
        named |= {name: "written by an earlier score" for name in SCORE_COLUMNS if name in columns}
    reasons = {
        name: f"unreadable: {why}" for name, why in role_table.table.parse_errors.items()
    } | named
    reasons |= {role_table.names[name]: why for name, why in _ROLES.items() if role_table.has(name)}
    if role_table.has(role.TIME) and role_table.rows.collect_schema()[role.TIME].is_numeric():
        reasons[role_table.names[role.TIME]] = "a raw time, which only decides the split"
    if role.SYNTHETIC in columns:
        reasons[role.SYNTHETIC] = "written by resample"
    return reasons
