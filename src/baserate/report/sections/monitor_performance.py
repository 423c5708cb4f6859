"""The part of `monitor`'s report that says whether the model still works."""

from baserate._utils.formatting import Format, decimal, listed, moment, number, percent, plural
from baserate.monitoring.causes import CANNOT_TELL, NOT_SHOWN
from baserate.monitoring.performance.verdict import (
    MEND_INPUTS,
    RECALIBRATE,
    RETRAIN,
    MonitoredMeasure,
    Performance,
)
from baserate.report.blocks import Block, Cell, Grid, Text, Verdict, cell
from baserate.stats import Estimate

_MEASURES: dict[str, tuple[str, Format]] = {
    "recall": ("Recall", percent),
    "money_recall": ("Share of money caught", percent),
    "precision": ("Precision", percent),
    "saving": ("Saving per 1,000 rows", number),
    "ranking": ("Ranking (ROC AUC)", decimal),
    "calibration": ("Observed ÷ expected", number),
}
WHY_STRICTER = "A yes takes more evidence than the intervals do, since it allows for reruns."
_REMEDIES = {
    MEND_INPUTS: "Check the broken inputs below first: retraining on them would not help.",
    RECALIBRATE: "It still ranks rows as well as it did, so recalibrating it on recent rows and "
    "choosing the cutoff again should do.",
    RETRAIN: "Retrain it on recent rows: recalibrating would not be enough.",
    CANNOT_TELL: "It is too early to tell whether recalibrating would do, which takes scores and "
    "more labels. Retraining is the safe choice.",
}


def performance_verdict(found: Performance) -> Verdict:
    judged = plural(found.positives, "labelled positive")
    suspects = [_fall(name, one) for name, one in found.measures.items() if one.suspect]
    if found.verdict == CANNOT_TELL and suspects:
        text = " ".join([*suspects, f"With {judged}, that is short of an alarm. Look again soon."])
        return Verdict("The model may be getting worse.", text, "caution", brief=True)
    if found.verdict == CANNOT_TELL:
        text = (
            f"With {judged} since the date, there is no fair comparison. Look again with more "
            "labels, or with a longer baseline."
        )
        return Verdict(
            "Cannot tell yet whether the model still works.", text, "caution", brief=True
        )
    if found.verdict == NOT_SHOWN:
        text = f"Judged on {judged} since the date."
        return Verdict("No sign that the model has got worse.", text, "good", brief=True)
    falls = [_fall(name, one) for name, one in found.measures.items() if one.worse]
    moved = listed(found.moved_inputs)
    inputs = f"Inputs that moved: {moved}." if moved else "No watched input moved."
    text = " ".join([*falls, inputs, _REMEDIES[found.remedy or CANNOT_TELL]])
    return Verdict("Alarm: the model has got worse.", text, "bad", brief=True)


def _fall(name: str, measure: MonitoredMeasure) -> str:
    title, form = _MEASURES[name]
    standards = {"before": measure.before, "in its report": measure.promised}
    known = [f"{form(one.value)} {when}" for when, one in standards.items() if one and one.defined]
    return f"{title} is {form(measure.after.value)}{_where(measure)}, against {listed(known)}."


def _where(measure: MonitoredMeasure) -> str:
    where = f" in {measure.slice}" if measure.slice else ""
    return where + ("" if measure.start is None else f" from about {moment(measure.start)}")


def performance_blocks(found: Performance) -> list[Block]:
    if not found.measures:
        return []
    promised = any(one.promised for one in found.measures.values())
    rows: list[list[Cell | str]] = []
    for name, one in found.measures.items():
        title, form = _MEASURES[name]
        figures = [*[one.promised] * promised, one.before, one.after]
        worse = Cell("yes", tone="bad") if one.worse else _short_of_alarm(name, one)
        rows.append([Cell(title, _where(one).strip()), *(_figure(f, form) for f in figures), worse])
    headers = ["MonitoredMeasure", *["In its report"] * promised, "Before", "Since", "Worse?"]
    caption = f"Each figure allows for the labels that are still to come. {WHY_STRICTER}"
    blocks: list[Block] = [Grid(headers, rows, caption, (0, len(headers) - 1), brief=True)]
    if found.trained_until is not None:
        text = (
            f"The model was trained on rows up to {moment(found.trained_until)}. They would "
            "flatter it, so only later rows count here, except for calibration."
        )
        blocks.append(Text(text, brief=True))
    return blocks


def _short_of_alarm(name: str, measure: MonitoredMeasure) -> str:
    if measure.e_value is None:
        return "cannot tell"
    if measure.suspect:
        return "perhaps"
    # "No sign" would contradict two intervals that do not overlap.
    standards = (measure.before, measure.promised) if name != "calibration" else ()
    lower = any(one and measure.after.high < one.low for one in standards)
    return "lower so far" if lower else "no sign"


def _figure(estimate: Estimate | None, form: Format) -> Cell | str:
    return cell(estimate, form) if estimate and estimate.defined else "–"
