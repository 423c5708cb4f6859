"""Checks on the rows behind the labels."""

from dataclasses import dataclass

import narwhals as nw

from baserate.evidence.labels.distinct_counts import HASH, find_repeats
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.maturity import midnight
from baserate.evidence.labels.states import STATE, LabelStates
from baserate.evidence.tallies import ROWS, sum_by
from baserate.tables import RoleTable, Rows, collect, role, with_hash, with_local

# These say how a row came by its label, so two copies of a case may differ in them.
_ABOUT_THE_LABEL = (
    role.LABEL, role.ID, role.KNOWN_AT, role.REVIEWED, role.REVIEW_PROBABILITY, role.WEIGHT,
)  # fmt: skip


@dataclass(frozen=True)
class IntegrityFinding:
    """The outcome of one check: how many `rows` failed it, in how many `groups`, and which."""

    check: str
    rows: int
    groups: int | None = None
    where: Rows | None = None


def check_rows(role_table: RoleTable, states: LabelStates) -> list[IntegrityFinding]:
    """Run every check that the table's columns allow. Those that pass have no rows."""
    findings = _row_by_row(role_table, states)
    if role_table.has(role.ID):
        findings.insert(0, _duplicate_ids(role_table, sum(states.counts.values())))
    left_out = {*role_table.ignore, *(role_table.names.get(name) for name in _ABOUT_THE_LABEL)}
    if content := [column for column in role_table.table.columns if column not in left_out]:
        findings.insert(role_table.has(role.ID), _opposite_labels(states, content))
    return findings


def _duplicate_ids(role_table: RoleTable, height: int) -> IntegrityFinding:
    column = role_table.names[role.ID]
    repeats = find_repeats(role_table.rows, column, height)
    where = with_local(with_hash(role_table.rows, HASH, [column]), repeats.hashes, HASH)
    return IntegrityFinding("duplicate_ids", repeats.rows, repeats.keys, where)


def _opposite_labels(states: LabelStates, content: list[str]) -> IntegrityFinding:
    """A few columns of times and measurements usually clear a table, far sooner than all would."""
    schema = states.rows.collect_schema()
    telling = [c for c in content if schema[c].is_temporal() or schema[c].is_float()][:3]
    if 0 < len(telling) < len(content) and not (found := _twins(states, telling)).rows:
        return found
    return _twins(states, content)


def _twins(states: LabelStates, content: list[str]) -> IntegrityFinding:
    """Only the positives' hashes come back, and the negatives are matched against them."""
    state = nw.col(STATE)
    hashed = with_hash(states.rows, HASH, content)
    events = with_hash(states.rows.filter(state == State.POSITIVE.value), HASH, content)
    positives = collect(events.group_by(HASH).agg(positives=nw.len()))
    negative = state.is_in([State.CONFIRMED_NEGATIVE.value, State.PRESUMED_NEGATIVE.value])
    twins = with_local(hashed.filter(negative).select(HASH), positives.select(HASH), HASH)
    both = collect(twins.group_by(HASH).agg(negatives=nw.len())).join(positives, HASH)
    decided = hashed.filter(negative | (state == State.POSITIVE.value))
    rows = int((both["positives"] + both["negatives"]).sum())
    return IntegrityFinding(
        "opposite_labels", rows, both.height, with_local(decided, both[[HASH]], HASH)
    )


def _row_by_row(role_table: RoleTable, states: LabelStates) -> list[IntegrityFinding]:
    label, known, happened = nw.col(role.LABEL), nw.col(role.KNOWN_AT), nw.col(role.TIME)
    faults = {}
    if role_table.has(role.KNOWN_AT) and role_table.has(role.TIME):
        # An outcome that is dated by the day alone may seem to precede its row by some hours.
        dated = not role_table.rows.collect_schema()[role.TIME].is_numeric()
        faults["outcome_before_event"] = known < (midnight(happened) if dated else happened)
    if role_table.has(role.KNOWN_AT):
        faults["undated_positives"] = label & known.is_null()
    if role_table.has(role.EXPOSED):
        faults["unexposed_positives"] = label & ~nw.col(role.EXPOSED)
    if role_table.has(role.REVIEWED) and role_table.has(role.REVIEW_PROBABILITY):
        chance = nw.col(role.REVIEW_PROBABILITY).fill_null(0)
        faults["reviewed_without_chance"] = nw.col(role.REVIEWED) & (chance == 0)
        faults["certain_but_unreviewed"] = ~nw.col(role.REVIEWED) & (chance == 1)
    if states.as_of_given and role_table.has(role.TIME):
        faults["after_as_of"] = ~states.labelling.happened(states.as_of)
    if not faults:
        return []
    terms = {name: fault.fill_null(False) for name, fault in faults.items()}
    if "outcome_before_event" in faults:
        terms |= {
            "open": known.is_null(),
            "negative": (~label & (known > happened)).fill_null(False),
        }
    counts = collect(sum_by(role_table.rows, {}, terms)).row(0, named=True)
    findings = [
        IntegrityFinding(name, counts[name], None, role_table.rows.filter(terms[name]))
        for name in faults
    ]
    if counts.get("open") == 0 and counts["negative"]:
        findings.append(IntegrityFinding("closed_only", counts[ROWS]))
    return findings


def rows_to_look_at(role_table: RoleTable, findings: list[IntegrityFinding]) -> Rows:
    """Each row that failed a check: its position from 1, its id, and the check."""
    keys = {"row": nw.col(role.ROW) + 1} | (
        {"id": nw.col(role.ID)} if role_table.has(role.ID) else {}
    )
    failed = [
        (f.where, f.check)
        for f in findings
        if f.rows and f.where is not None and f.check != "after_as_of"
    ]
    nothing = [(role_table.rows.head(0), "")]
    return nw.concat(
        [rows.select(**keys, check=nw.lit(check)) for rows, check in failed or nothing]
    ).sort("check", "row")
