"""Sections on how well scores rank, and on what a rule achieves with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from baserate.decisions import Rule
from baserate.metrics.costing import CostCurve, CostSummary
from baserate.metrics.evaluation import Evaluation, TradeOff
from baserate.metrics.operating import OperatingPoint
from baserate.report import curves
from baserate.report.blocks import Block, Bullets, Cell, Facts, Grid, Section, Text, Tone, Verdict
from baserate.report.formats import cell, count, decimal, interval, listed, number, percent, plural
from baserate.stats import Estimate


@dataclass(frozen=True)
class Outcome:
    """What `rule` achieves on `rows` that did not choose it, kept apart as `method` says."""

    rule: Rule
    method: str
    rows: int
    positives: int
    point: OperatingPoint
    flags_per_day: float | None
    cost: CostSummary | None
    cost_curve: CostCurve | None
    trade_off: list[TradeOff]


def metric_figures(ranking: Evaluation) -> dict[str, Any]:
    names = (
        *("average_precision", "roc_auc", "pr_integral", "prevalence"),
        *("brier", "log_loss", "calibration_slope", "observed_over_expected"),
    )
    return {name: getattr(ranking, name) for name in names}


def performance_figures(ranking: Evaluation, outcome: Outcome | None) -> dict[str, Any]:
    figures = {
        "measured_on": {"rows": ranking.rows, "positives": ranking.positives},
        "skill": ranking.skill,
        "metrics": metric_figures(ranking),
        "calibration": ranking.calibration_curve,
    }
    if outcome is None:
        return figures | {"rule": None}
    return figures | {
        "rule": rule_figures(outcome.rule)
        | {"method": outcome.method, "rows": outcome.rows, "positives": outcome.positives},
        "operating_point": outcome.point,
        "flags_per_day": outcome.flags_per_day,
        "cost": outcome.cost,
        "trade_off": outcome.trade_off,
    }


def rule_figures(rule: Rule) -> dict[str, Any]:
    return {
        "description": str(rule),
        "cutoff": rule.cutoff,
        "min_saving": rule.min_saving,
        "floors_met": rule.floors_met,
        "objective": rule.objective,
    }


def conclusion(
    ranking: Evaluation, outcome: Outcome | None, suspects: Mapping[str, str]
) -> Verdict:
    """The gravest doubt leads."""
    areas = (
        f"Average precision is {decimal(ranking.average_precision.value)}, where guessing "
        f"gives {decimal(ranking.prevalence.value)}."
    )
    if outcome is not None and outcome.cost is not None:
        cost = outcome.cost
        areas = (
            f"On the rows tested the rule costs {number(cost.total.value)} in all, against "
            f"{number(cost.flag_nothing.value)} for flagging nothing and "
            f"{number(cost.flag_everything.value)} for flagging everything. {areas}"
        )
    if not ranking.skill.shown:
        reversed_ = " They rank events last: are they reversed?" * (ranking.roc_auc.high < 0.4)
        text = (
            f"With {plural(ranking.positives, 'positive')} to test on, there is no evidence of "
            f"skill: the scores do no better than chance could.{reversed_} Do not act on them."
        )
        return Verdict("No evidence of skill", text, "bad", brief=True)
    tone: Tone = "caution"
    if suspects:
        headline = f"Check {listed([*suspects], 3)} before you trust these figures"
        areas += (
            f" But {'that column predicts' if len(suspects) == 1 else 'those columns predict'} "
            "the target suspiciously well. If one is filled in only after the outcome, leave it "
            "out with --ignore."
        )
    elif outcome is not None and not outcome.rule.floors_met:
        headline = f"No cutoff reaches {outcome.rule.objective.describe_floors()}"
    elif outcome is None or outcome.cost is None:
        headline, tone = "The scores rank events better than chance", "good"
    elif _shown_to_save(outcome.cost, outcome.rule):
        headline, tone = "The rule pays for itself", "good"
    else:
        headline = "The scores beat chance, but a saving is not shown"
    return Verdict(headline, areas, tone, brief=True)


def _shown_to_save(cost: CostSummary, rule: Rule) -> bool:
    """Under a capacity, flagging everything is no option, so the rule need not beat it."""
    beats_everything = cost.saving_over_everything.low > 0 or rule.objective.capacity is not None
    return cost.saving_over_nothing.low > 0 and beats_everything


def verdict_section(verdict: Verdict, ranking: Evaluation, outcome: Outcome | None) -> Section:
    tiles: list[tuple[str, Cell | str]] = [
        ("Average precision", cell(ranking.average_precision, decimal)),
        ("ROC AUC", cell(ranking.roc_auc, decimal)),
    ]
    if outcome is None:
        why = Text("There are too few positives to choose a rule on some and test it on others.")
        return Section("Verdict", [verdict, Facts(tiles, True, brief=True), why])
    point = outcome.point
    acting = [
        ("Events caught", cell(point.recall)),
        ("Flags that are right", cell(point.precision)),
    ]
    if point.money_recall is not None:
        acting.insert(1, ("Money caught", cell(point.money_recall, counts=False)))
    if outcome.cost is not None:
        acting.append(("Saving", cell(outcome.cost.saving_over_nothing, number, counts=False)))
    blocks = [
        verdict,
        Verdict(outcome.rule.describe(), outcome.rule.objective.describe(), brief=True),
        Facts([*acting, *tiles], tiles=True, brief=True),
        _against_baselines(outcome),
    ]
    return Section("Verdict", blocks)


def _against_baselines(outcome: Outcome) -> Grid:
    counts, cost = outcome.point.counts, outcome.cost
    events, others = counts.tp + counts.fn, counts.fp + counts.tn
    policies = {
        "Flag nothing": (0, 0, cost and cost.flag_nothing),
        "This rule": (counts.tp, counts.fp, cost and cost.total),
        "Flag everything": (events, others, cost and cost.flag_everything),
    }
    rows = [
        [name, *map(count, (caught + alarms, caught, events - caught, alarms))]
        + ([cell(total, number, counts=False)] if total else [])
        for name, (caught, alarms, total) in policies.items()
    ]
    caption = f"On {plural(outcome.rows, 'row')} that had no part in choosing the rule"
    if round(events + others) != outcome.rows:
        caption += f", which stand for {plural(events + others, 'case')}"
    caption += "."
    if outcome.flags_per_day is not None:
        caption += f" The rule raises {number(outcome.flags_per_day, 2)} flags a day on average."
    headers = ["Policy", "Flags", "Caught", "Missed", "False alarms", *["Cost"] * bool(cost)]
    return Grid(headers, rows, caption, highlight=1, brief=True)


def operating_section(outcome: Outcome) -> Section:
    point, counts = outcome.point, outcome.point.row_counts
    rates: dict[str, Estimate | None] = {
        "Recall (sensitivity)": point.recall,
        "Precision": point.precision,
        "Specificity": point.specificity,
        "Rows flagged": point.flag_rate,
    }
    facts: list[tuple[str, Cell | str]] = [(n, cell(rate)) for n, rate in rates.items() if rate]
    if point.money_recall is not None:
        facts.insert(1, ("Share of money caught", cell(point.money_recall)))
    accuracy, always = cell(point.accuracy), cell(point.always_negative_accuracy)
    facts += [
        ("Lift over flagging at random", cell(point.lift, number)),
        ("F1", cell(point.f1, decimal)),
        ("Accuracy", accuracy),
        ("Accuracy of always saying no", always),
    ]
    confusion = [
        ["Flagged", count(counts.tp), count(counts.fp)],
        ["Not flagged", count(counts.fn), count(counts.tn)],
    ]
    sizes = f"{plural(outcome.rows, 'row')} with {plural(outcome.positives, 'positive')}"
    blocks: list[Block] = [
        Text(f"{outcome.method} It is measured on {sizes}."),
        Bullets(_missed_floors(outcome), brief=True),
        Facts(facts),
        Grid(["Rows", "Positive", "Negative"], confusion),
        _trade_off(outcome),
    ]
    return Section("Operating point", blocks)


def _missed_floors(outcome: Outcome) -> list[str]:
    found = {name: getattr(outcome.point, name) for name in outcome.rule.objective.floors}
    return [
        f"On rows that did not choose the rule, {name} was {percent(found[name].value)} "
        f"({interval(found[name])}), under the floor of {percent(floor)}."
        for name, floor in outcome.rule.objective.floors.items()
        if found[name].value < floor
    ]


def _trade_off(outcome: Outcome) -> Grid:
    def line(name: str, point: OperatingPoint, cost: CostSummary | None) -> list[Cell | str]:
        rates = map(cell, (point.flag_rate, point.recall, point.precision))
        saving = [cell(cost.saving_over_nothing, number, counts=False)] if cost else []
        return [name, *rates, *saving]

    rows = [line("This rule", outcome.point, outcome.cost)]
    rows += [line(f"{one.cutoff:.4g}", one.point, one.cost) for one in outcome.trade_off]
    headers = ["Cutoff", "Rows flagged", "Recall", "Precision", *["Saving"] * bool(outcome.cost)]
    caption = (
        "The trade-off: plain cutoffs on the same rows, with no capacity. A line picked from this "
        "table will look a little better here than on new rows."
    )
    return Grid(headers, rows, caption, highlight=0)


def curves_section(ranking: Evaluation, outcome: Outcome | None) -> Section:
    point = outcome and outcome.point
    facts: list[tuple[str, Cell | str]] = [
        ("Event rate", cell(ranking.prevalence)),
        ("Average precision", cell(ranking.average_precision, decimal)),
        ("Area under the PR curve", cell(ranking.pr_integral, decimal)),
        ("ROC AUC", cell(ranking.roc_auc, decimal)),
    ]
    if ranking.restated:
        facts[0] = ("Event rate", Cell(percent(ranking.prevalence.value), "as given"))
    plots = [curves.pr_plot({"": ranking}, point), curves.roc_plot({"": ranking}, point)]
    if outcome is not None and outcome.cost is not None and outcome.cost_curve is not None:
        plots.append(curves.cost_plot(outcome.cost_curve, outcome.cost, outcome.point))
    else:
        plots.append(curves.gain_plot(ranking, point))
    notes = ["The scores are not probabilities, so their calibration is not measured."]
    if ranking.is_probability:
        plots.append(curves.calibration_plot(ranking.calibration_curve))
        facts += [
            ("Events for each one predicted", cell(ranking.observed_over_expected, number)),
            ("Calibration slope", cell(ranking.calibration_slope, number)),
            ("Brier score", cell(ranking.brier, number, counts=False)),
            ("Log loss", cell(ranking.log_loss, number, counts=False)),
        ]
        notes = _calibration_faults(ranking)
    measured = f"On {plural(ranking.rows, 'row')} with {plural(ranking.positives, 'positive')}."
    if outcome is not None and outcome.rule.ranks_by_saving:
        measured += (
            " The rule weighs each row's cost, so it lies off the curves: it gives up small "
            "events to catch large ones."
        )
    elif outcome is not None and (outcome.rows < ranking.rows or outcome.rule.objective.capacity):
        measured += " The rule may lie off the curves, as its cutoff differs by period."
    blocks = [Text(measured), *plots, Facts(facts), Bullets(notes, brief=ranking.is_probability)]
    return Section("Ranking and calibration", blocks)


def _calibration_faults(ranking: Evaluation) -> list[str]:
    ratio, slope = ranking.observed_over_expected, ranking.calibration_slope
    faults = []
    if ratio.low > 1 or ratio.high < 1:
        side = "low" if ratio.value > 1 else "high"
        faults.append(
            f"The probabilities run {side}: {number(ratio.value, 2)} events came for "
            "each one predicted."
        )
    if ranking.skill.shown and (slope.low > 1.1 or slope.high < 0.9):
        side = "timid" if slope.value > 1 else "extreme"
        faults.append(f"The probabilities are too {side}: the slope is {number(slope.value, 2)}.")
    return faults
