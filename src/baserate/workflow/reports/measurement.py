"""The parts of a report that `fit` and `evaluate` share."""

from typing import Any

from baserate._utils.formatting import count, percent, plural
from baserate.evidence.validation.design import Sampling
from baserate.report.blocks import Block, Bullets, Section, Text
from baserate.report.sections.entities import entities_section
from baserate.report.sections.groups import groups_section
from baserate.report.sections.integrity import join_blocks
from baserate.report.sections.labels import state_blocks, state_figures
from baserate.report.sections.review import review_section
from baserate.report.sections.slices import slice_figures, slices_section
from baserate.report.sections.unlabelled import unlabelled_section
from baserate.tables import role
from baserate.workflow.measurement import Measurement


def subtitle(measured: Measurement) -> str:
    role_table, states = measured.sample.role_table, measured.sample.states.counts
    sizes = plural(sum(states.values()), "row"), plural(states["positive"], "positive")
    return f"{', '.join(sizes)} ({role_table.names[role.LABEL]} = {role_table.positive})"


def labels_section(measured: Measurement, remarks: list[str]) -> Section:
    sample = measured.sample
    target, positives = sample.names[role.LABEL], int(sample.y.sum())
    used = positives + sample.negatives if sample.reduction else len(sample.y)
    text = (
        f"The event is {target} = {sample.role_table.positive}. It is in {count(positives)} of the "
        f"{plural(used, 'row')} used ({percent(positives / used)})."
    )
    blocks: list[Block] = [
        Text(text, brief=True),
        Bullets([*_remarks(measured), *remarks], brief=True),
        *state_blocks(sample.states),
    ]
    return Section("Labels", [*blocks, *(join_blocks(sample.join) if sample.join else [])])


def _remarks(measured: Measurement) -> list[str]:
    sample, states = measured.sample, measured.sample.states
    aside = sum(states.counts.values()) - sum(states.usable_counts.values())
    remarks = []
    if aside:
        causes = {
            "a blank target": states.counts["unknown"],
            "an outcome that could still change": states.as_of is not None,
            "no chance to show the event": states.counts["unexposed"],
        }
        why = " or ".join(cause for cause, applies in causes.items() if applies)
        remarks.append(
            f"Set aside, and never counted as negative: {plural(aside, 'row')} with {why}."
        )
    if measured.sampling is not None:
        remarks.append(_sampling_remark(measured.sampling))
    if sample.reviewed_only:
        remarks.append(
            "Only reviewed rows have a label, so each counts for the inverse of its review "
            "probability."
        )
    if sample.prevalence is not None:
        restated = "Probabilities, precision" if measured.cross_validated else "Precision"
        remarks.append(
            f"{restated} and costs are restated at the true rate of {percent(sample.prevalence)}."
        )
    if measured.frequency is not None:
        remarks.append(
            f"Figures are for the event itself, taking {percent(measured.frequency.value)} of "
            "events to have a label."
        )
    return remarks


def evidence_sections(measured: Measurement) -> list[Section]:
    sections = [
        measured.by_entity
        and entities_section(measured.by_entity, measured.sample.names[role.ENTITY]),
        measured.slices and slices_section(measured.slices),
        measured.groups and groups_section(measured.groups),
        measured.review and review_section(measured.review),
        measured.corrected and unlabelled_section(measured.corrected),
    ]
    return [section for section in sections if isinstance(section, Section)]


def label_figures(measured: Measurement) -> dict[str, Any]:
    sample, states = measured.sample, measured.sample.states
    return {
        "rows": sum(states.counts.values()),
        "positives": states.counts["positive"],
        "target": sample.names[role.LABEL],
        "positive": sample.role_table.positive,
        **state_figures(states),
        "join": sample.join,
        "sampling": measured.sampling,
        **(slice_figures(measured.slices) if measured.slices else {}),
        "by_entity": measured.by_entity,
        "groups": measured.groups,
        "review": measured.review,
        "unlabelled": measured.corrected,
        "notes": sample.table.notes,
    }


def _sampling_remark(sampling: Sampling) -> str:
    exact = "Counts of rows, states and slices" + ", and the areas," * sampling.exact_areas
    return (
        f"The table is large, so {count(sampling.negatives_drawn)} of its "
        f"{plural(sampling.negatives, 'negative')} were sampled, beside every positive. "
        f"{count(sampling.negatives_certain)} of them, mostly those that score highest, stand for "
        f"themselves, and the others for up to {count(sampling.largest_weight)} rows each. "
        f"{exact} are exact, and intervals allow for the sampling."
    )
