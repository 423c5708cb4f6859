"""The section on what the rule does for whole entities."""

from baserate._utils.formatting import count, number, plural
from baserate.decisions.entity_evaluation import EntityEvaluation
from baserate.report.blocks import Block, Cell, Facts, Grid, Section, Text, cell


def entities_section(found: EntityEvaluation, name: str = "entity") -> Section:
    """`name` is the entity's column."""
    outcomes = found.outcomes
    time = _duration if outcomes.dated else number
    unit = "" if outcomes.dated else ", in the units of --time"
    facts: list[tuple[str, Cell | str]] = [("Affected entities caught", cell(outcomes.caught))]
    notes = [
        f"{plural(outcomes.affected, 'entity', 'entities')} ({name}) had an event. The rule's "
        f"{plural(found.events_caught, 'correct flag')} fell on {count(found.entities_caught)} of "
        "them. An entity's first alert is the first of its events that is flagged."
    ]
    if outcomes.money_lost is not None:
        facts.append(("Money lost before the first alert", cell(outcomes.money_lost)))
        notes.append("The money lost includes that of the entities that get no alert.")
    if outcomes.warning_time is not None and found.events_are_countdowns:
        facts.append((f"Mean warning time{unit}", cell(outcomes.warning_time, time)))
        notes.append(
            "The warning time (lead time) runs from the start of the unbroken flags to the last "
            "row of a run of events, for the runs that get an alert."
        )
    elif outcomes.time_to_alert is not None:
        facts.append((f"Mean time to the first alert{unit}", cell(outcomes.time_to_alert, time)))
    blocks: list[Block] = [Facts(facts, brief=True), Text(" ".join(notes))]
    if found.precision_at:
        blocks.append(_precision_grid(found))
    return Section("By entity", blocks)


def _duration(days: float) -> str:
    units = {"day": 1, "hour": 24, "minute": 1_440}
    unit = next((unit for unit, in_a_day in units.items() if days * in_a_day >= 1), "minute")
    size = number(days * units[unit], 2)
    return f"{size} {unit}{'s' * (size != '1')}" if days else "0"


def _precision_grid(found: EntityEvaluation) -> Grid:
    rows: list[list[Cell | str]] = [[count(k), cell(p)] for k, p in found.precision_at.items()]
    caption = (
        f"If the top entities of each {found.per} were reviewed, whatever the cutoff: the share "
        f"that had an event that {found.per} (precision at k). One that is caught is left out "
        "from then on."
    )
    return Grid([f"Entities reviewed each {found.per}", "Precision"], rows, caption)
