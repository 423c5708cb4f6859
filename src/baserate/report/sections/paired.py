"""The section that compares two models' scores."""

from typing import Any

from baserate._utils.formatting import decimal, signed
from baserate.metrics.comparison import ScoreComparison
from baserate.report.blocks import Cell, Grid, Section, Text, Verdict, cell
from baserate.report.sections import curves
from baserate.report.sections.performance import metric_figures

Names = tuple[str, str]


def paired_figures(compared: ScoreComparison, names: Names) -> dict[str, Any]:
    called = dict(zip(("first", "second"), names, strict=True))
    return called | {
        "second_metrics": metric_figures(compared.second),
        "average_precision_difference": compared.average_precision_difference,
        "roc_auc_difference": compared.roc_auc_difference,
        "delong": compared.delong,
        "dominance": compared.dominance,
        "areas_disagree": compared.areas_disagree,
        "winner": called.get(compared.winner or ""),
    }


def paired_section(compared: ScoreComparison, names: Names) -> Section:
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
        "Differences are paired, row by row. Whether two separate intervals overlap is no test."
    )
    blocks = [
        _verdict(compared, names),
        Grid(["", *names, "Difference"], rows, caption, brief=True),
        curves.pr_plot(models),
        curves.roc_plot(models),
        Text(f"The sections below are about {names[0]}."),
    ]
    return Section("Comparison", blocks)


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
    tone: Any = "caution" if compared.areas_disagree else "good"
    return Verdict(f"{called[compared.winner]} ranks events better", text, tone, brief=True)
