"""The section on faults in the rows and labels."""

from collections.abc import Sequence
from typing import Any

from baserate._utils.formatting import count, moment, number, plural
from baserate.evidence.labels.gaps import Gap
from baserate.evidence.labels.integrity import IntegrityFinding
from baserate.evidence.labels.label_join import LabelJoin
from baserate.report.blocks import Block, Bullets, Facts, Section, Text, Verdict

_MOST_GAPS = 8
_ABOUT_GAPS = (
    "A gap can mean a missed join, labels that are still to come, or an event that is really "
    "absent there. Check it at the source before those rows count as negative."
)
# What each check is called when it passes, and what it says when it fails.
_WORDS = {
    "duplicate_ids": (
        "duplicate ids",
        "{rows} share an id with another ({groups} in all). A join may have repeated them.",
    ),
    "opposite_labels": (
        "identical rows with opposite labels",
        "{rows} are identical to a row with the opposite label ({groups} in all). Either a label "
        "is wrong, or the columns cannot tell these cases apart.",
    ),
    "outcome_before_event": (
        "outcomes dated before their events",
        "{rows} have an outcome dated before the event. Check the time zones and the join. They "
        "are left out of the delay curve.",
    ),
    "undated_positives": (
        "positives without a date",
        "{rows} are positive without a date for the outcome. They count as known at once.",
    ),
    "unexposed_positives": (
        "positives that had no exposure",
        "{rows} are positive, yet marked as not exposed. They count as unexposed.",
    ),
    "reviewed_without_chance": (
        "reviews outside the review plan",
        "{rows} were reviewed with no chance of review on record. They stand only for themselves.",
    ),
    "certain_but_unreviewed": (
        "reviews that never took place",
        "{rows} had a review probability of 1 and were not reviewed.",
    ),
    "after_as_of": (
        "rows after the as-of date",
        "{rows} happened after the as-of date. They count as pending, and in no rate.",
    ),
    "closed_only": (
        "a table of closed cases only",
        "Every row has an outcome date, so the table may hold only closed cases. Its recent "
        "periods would then lack their slow cases, and its early ones any that closed before the "
        "records began. Add the open cases, with a blank outcome date.",
    ),
}


def integrity_figures(findings: Sequence[IntegrityFinding], gaps: Sequence[Gap]) -> dict[str, Any]:
    checks = {found.check: {"rows": found.rows, "groups": found.groups} for found in findings}
    return {**checks, "label_gaps": gaps}


def integrity_section(
    findings: Sequence[IntegrityFinding],
    gaps: Sequence[Gap],
    join: LabelJoin | None,
    searched: bool,
) -> Section:
    """`searched` says whether there were times or slices in which to look for gaps."""
    faults = [_failure(found) for found in findings if found.rows]
    faults += [_gap(gap) for gap in gaps[:_MOST_GAPS]]
    if len(gaps) > _MOST_GAPS:
        faults.append(f"{plural(len(gaps) - _MOST_GAPS, 'more gap')} in the JSON report.")
    faults += _join_faults(join) if join else []
    passed = [_WORDS[found.check][0] for found in findings if not found.rows]
    passed += ["gaps in the labels"] * (searched and not gaps)
    blocks: list[Block] = []
    if faults:
        headline = f"{plural(len(faults), 'thing')} to check."
        blocks += [Verdict(headline, tone="caution", brief=True), Bullets(faults, brief=True)]
    if gaps:
        blocks.append(Text(_ABOUT_GAPS, brief=True))
    if passed:
        blocks.append(Text(f"Looked for and not found: {'; '.join(passed)}.", brief=not faults))
    if join:
        blocks.append(_join_facts(join))
    return Section("Integrity", blocks or [Text("No check applies. Pass --id, --time or --by.")])


def _failure(found: IntegrityFinding) -> str:
    noun = "id" if found.check == "duplicate_ids" else "group"
    text = _WORDS[found.check][1]
    if found.rows == 1:
        for many, one in (("are", "is"), ("have", "has"), ("were", "was")):
            text = text.replace(f"{{rows}} {many}", f"{{rows}} {one}")
    return text.format(rows=plural(found.rows, "row"), groups=plural(found.groups or 0, noun))


def _gap(gap: Gap) -> str:
    rows, expected = plural(gap.rows, "row"), f"about {number(gap.expected, 2)} were expected"
    if gap.first is None or gap.last is None:
        return f"No {gap.lacks} at all in {gap.slice}: {rows}, where {expected}."
    place = f" in {gap.slice}" if gap.slice else ""
    return (
        f"{gap.lacks.capitalize()} stop{place} from {moment(gap.first)} to {moment(gap.last)}: "
        f"{count(gap.observed)} in {rows}, where {expected}."
    )


def join_blocks(join: LabelJoin) -> list[Block]:
    """How a second file's labels met the rows, for a report without an integrity section."""
    return [_join_facts(join), Bullets(_join_faults(join), brief=True)]


def _join_faults(join: LabelJoin) -> list[str]:
    faults = []
    if join.unmatched_keys:
        faults.append(
            f"{plural(join.unmatched_keys, 'key')} in the labels file, "
            f"{count(join.unmatched_positives)} of them positive, matched no row. Check that both "
            "files write ids alike."
        )
    if join.duplicate_keys:
        faults.append(
            f"The labels file repeats {plural(join.duplicate_keys, 'key')}, "
            f"{count(join.conflicting_keys)} with both outcomes. Each counts once, as positive if "
            "any of its lines is."
        )
    return faults


def _join_facts(join: LabelJoin) -> Facts:
    pairs = [
        ("Labels file", f"{plural(join.lines, 'line')}, {plural(join.keys, 'key')}"),
        ("Keys that match no row", count(join.unmatched_keys)),
        ("Repeated keys", count(join.duplicate_keys)),
        ("Rows that it does not list", f"{count(join.unlisted_rows)}, taken as {join.unlisted}"),
    ]
    return Facts(pairs, brief=True)
