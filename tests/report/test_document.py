import json
import math
import re
from datetime import date
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

from baserate._utils import formatting
from baserate.errors import InputError
from baserate.report import Report
from baserate.report.blocks import Bullets, Cell, Code, Facts, Grid, Plot, Section, Text, Verdict
from baserate.stats.estimate import Estimate

ODD = "<script>x</script> [red]$a^$ & \x1b[2J"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report():
    blocks = [
        Text(ODD, brief=True),
        Verdict(ODD, ODD, "good", brief=True),
        Bullets([ODD], brief=True),
        Code(ODD, brief=True),
        Facts([(ODD, Cell(ODD, ODD))], brief=True),
        Grid([ODD], [[ODD]], ODD, brief=True),
        Plot(ODD, lambda axes: axes.barh(["<script>$a^$ 漢"], [1]), ODD),
        Text("only on the page"),
    ]
    return Report(ODD, ODD, [Section(ODD, blocks)], {})


def test_users_text_stays_text_on_the_page(report):
    page = Page(report.to_html())
    assert "script" not in page.tags
    assert page.tags.count("svg") == 1
    assert "<script>$a^$ 漢" in page.text
    assert ODD in page.text


def test_users_text_stays_text_in_the_terminal(report):
    summary = repr(report)
    assert "[red]$a^$" in summary
    assert "\x1b" not in summary
    assert "only on the page" not in summary


def test_the_page_is_offline_and_repeatable(report):
    html = report.to_html()
    assert not re.search(r'(src|href)="(?!#|data:)', html)
    assert html == report.to_html()


def test_a_notebook_gets_a_fragment(report):
    assert "body" not in Page(report._repr_html_()).tags


def test_figures_become_strict_json(tmp_path):
    figures = {
        "recall": Estimate.undefined("no positives", 0, 0),
        "rows": np.int64(3),
        "cutoff": math.inf,
        "days": pl.DataFrame({"day": [date(2025, 1, 2)], "rate": [math.nan]}),
    }
    Report("", "", [], figures).save(tmp_path / "report.json")
    saved = json.loads((tmp_path / "report.json").read_text())
    assert saved["recall"]["value"] is None
    assert saved["recall"]["reason"] == "no positives"
    assert (saved["rows"], saved["cutoff"]) == (3, None)
    assert saved["days"] == [{"day": "2025-01-02", "rate": None}]


def test_an_unknown_extension_is_refused(report, tmp_path):
    with pytest.raises(InputError, match=r"\.html or \.json"):
        report.save(tmp_path / "report.pdf")


@pytest.mark.parametrize(
    ("share", "written"),
    [(0, "0%"), (1, "100%"), (1e-7, "0.00001%"), (0.9999994, "99.99994%"), (0.0148670, "1.5%")],
)
def test_a_percentage_hides_no_rare_event(share, written):
    assert formatting.percent(share) == written


def test_a_table_in_the_figures_becomes_plain_records():
    table = pl.DataFrame(
        {"rate": [0.5, float("inf"), None], "on": [date(2025, 1, 2), None, None], "n": [1, 2, None]}
    )
    assert json.loads(Report("", "", [], {"slices": table}).to_json())["slices"] == [
        {"rate": 0.5, "on": "2025-01-02", "n": 1},
        {"rate": None, "on": None, "n": 2},
        {"rate": None, "on": None, "n": None},
    ]
