"""The first section of a report on scores: the conclusion and the rule, in plain words."""

from collections.abc import Mapping

from baserate._utils.formatting import count, decimal, listed, number, plural
from baserate.decisions.rule_evaluation import RuleOutcome
from baserate.metrics.evaluation import Evaluation
from baserate.report.blocks import Cell, Facts, Grid, Section, Text, Tone, Verdict, cell

_RANKS_WELL: tuple[str, Tone] = "The scores rank events better than chance", "good"


def conclusion(
    ranking: Evaluation, outcome: RuleOutcome | None, suspects: Mapping[str, str]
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
            f"skill: chance alone could explain the figures.{reversed_} Do not act on them."
        )
        return Verdict("No evidence of skill", text, "bad", brief=True)
    if suspects:
        areas += (
            f" But {'that column predicts' if len(suspects) == 1 else 'those columns predict'} "
            "the target suspiciously well. If one is filled in only after the outcome, leave it "
            "out with --ignore."
        )
        headline = f"Check {listed([*suspects], 3)} before you trust these figures"
        return Verdict(headline, areas, "caution", brief=True)
    headline, tone = _RANKS_WELL if outcome is None else _of_rule(outcome)
    return Verdict(headline, areas, tone, brief=True)


def _of_rule(outcome: RuleOutcome) -> tuple[str, Tone]:
    cost, objective = outcome.cost, outcome.rule.objective
    savings = {} if cost is None else {"nothing": cost.saving_over_nothing}
    if cost is not None and objective.capacity is None:  # A capacity rules out flagging everything.
        savings["everything"] = cost.saving_over_everything
    for baseline, saving in savings.items():
        if saving.high < 0:
            return f"The rule costs more than flagging {baseline}", "bad"
    if not outcome.rule.floors_met:
        return f"No cutoff reaches {objective.describe_floors()}", "caution"
    if outcome.point.flag_rate.value in (0, 1):
        return f"The rule flags {'every' if outcome.point.flag_rate.value else 'no'} row", "caution"
    if not savings:
        return _RANKS_WELL
    if all(saving.low > 0 for saving in savings.values()):
        return "The rule pays for itself", "good"
    return "The scores beat chance, but a saving is not shown", "caution"


def verdict_section(verdict: Verdict, ranking: Evaluation, outcome: RuleOutcome | None) -> Section:
    tiles: list[tuple[str, Cell | str]] = [
        ("Average precision", cell(ranking.average_precision, decimal)),
        ("ROC AUC", cell(ranking.roc_auc, decimal)),
    ]
    if outcome is None:
        too_few = Text(
            "There are too few positives to choose a rule on some and test it on others."
        )
        return Section("Verdict", [verdict, Facts(tiles, True, brief=True), too_few])
    point = outcome.point
    acting = [
        ("Events caught", cell(point.recall)),
        ("Flags that are right", cell(point.precision)),
    ]
    if point.money_recall is not None:
        acting.insert(1, ("Money caught", cell(point.money_recall, counts=False)))
    if outcome.cost is not None:
        acting.append(("Saving", cell(outcome.cost.saving_over_nothing, number, counts=False)))
    objective = outcome.rule.objective
    why = objective.describe()
    if objective.floors and not objective.confident:
        why += " New rows will fall short of that about half the time, unless you add --confident."
    blocks = [
        verdict,
        Verdict(outcome.rule.describe(), why, brief=True),
        Facts([*acting, *tiles], tiles=True, brief=True),
        _against_baselines(outcome),
    ]
    return Section("Verdict", blocks)


def _against_baselines(outcome: RuleOutcome) -> Grid:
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
