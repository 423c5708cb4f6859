"""Sections on how well scores rank, and on what a rule achieves with them."""

from typing import Any

from baserate._utils.formatting import count, decimal, interval, number, percent, plural
from baserate.decisions import Rule
from baserate.decisions.rule_evaluation import RuleOutcome
from baserate.evidence.validation.verdict import level_is_off, slope_is_off
from baserate.metrics.costing import CostSummary
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.operating import OperatingPoint
from baserate.report.blocks import Block, Bullets, Cell, Facts, Grid, Section, Text, cell
from baserate.report.sections import curves
from baserate.stats import Estimate


def metric_figures(ranking: Evaluation) -> dict[str, Any]:
    names = (
        *("average_precision", "roc_auc", "pr_integral", "prevalence"),
        *("brier", "log_loss", "calibration_slope", "observed_over_expected"),
    )
    return {name: getattr(ranking, name) for name in names}


def performance_figures(ranking: Evaluation, outcome: RuleOutcome | None) -> dict[str, Any]:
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


def operating_section(outcome: RuleOutcome) -> Section:
    point, counts = outcome.point, outcome.point.row_counts
    rates: dict[str, Estimate | None] = {
        "Recall (sensitivity)": point.recall,
        "Precision (positive predictive value)": point.precision,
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
    return Section("Operating point", blocks, folded=True)


def _missed_floors(outcome: RuleOutcome) -> list[str]:
    found = {name: getattr(outcome.point, name) for name in outcome.rule.objective.floors}
    return [
        f"Corrected for optimism, {name} is {percent(found[name].value)} "
        f"({interval(found[name])}), under the floor of {percent(floor)}."
        for name, floor in outcome.rule.objective.floors.items()
        if found[name].value < floor
    ]


def _trade_off(outcome: RuleOutcome) -> Grid:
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


def curves_section(ranking: Evaluation, outcome: RuleOutcome | None) -> Section:
    point = outcome.point if outcome else None
    facts: list[tuple[str, Cell | str]] = [
        ("Event rate", cell(ranking.prevalence)),
        ("Average precision", cell(ranking.average_precision, decimal)),
        ("Area under the PR curve", cell(ranking.pr_integral, decimal)),
        ("ROC AUC (c-statistic)", cell(ranking.roc_auc, decimal)),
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
            (
                "Events for each one predicted (observed/expected)",
                cell(ranking.observed_over_expected, number),
            ),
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
    elif outcome is not None and outcome.rule.objective.capacity:
        measured += " The rule may lie off the curves, as its cutoff differs by period."
    blocks = [Text(measured), *plots, Facts(facts), Bullets(notes, brief=ranking.is_probability)]
    return Section("Ranking and calibration", blocks)


def _calibration_faults(ranking: Evaluation) -> list[str]:
    ratio, slope = ranking.observed_over_expected, ranking.calibration_slope
    faults = []
    if level_is_off(ranking):
        side = "low" if ratio.value > 1 else "high"
        faults.append(
            f"The probabilities run {side}: {number(ratio.value, 2)} events came for "
            "each one predicted."
        )
    if slope_is_off(ranking):
        side = "timid (underconfident)" if slope.value > 1 else "extreme (overconfident)"
        faults.append(
            f"The probabilities are too {side}: the calibration slope is {number(slope.value, 2)}."
        )
    return faults
