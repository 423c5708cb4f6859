"""The section that compares two models: in money, by their rules, and by their rankings."""

from typing import Any

from baserate._utils.formatting import count, decimal, interval, number, signed
from baserate.decisions.rule_comparison import FlaggedAlone, RuleComparison
from baserate.decisions.rule_evaluation import RuleOutcome
from baserate.metrics.comparison import ScoreComparison
from baserate.report.blocks import Block, Cell, Facts, Grid, Section, Tone, Verdict, cell
from baserate.report.sections import curves
from baserate.report.sections.performance import metric_figures, rule_figures
from baserate.stats import Estimate

Names = tuple[str, str]


def paired_figures(
    compared: ScoreComparison, rules: RuleComparison | None, names: Names
) -> dict[str, Any]:
    called = dict(zip(("first", "second"), names, strict=True))
    return called | {
        "second_metrics": metric_figures(compared.second),
        "average_precision_difference": compared.average_precision_difference,
        "roc_auc_difference": compared.roc_auc_difference,
        "delong": compared.delong,
        "dominance": compared.dominance,
        "areas_disagree": compared.areas_disagree,
        "winner": called.get(compared.winner or ""),
        "saving_difference": rules and rules.saving_difference,
        "saves_more": rules and called.get(rules.winner or ""),
        "models": rules
        and {
            name: {
                "rule": rule_figures(outcome.rule),
                "operating_point": outcome.point,
                "cost": outcome.cost,
                "flagged_alone": alone,
            }
            for name, outcome, alone in _each(rules, names)
        },
    }


def _each(rules: RuleComparison, names: Names) -> list[tuple[str, RuleOutcome, FlaggedAlone]]:
    return [(names[0], rules.first, rules.only_first), (names[1], rules.second, rules.only_second)]


def paired_section(
    compared: ScoreComparison, rules: RuleComparison | None, names: Names
) -> Section:
    models = dict(zip(names, (compared.first, compared.second), strict=True))
    rows: list[list[Cell | str]] = [
        [
            title,
            *(cell(getattr(model, name), decimal) for model in models.values()),
            cell(getattr(compared, f"{name}_difference"), signed(decimal)),
        ]
        for title, name in (("Average precision", "average_precision"), ("ROC AUC", "roc_auc"))
    ]
    caption = (
        f"Differences are {names[0]} minus {names[1]}, paired row by row. Judge by their "
        "intervals, and not by whether those of the two models overlap."
    )
    blocks: list[Block] = [
        *([_money_verdict(rules, names)] if rules and rules.saving_difference else []),
        _verdict(compared, names),
        *(
            [
                Facts(
                    [(name, one.rule.describe()) for name, one, _ in _each(rules, names)],
                    brief=True,
                )
            ]
            if rules
            else []
        ),
        Grid(
            ["", *names, "First − second"],
            [*(_rule_rows(rules) if rules else []), *rows],
            caption,
            brief=True,
        ),
        *([_alone_grid(rules, names)] if rules else []),
        curves.pr_plot(models),
        curves.roc_plot(models),
    ]
    return Section("Comparison", blocks)


def _rule_rows(rules: RuleComparison) -> list[list[Cell | str]]:
    outcomes, rows = (rules.first, rules.second), list[list[Cell | str]]()
    if rules.saving_difference is not None:
        savings = (cell(one.cost.saving_over_nothing, number) for one in outcomes if one.cost)
        rows.append(["Saving", *savings, cell(rules.saving_difference, signed(number))])
    return [
        *rows,
        ["Rows flagged", *(count(one.point.counts.flagged) for one in outcomes), ""],
        ["Recall", *(cell(one.point.recall, counts=False) for one in outcomes), ""],
        ["Precision", *(cell(one.point.precision, counts=False) for one in outcomes), ""],
    ]


def _alone_grid(rules: RuleComparison, names: Names) -> Grid:
    priced = rules.saving_difference is not None
    rows = [
        [
            name,
            count(alone.rows),
            count(alone.positives),
            *[signed(number)(alone.saving or 0)] * priced,
        ]
        for name, _, alone in _each(rules, names)
    ]
    return Grid(["Flagged only by", "Rows", "Positives", *["Saving"] * priced], rows, brief=True)


def _money_verdict(rules: RuleComparison, names: Names) -> Verdict:
    assert rules.saving_difference is not None
    lead = rules.saving_difference
    if lead.value < 0:
        names, lead = names[::-1], Estimate(-lead.value, -lead.high, -lead.low)
    size = f"{number(lead.value)} ({interval(lead, number)})"
    text = f"On these rows {names[0]} saves {size} more than {names[1]}."
    if rules.winner is None:
        return Verdict("Neither model is shown to save more", text, brief=True)
    return Verdict(f"{names[0]} saves more", text, "good", brief=True)


def _verdict(compared: ScoreComparison, names: Names) -> Verdict:
    called = dict(zip(("first", "second"), names, strict=True))
    text = {
        "cross": "The curves cross, so which is better depends on the cutoff.",
        "identical": "The curves are identical.",
    }.get(compared.dominance) or (
        f"In these rows {called[compared.dominance]} dominates: its curve is nowhere lower."
    )
    if compared.areas_disagree:
        by_roc, by_pr = names if compared.roc_auc_difference.value > 0 else names[::-1]
        text += (
            f" The two areas disagree: ROC AUC prefers {by_roc}, and average precision prefers "
            f"{by_pr}, which says more when only the top of the list is acted on."
        )
    if compared.winner is None:
        return Verdict("Neither model is shown to be better overall", text, brief=True)
    tone: Tone = "caution" if compared.areas_disagree else "good"
    return Verdict(f"{called[compared.winner]} ranks events better", text, tone, brief=True)
