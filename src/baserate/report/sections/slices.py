"""The section on slices."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from baserate._utils.formatting import Format, count, interval, listed, number, percent, plural
from baserate.evidence.slicing.bursts import COPIES, ORDER
from baserate.evidence.slicing.slices import Slices
from baserate.evidence.slicing.verdicts import ACCEPTABLE, INSUFFICIENT, WORSE, Standard
from baserate.report.blocks import Block, Cell, Grid, Plot, Section, Text, Tone, Verdict, cell
from baserate.report.render import plotting
from baserate.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TONES: dict[str, Tone] = {WORSE: "bad", ACCEPTABLE: "good", INSUFFICIENT: "caution"}
_COLOURS = {WORSE: plotting.RED, ACCEPTABLE: plotting.GREEN, INSUFFICIENT: plotting.GREY}
_HEADERS = {"rate": "Event rate", "recall": "Recall (sensitivity)", "precision": "Precision (PPV)"}
_MOST_ON_PAGE, _MOST_IN_PLOT, _MOST_IN_TERMINAL = 60, 24, 8


def slice_figures(sliced: Slices) -> dict[str, Any]:
    """Every slice, however many the page leaves out."""
    bursts = sliced.bursts and sliced.bursts.source
    return {"slices": sliced.table, "slice_verdicts": sliced.counts, "bursts_by": bursts}


def verdict_words(verdict: str, figure: str = "rate") -> str:
    """Word a verdict by what it found. `figure` is the one that is worse, if any is."""
    if verdict == WORSE:
        return "higher rate" if figure == "rate" else f"lower {figure}"
    return "acceptable" if verdict == ACCEPTABLE else verdict


def _worse_words(table: pl.DataFrame) -> str:
    figures = table["worse_in"].drop_nulls().unique(maintain_order=True)
    return " or ".join(verdict_words(WORSE, figure) for figure in figures)


def rate_format(sliced: Slices) -> Format:
    return number if sliced.per_exposure else percent


def rate_cell(rate: Estimate, per_exposure: bool) -> Cell:
    """Events for each unit of exposure are no share of it, so they do not read "3 of 20"."""
    if not (per_exposure and rate.defined):
        return cell(rate)
    events = f"{number(rate.count or 0)} in {number(rate.total or 0)} units"
    return Cell(number(rate.value), f"{interval(rate, number)}; {events}")


def burst_note(sliced: Slices) -> list[Block]:
    if (bursts := sliced.bursts) is None:
        return []
    where = {COPIES: "as identical rows", ORDER: "close together in the file"}
    text = (
        f"Positives come in bursts, {where.get(bursts.source, f'with the same {bursts.source}')}, "
        "and intervals and verdicts allow for that. Name what they share with --entity."
    )
    return [Text(text, brief=True)]


def slices_section(sliced: Slices, *, note_bursts: bool = True) -> Section:
    """For a table that has slices."""
    table = _by_interest(sliced)
    shown = table.head(max(_MOST_ON_PAGE, int(table["critical"].sum())))
    urgent = shown.filter(pl.col("critical") | (pl.int_range(pl.len()) < _MOST_IN_TERMINAL))
    judged = sliced.standards[0].figure
    telling = (pl.col("crossed") == 1) | pl.col("critical") | (pl.col("verdict") != INSUFFICIENT)
    plotted = shown.filter(telling).drop_nulls(judged).head(_MOST_IN_PLOT)
    blocks: list[Block] = [_verdict(sliced, table), _short_grid(sliced, urgent)]
    if plotted.height:
        title, height = f"{judged.capitalize()} by slice", 1.0 + 0.23 * plotted.height
        caption = "Bars are 95% intervals. The dashed line is the figure for all rows."
        blocks.append(Plot(title, lambda axes: _draw(axes, sliced, plotted), caption, True, height))
    left_out = table.height - shown.height
    caption = f"{plural(left_out, 'more slice')} in the JSON report." if left_out else ""
    blocks += [_grid(sliced, shown, caption), Text(_method(sliced))]
    return Section("Slices", [*blocks, *(burst_note(sliced) if note_bursts else [])])


def _by_interest(sliced: Slices) -> pl.DataFrame:
    """Critical slices, then those shown worse, each with single columns before crossings."""
    order = ~pl.col("critical"), pl.col("verdict") != WORSE, "crossed", "p_value"
    return sliced.table.sort(*order, -pl.col("rows"), maintain_order=True)


def _verdict(sliced: Slices, table: pl.DataFrame) -> Verdict:
    counts, total = sliced.counts, plural(table.height, "slice")
    rest = f"{counts[ACCEPTABLE]:,} acceptable, {counts[INSUFFICIENT]:,} with {INSUFFICIENT}."
    if counts[WORSE]:
        worst = listed(
            table.filter(pl.col("verdict") == WORSE)["slice"]
            .str.replace_all(", ", " & ")
            .to_list(),
            3,
        )
        found = f"{'has' if counts[WORSE] == 1 else 'have'} a {_worse_words(table)}"
        return Verdict(f"{counts[WORSE]:,} of {total} {found}: {worst}.", rest, "bad", brief=True)
    tone: Tone = "caution" if counts[INSUFFICIENT] else "good"
    sought = " or ".join(verdict_words(WORSE, one.figure) for one in sliced.standards)
    return Verdict(f"No evidence of a {sought} in any of {total}.", rest, tone, brief=True)


def _figure(sliced: Slices, row: dict[str, Any], name: str) -> Cell:
    return rate_cell(sliced.estimate(row, name), name == "rate" and sliced.per_exposure)


def _name(row: dict[str, Any]) -> Cell:
    return Cell(row["slice"], "critical" * row["critical"])


def _judged(row: dict[str, Any]) -> Cell:
    return Cell(verdict_words(row["verdict"], row["worse_in"]), "", TONES[row["verdict"]])


def _short_grid(sliced: Slices, table: pl.DataFrame) -> Grid:
    judged = [standard.figure for standard in sliced.standards]
    rows = [
        [_name(row), *(_figure(sliced, row, name) for name in judged), _judged(row)]
        for row in table.iter_rows(named=True)
    ]
    headers = ["Slice", *map(str.capitalize, judged), "Verdict"]
    return Grid(headers, rows, words=(0, len(headers) - 1), brief=True, page=False)


def _grid(sliced: Slices, table: pl.DataFrame, caption: str) -> Grid:
    plain: dict[str, tuple[str, Format]] = {
        "Rows": ("rows", count),
        "Exposure": ("exposure", number),
        "Positives": ("positives", count),
        "Mature": ("share_mature", percent),
        "Reviewed": ("review_rate", percent),
    }
    if (table["share_mature"] == 1).all():
        del plain["Mature"]
    plain = {h: c for h, c in plain.items() if table[c[0]].null_count() < table.height}
    rows: list[list[Cell | str]] = [
        [
            _name(row),
            _judged(row),
            *("–" if row[name] is None else form(row[name]) for name, form in plain.values()),
            *(_figure(sliced, row, name) for name in sliced.overall),
        ]
        for row in table.iter_rows(named=True)
    ]
    headers = ["Slice", "Verdict", *plain, *(_HEADERS[name] for name in sliced.overall)]
    folded = f"The figures of {len(rows)} slices" if len(rows) > _MOST_IN_TERMINAL else ""
    return Grid(headers, rows, caption, words=(0, 1), folded=folded)


def _rule(standard: Standard, form: Format) -> str:
    found = verdict_words(WORSE, standard.figure).capitalize()
    bad, good = ("above", "below") if standard.higher_is_worse else ("below", "above")
    if standard.limit is not None:
        limit = form(standard.limit)
        return f"{found} means significantly {bad} {limit}, and acceptable significantly {good} it."
    rule = f"{found} means significantly {bad} that of the other rows"
    if standard.tolerance:
        rule += f", and acceptable significantly {good} {standard.tolerance:g} times theirs"
    return rule + "."


def _method(sliced: Slices) -> str:
    rules = [
        _rule(s, rate_format(sliced) if s.figure == "rate" else percent) for s in sliced.standards
    ]
    if sliced.independent:
        rules.append("Nothing in the table shows bursts, so each row counts as separate evidence.")
    return (
        f"{' '.join(rules)} A verdict needs {plural(sliced.min_evidence, 'independent positive')}, "
        "seen or expected, and allows for the number of slices (Holm, 5%). Rates use the usable "
        "rows" + ", for each unit of exposure" * sliced.per_exposure + "."
    )


def _draw(axes: "Axes", sliced: Slices, table: pl.DataFrame) -> None:
    judged = sliced.standards[0].figure
    table = table.sort(judged, descending=judged == "rate")
    table = table.with_columns(place=-np.arange(table.height))
    for verdict, colour in _COLOURS.items():
        if (some := table.filter(pl.col("verdict") == verdict)).height:
            axes.hlines(some["place"], some[f"{judged}_low"], some[f"{judged}_high"], colour)
            label = _worse_words(some) or verdict_words(verdict)
            axes.plot(some[judged], some["place"], "o", color=colour, label=label, markersize=5)
    overall = sliced.overall[judged].value
    axes.axvline(overall, color=plotting.INK, linestyle="--", linewidth=1)
    axes.set_yticks(table["place"], [plotting.shortened(name, 44) for name in table["slice"]])
    highs, values = table[f"{judged}_high"].to_numpy(), table[judged].to_numpy()
    right = min(highs.max(), max(2 * values.max(), 2 * np.median(highs)))
    axes.set(xlim=(0, 1.03 * max(right, overall)), ylim=(0.4 - table.height, 0.6))
    axes.grid(axis="y", visible=False)
    plotting.label_ticks(axes, "x", rate_format(sliced) if judged == "rate" else percent)
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
