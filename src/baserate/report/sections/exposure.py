"""Exposure: whether risk is proportional to it, and actual against expected events."""

from baserate._utils.formatting import count, decimal, interval, number, percent
from baserate.evidence.validation.exposure import ActualAgainstExpected, ExposureFindings
from baserate.report.blocks import Block, Cell, Grid, Section, Text, Verdict, cell


def exposure_section(found: ExposureFindings) -> Section:
    blocks: list[Block] = [_proportionality(found)]
    if found.power is not None:
        blocks.append(Text(_ranking(found), brief=True))
    headers = ["Rows", "Total exposure", "Actual", "Expected", "A/E ratio", "ROC AUC within"]
    for name, groups in found.by.items():
        caption = (
            f"Actual against expected events on held-out rows, by {name}. A ratio of 1 is ideal."
        )
        blocks.append(Grid([name, *headers], [*map(_row, groups)], caption))
    return Section("Exposure", blocks)


def _proportionality(found: ExposureFindings) -> Block:
    name, power = found.column, found.power
    formula = f"The probability is 1 − exp(−rate × {name})."
    if power is None:
        return Text(f"{formula} As {name} never varies here, that could not be tested.", brief=True)
    measured = (
        f"Risk grew as {name} to the power {_two_places(power.value)} "
        f"({interval(power, _two_places)}), where 1 is proportional."
    )
    if found.offset:
        return Text(f"{formula} {measured}", brief=True)
    advice = (
        "So the model reads it as a plain column, which predicts better here. Beyond the range "
        "that it was trained on, it assumes that risk is proportional."
    )
    if power.high < 1:
        advice += (
            f" If an event cuts {name} short, as when a claim ends a policy, the figures are too "
            "good: give the exposure that was planned at the start instead."
        )
    return Verdict(
        f"Risk is not proportional to {name}", f"{measured} {advice}", "caution", brief=True
    )


def _ranking(found: ExposureFindings) -> str:
    alone = max(found.alone.value, 1 - found.alone.value)
    order = "" if alone == found.alone.value else ", least first,"
    text = (
        f"Ranking by {found.column} alone{order} gives a ROC AUC of {decimal(alone)}, against the "
        f"model's {decimal(found.roc_auc.value)}."
    )
    if found.share is None:
        return text
    return f"{text} That is {percent(found.share)} of the model's lead over chance."


def _row(group: ActualAgainstExpected) -> list[Cell | str]:
    sums = map(number, (group.exposure, group.actual, group.expected))
    ratio = cell(group.ratio, _two_places, counts=False)
    return [
        group.label,
        count(group.rows),
        *sums,
        ratio,
        cell(group.roc_auc, decimal, counts=False),
    ]


def _two_places(value: float) -> str:
    return f"{value:.2f}".replace("-", "−")
