"""The first section of a report on scores: the conclusion and the rule, in plain words."""

from baserate._utils.formatting import count, decimal, listed, number, plural
from baserate.decisions.rule_evaluation import RuleOutcome
from baserate.evidence.validation.verdict import Conclusion, Findings
from baserate.metrics.evaluation import Evaluation
from baserate.report.blocks import Cell, Facts, Grid, Section, Text, Tone, Verdict, cell
from baserate.report.sections import backtest

_HEADLINES: dict[Conclusion, tuple[str, Tone]] = {
    Conclusion.SKILL_GONE: ("The skill is gone", "bad"),
    Conclusion.NO_SKILL: ("No evidence of skill", "bad"),
    Conclusion.SUSPECT_COLUMNS: ("Check {suspects} before you trust these figures", "caution"),
    Conclusion.DEARER_THAN_NO_FLAGS: ("The rule costs more than flagging nothing", "bad"),
    Conclusion.DEARER_THAN_ALL_FLAGS: ("The rule costs more than flagging everything", "bad"),
    Conclusion.FLOOR_MISSED: ("No cutoff reaches {floors}", "caution"),
    Conclusion.FLAGS_NOTHING: ("The rule flags no row", "caution"),
    Conclusion.FLAGS_EVERYTHING: ("The rule flags every row", "caution"),
    Conclusion.SKILL_DECAYS: ("The skill decays: retrain within {due}", "caution"),
    Conclusion.DELAY_UNTESTED: ("The table is too short to test with late labels", "caution"),
    Conclusion.SAVING_NOT_SHOWN: ("The scores beat chance, but a saving is not shown", "caution"),
    Conclusion.SAVING: ("The rule lowers the expected cost", "good"),
    Conclusion.SKILL: ("The scores rank events better than chance", "good"),
}


def describe_verdict(findings: Findings, time: str | None = None) -> Verdict:
    """Put the conclusion into words. `time` names the column in which ages are counted."""
    conclusion, ranking = findings.conclusion, findings.ranking
    headline, tone = _HEADLINES[conclusion]
    over_time = backtest.remarks(findings, time)
    if conclusion is Conclusion.SKILL_GONE:
        return Verdict(
            headline, " ".join([*over_time, "Do not act on these scores."]), tone, brief=True
        )
    if conclusion is Conclusion.NO_SKILL:
        return Verdict(headline, _without_skill(findings), tone, brief=True)
    sentences = [
        f"Average precision is {decimal(ranking.average_precision.value)}, where guessing "
        f"gives {decimal(ranking.prevalence.value)}."
    ]
    if (outcome := findings.outcome) is not None and (cost := outcome.cost) is not None:
        beyond = ", which the capacity rules out" * bool(outcome.rule.objective.capacity)
        sentences.insert(
            0,
            f"On the rows tested the rule costs {number(cost.total.value)} in all, against "
            f"{number(cost.flag_nothing.value)} for flagging nothing and "
            f"{number(cost.flag_everything.value)} for flagging everything{beyond}.",
        )
    if suspects := [*findings.suspects]:
        sentences.append(
            f"But {'that column predicts' if len(suspects) == 1 else 'those columns predict'} "
            "the target suspiciously well. If one is filled in only after the outcome, leave it "
            "out with --ignore."
        )
    due = findings.ageing and findings.ageing.retrain_within
    headline = headline.format(
        suspects=listed(suspects, 3),
        floors=outcome and outcome.rule.objective.describe_floors(),
        due=due and backtest.duration(due, time),
    )
    return Verdict(headline, " ".join([*sentences, *over_time]), tone, brief=True)


def _without_skill(findings: Findings) -> str:
    ranking = findings.ranking
    text = (
        f"With {plural(ranking.positives, 'positive')} to test on, there is no evidence of "
        "skill: chance alone could explain the figures."
    )
    if findings.looks_reversed:
        text += " They rank events last: are they reversed?"
    if findings.above_chance:
        allows = " and for folds that share training rows" * ranking.out_of_fold
        text += (
            f" The interval for {listed(findings.above_chance)} excludes chance, but the test of "
            f"skill is stricter, as it allows for looking at two figures{allows} "
            f"(p = {number(ranking.skill.p_value, 2)}). More positives would settle it."
        )
    return text + " Do not act on these scores."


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
        ("Events caught (recall)", cell(point.recall)),
        ("Flags that are right (precision)", cell(point.precision)),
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
    caption = f"On {plural(outcome.rows, 'row')} that the model did not train on"
    if round(events + others) != outcome.rows:
        caption += f", which stand for {plural(events + others, 'case')}"
    caption += "."
    if outcome.flags_per_day is not None:
        caption += f" The rule raises {number(outcome.flags_per_day, 2)} flags a day on average."
    headers = ["Policy", "Flags", "Caught", "Missed", "False alarms", *["Cost"] * bool(cost)]
    return Grid(headers, rows, caption, highlight=1, brief=True)
