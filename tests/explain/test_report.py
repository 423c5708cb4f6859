import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import baserate as br
from baserate.evidence.validation.adequacy import rows_needed
from tests.workflow.cards import QUICK, logistic_table

WARDS = {"general": 0.0, "cardiac": 1.0, "surgical": -0.5}


@cache
def patients(rows=6_000, seed=0):
    rng = np.random.default_rng(seed)
    age, bmi = rng.integers(20, 90, rows), rng.normal(27, 4, rows).round(1)
    crp, smoker = rng.lognormal(1, 1.5, rows), rng.random(rows) < 0.3
    ward, unmeasured = rng.choice([*WARDS], rows, p=[0.5, 0.3, 0.2]), rng.random(rows) < 0.1
    z = -7.5 + 0.06 * age + 0.7 * smoker + 0.4 * np.log(crp) + 1.2 * unmeasured
    z += np.vectorize(WARDS.get)(ward)
    columns = {"age": age, "bmi": np.where(unmeasured, np.nan, bmi), "crp": crp, "smoker": smoker}
    return pl.DataFrame(columns | {"ward": ward, "stroke": rng.random(rows) < expit(z)})


@cache
def fitted(*remedies):
    return br.fit(patients(), "stroke", remedy=remedies, independent=True, **QUICK)


def by_hand(equation, row):
    """Follow the equation as its text says to."""
    z = equation["intercept"]
    for addend in equation["addends"]:
        value = row[addend["name"]]
        if value != value:
            z += addend["blank"]
        elif addend["levels"] is not None:
            z += addend["levels"].get(value, addend["other"])
        elif addend["points"] is not None:
            z += np.interp(value, *zip(*addend["points"], strict=True))
        else:
            z += addend["slope"] * np.clip(value, *addend["limits"])
    knots, log_odds = np.array(equation["calibration"]).T
    piece = np.clip(np.searchsorted(knots, z) - 1, 0, len(knots) - 2)
    return expit(log_odds[piece] + (z - knots[piece]) * (np.diff(log_odds) / np.diff(knots))[piece])


@pytest.mark.parametrize("remedies", [(), ("firth",)])
def test_the_equation_gives_the_saved_probabilities(remedies):
    model, new = fitted(*remedies), patients(200, seed=1)
    new = new.with_columns(pl.col("ward").replace("surgical", "a new one"))
    equation = model.report.to_dict()["equation"]
    expected = [by_hand(equation, row) for row in new.iter_rows(named=True)]
    assert model.probabilities(new) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("remedies", [(), ("firth",)])
def test_odds_ratios_cover_the_truth_in_the_units_of_the_table(remedies):
    listed = fitted(*remedies).report.to_dict()["equation"]["odds_ratios"]
    ratios = {(one["name"], one["value"]): one["estimate"] for one in listed}
    crp = next(one for one in listed if one["name"] == "crp")
    truth = {
        ("age", None): 0.06,
        ("smoker", 1): 0.7,
        ("bmi", None): 0,
        ("bmi", "blank"): 1.2,
        ("ward", "cardiac"): 1,
        ("ward", "surgical"): -0.5,
        ("crp", crp["value"]): 0.4 * np.log(crp["value"] / crp["reference"]),
    }
    assert ratios.keys() == truth.keys()
    for key, log_ratio in truth.items():
        value, high = np.log([ratios[key]["value"], ratios[key]["high"]])
        # 2.69 standard errors hold for all seven at once.
        assert abs(value - log_ratio) < 2.69 * (high - value) / 1.96, key


def as_printed(text, row):
    """Compute a probability from the text of the page, as a reader would."""

    def points(words):
        return np.array(re.findall(r"([^\s:]+) → ([^\s,)]+)", words), float).T

    first, *lines, calibration, last = text.splitlines()
    z = float(first.removeprefix("z = "))
    for line in lines:
        if found := re.fullmatch(r"z = log\(.*\+ (\S+)\)\)", line):
            z = np.log((expit(z) + float(found[1])) / (expit(-z) + float(found[1])))
        elif found := re.fullmatch(r"  \+ (\S+) × (\w+) \(range (\S+) to (\S+);.*", line):
            z += float(found[1]) * np.clip(row[found[2]], float(found[3]), float(found[4]))
        elif found := re.match(r"  \+ curve\((\w+):", line):
            z += np.interp(row[found[1]], *points(line))
        else:
            name, entries = line[4:].split(": ")
            terms = dict(entry.rsplit(" ", 1) for entry in entries.split(", "))
            z += float(terms.get(row[name], terms["any other"]))
    knots, log_odds = points(calibration)
    piece = np.clip(np.searchsorted(knots, z) - 1, 0, len(knots) - 2)
    chance = expit(
        log_odds[piece] + (z - knots[piece]) * (np.diff(log_odds) / np.diff(knots))[piece]
    )
    divided = re.search(r"/ ([\d.]+)\)$", last)
    return min(1, chance / float(divided[1])) if divided else chance


