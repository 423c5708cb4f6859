"""The sections that a reviewer signs: the sample size, the equation and the methods."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from baserate._utils.formatting import count, decimal, interval, number, plural, resolving, signed
from baserate.evidence.validation.adequacy import Adequacy
from baserate.explain.equation import Addend, Equation, OddsRatio
from baserate.models.learning_curve import LearningCurve
from baserate.report.blocks import Block, Cell, Code, Facts, Grid, Plot, Section, Text, cell
from baserate.report.render.plotting import BLUE, label_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_FLOOR = 1e-15  # Every calibration has this much, which bounds z at ±34.5.


def sample_size_section(adequacy: Adequacy, curve: LearningCurve | None, trees: bool) -> Section:
    """Say whether the events suffice, and what more would bring."""
    fit = "assumes" if adequacy.assumed else "takes from the held-out rows"
    blocks: list[Block] = [
        Text(
            f"The events are {'enough' if adequacy.enough else 'few'} for this many columns. Their "
            f"effective number is {count(adequacy.events)}, and "
            f"{plural(adequacy.parameters, 'parameter')} need{'s' * (adequacy.parameters == 1)} "
            f"{count(adequacy.events_needed)}.",
            brief=not adequacy.enough,
        ),
        Text(
            "Events count for less where rows share an entity or have unequal weights. "
            "The need is for a regression without a penalty, by the criteria of Riley and others "
            f"(2020), and {fit} a Cox-Snell R² of {number(adequacy.r2, 2)}. With fewer events, the "
            "figures here still hold, but another sample would give a rather different model."
        ),
    ]
    if curve is not None:
        gain = curve.last_gain
        outlook = (
            "Twice the events would probably add more, though less than that."
            if gain.low > 0
            else f"Twice the events would probably add under {decimal(max(gain.high, 0.001))}."
        )
        learner = "a logistic regression" + " averaged with a few boosted trees" * trees
        blocks += [
            Text(
                f"The last doubling of the events changed average precision by "
                f"{signed(decimal)(gain.value)} ({interval(gain, signed(decimal))}). {outlook}"
            ),
            Plot(
                "Learning curve",
                lambda axes: _draw_curve(axes, curve),
                f"Measured with a quick stand-in for the model: {learner}.",
                height=2.6,
            ),
        ]
    return Section("Sample size", blocks, folded=True)


def _draw_curve(axes: "Axes", curve: LearningCurve) -> None:
    areas = curve.average_precision
    axes.fill_between(
        curve.events,
        [a.low for a in areas],
        [a.high for a in areas],
        color=BLUE,
        alpha=0.15,
        linewidth=0,
    )
    axes.plot(curve.events, [area.value for area in areas], color=BLUE, marker="o", markersize=4)
    axes.set(xscale="log", xlabel="Events trained on", ylabel="Average precision", ylim=(0, None))
    axes.set_xticks(curve.events)
    label_ticks(axes, "x", count)
    label_ticks(axes, "y", number)


def equation_section(equation: Equation) -> Section:
    """Give the odds ratios, and all that it takes to compute a probability by hand."""
    ratios: list[list[Cell | str]] = [
        [ratio.name, _contrast(ratio), cell(ratio.estimate, _ratio)]
        for ratio in equation.odds_ratios
    ]
    caption = (
        "Adjusted odds ratios, before calibration: each holds the other columns fixed. Its Wald "
        "interval is cluster-robust where rows share an entity. A skewed column enters as a curve, "
        "so its quartiles are compared."
    )
    reading = (
        "A number beyond its range counts as the nearer end, and so does a z beyond ±34.5. A curve "
        "runs straight between its points. The last curve is the calibration, and goes on straight "
        "beyond its ends."
    )
    if any(one.unnamed for one in equation.addends):
        reading += (
            " A level that is too rare to name goes by its rank: #2 is the second commonest in "
            "training, with ties in alphabetical order."
        )
    if any(one.name.startswith("weekday of ") for one in equation.addends):
        reading += " Weekdays count from Monday, 0, to Sunday, 6."
    blocks = [
        Grid(["Column", "For", "Odds ratio"], ratios, caption, words=(0, 1)),
        Code("\n".join(_lines(equation))),
        Text(reading),
    ]
    return Section("Odds ratios and equation", blocks, folded=True)


def _lines(equation: Equation) -> list[str]:
    lines = [f"z = {_term(equation.intercept)}", *(f"  + {_formula(a)}" for a in equation.addends)]
    if (floor := equation.floor) > _LEAST_FLOOR:
        lines.append(
            f"z = log((1 / (1 + exp(-z)) + {floor:.6g}) / (1 / (1 + exp(z)) + {floor:.6g}))"
        )
    points = [(round(z, 6), log_odds) for z, log_odds in equation.calibration]
    chance = "1 / (1 + exp(-log odds))"
    if equation.label_frequency < 1:
        chance = f"min(1, {chance} / {equation.label_frequency:.6g})"
    return [*lines, f"log odds = curve(z: {_pairs(points)})", f"probability = {chance}"]


def _ratio(value: float) -> str:
    """Keep enough digits that a ratio for one small unit differs from 1."""
    return (
        f"{value:.7g}" if abs(value - 1) < 1e-3 else number(value, 4 if abs(value - 1) < 0.1 else 3)
    )


def _contrast(ratio: OddsRatio) -> str:
    if ratio.value is None or ratio.reference is None:
        return "one unit more"
    sides = ratio.value, ratio.reference
    form = resolving(side for side in sides if not isinstance(side, str))
    value, reference = (side if isinstance(side, str) else form(side) for side in sides)
    return f"{value} against {reference}"


def _formula(addend: Addend) -> str:
    blank = f"blank {_term(addend.blank)}"
    if addend.levels is not None:
        named = [(repr(name), value) for name, value in addend.levels.items()]
        levels = [*named, *(addend.unnamed or {}).items(), ("any other", addend.other or 0)]
        return f"{addend.name}: {''.join(f'{name} {_term(v)}, ' for name, v in levels)}{blank}"
    if addend.points is not None:
        return f"curve({addend.name}: {_pairs(addend.points)}); {blank}"
    assert addend.limits is not None and addend.slope is not None
    low, high = addend.limits
    # Values far from 0, such as years, would magnify the rounding of their slope.
    digits = 6 + math.ceil(math.log10(max(1, abs(addend.slope * low), abs(addend.slope * high))))
    return f"{addend.slope:.{digits}g} × {addend.name} (range {low:.15g} to {high:.15g}; {blank})"


def _term(log_odds: float) -> str:
    return f"{round(log_odds, 6) + 0.0:.6f}".rstrip("0").rstrip(".")


def _pairs(points: list[tuple[float, float]]) -> str:
    return ", ".join(f"{x:.15g} → {_term(y)}" for x, y in points)


def methods_section(methods: Mapping[str, str]) -> Section:
    """List what a paper's methods must state, and the other sections do not."""
    text = "The numbers are those of the items in the TRIPOD+AI checklist."
    return Section("Methods", [Text(text), Facts(list(methods.items()))], folded=True)