@pytest.mark.parametrize("options", [{}, {"label_frequency": 0.7}, {"outlier": 400}])
def test_the_printed_equation_holds_for_rare_levels_and_awkward_numbers(options):
    rng, options = np.random.default_rng(0), dict(options)
    step, other, x = (
        rng.integers(6, size=3_000),
        rng.integers(6, size=3_000),
        rng.normal(size=3_000),
    )
    ward = rng.permutation(np.repeat(["a", "b", "c"], [2_960, 25, 15]))
    y = rng.random(3_000) < expit(-5 + 0.4 * (step + other) + x + 3 * (ward == "b"))
    ratio = np.where(rng.random(3_000) < 0.01, np.inf, rng.lognormal(size=3_000) + y)
    columns = {"batch": 20_180_129 + step, "code": np.where(x > 0, 0, 20_180_129 + other)}
    table = pl.DataFrame(columns | {"ratio": ratio, "x": x, "ward": ward, "y": y})
    if size := options.pop("outlier", 0):  # Held-out probabilities of exactly 1 bound z.
        table = table.with_columns(x=np.where(y & (x > 1), size * x, x))
    model = br.fit(table, "y", independent=True, **options, **QUICK)
    (section,) = (one for one in model.report.sections if "equation" in one.title)
    text = section.blocks[1].text
    rows = table.with_columns(pl.col("ward").replace({"a": "'a'", "b": "#2", "c": "#3"}))
    rows = rows.with_row_index().filter((pl.col("index") < 300) | (pl.col("ward") != "'a'"))
    expected = [as_printed(text, row) for row in rows.iter_rows(named=True)]
    assert model.probabilities(table[rows["index"]]) == pytest.approx(expected, rel=1e-3)


def test_an_odds_ratio_has_the_textbook_interval():
    table = logistic_table(5_000, intercept=-3)[0].with_columns(pl.col("x") * 10 + 50)
    model = br.fit(table, "y", independent=True, **QUICK)
    X, y = table["noise", "x"].to_numpy(), table["y"].to_numpy()
    plain = LogisticRegression(C=1e9, tol=1e-9, solver="newton-cholesky").fit(X, y)
    chance, design = plain.predict_proba(X)[:, 1], np.c_[X, np.ones(len(X))]
    error = np.sqrt(np.linalg.inv(design.T * chance * (1 - chance) @ design)[1, 1])
    ours = model.report.to_dict()["equation"]["odds_ratios"][1]["estimate"]
    expected = plain.coef_[0, 1] + np.array([-1.96, 0, 1.96]) * error
    assert np.log([ours["low"], ours["value"], ours["high"]]) == pytest.approx(expected, rel=0.01)


def test_copies_within_an_entity_do_not_narrow_the_interval():
    table = logistic_table(1_500, intercept=-2.5)[0].with_row_index("person")

    def width(rows):
        model = br.fit(rows, "y", entity="person", **QUICK)
        ratio = model.report.to_dict()["equation"]["odds_ratios"][1]["estimate"]
        return np.log(ratio["high"] / ratio["low"])

    assert width(pl.concat([table] * 4)) == pytest.approx(width(table), rel=0.05)


def test_other_models_have_no_equation():
    assert fitted("class-weights").report.to_dict()["equation"] is None


def test_an_effect_is_the_mean_probability_with_that_value():
    model, rows = fitted(), patients()
    effects = {one["name"]: one for one in model.report.to_dict()["effects"]}
    assert {"age", "ward"} <= effects.keys()
    for name, effect in effects.items():
        for value, risk in [*zip(effect["values"], effect["risks"], strict=True)][::3]:
            changed = rows.with_columns(pl.lit(value).alias(name))
            assert risk == pytest.approx(model.probabilities(changed).mean(), rel=0.15)
    age = effects["age"]
    assert age["shares"] == pytest.approx([(rows["age"] <= at).mean() for at in age["values"]])


def test_blanks_have_an_effect_of_their_own():
    table = patients().select("bmi", "stroke")
    (effect,) = br.fit(table, "stroke", independent=True, **QUICK).report.to_dict()["effects"]
    blanks = table.filter(pl.col("bmi").is_nan())
    assert effect["blank_share"] == pytest.approx(len(blanks) / len(table))
    assert effect["blank_risk"] == pytest.approx(blanks["stroke"].mean(), rel=0.15)


def test_a_rare_level_is_in_no_report():
    rare = pl.when(pl.int_range(pl.len()) < 12).then(pl.lit("Dr Rare")).otherwise("ward")
    report = br.fit(patients().with_columns(ward=rare), "stroke", independent=True, **QUICK).report
    assert "cardiac" in report.to_json()
    assert "dr rare" not in (report.to_json() + report.to_html()).lower()


def test_each_fold_finds_the_same_leading_column():
    figures = fitted().report.to_dict()
    assert len(figures["features_by_fold"]) == 5
    for shares in figures["features_by_fold"]:
        assert shares["age"] == pytest.approx(figures["features"]["age"], abs=0.1)


def test_the_rows_needed_are_those_of_the_published_examples():
    assert rows_needed(24, rate=0.174, r2=0.288) == 662
    assert rows_needed(1, rate=0.5, r2=0.3) == 385


def test_many_columns_need_more_events_and_the_curve_still_climbs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 60))
    table = pl.DataFrame(X).with_columns(y=rng.random(3_000) < expit(X.sum(axis=1) / 5 - 3.5))
    wide = br.fit(table, "y", independent=True, **QUICK).report.to_dict()
    assert wide["sample_size"]["parameters"] == 60
    assert wide["sample_size"]["events"] == table["y"].sum() < wide["sample_size"]["events_needed"]
    smallest, *_, largest = wide["learning_curve"]["average_precision"]
    assert largest["value"] > smallest["high"]
    narrow = fitted().report.to_dict()
    assert narrow["sample_size"]["events"] > narrow["sample_size"]["events_needed"]
    gain = narrow["learning_curve"]["last_gain"]
    assert gain["low"] < 0 < gain["high"] < 0.05
