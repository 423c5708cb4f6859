"""From the options of `resample` to a sampler, its classes and its features."""

from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from baserate import sampling
from baserate.errors import InputError
from baserate.features.screening import screen_columns
from baserate.options.base import flag, suggestion
from baserate.options.resample import ResampleOptions
from baserate.sampling import SAMPLERS, Sampler, make_sampler
from baserate.tables import Table
from baserate.tables.target import label_keys, listed, sort_classes
from baserate.workflow.resample.result import ADDED_COLUMNS

OTHERS = "all others"
_OTHER_UNITS = 10  # times the lower quartile of the standard deviations


class Setup(NamedTuple):
    """The sampler, its features, and the reason why each other column is only carried along."""

    sampler: Sampler
    features: list[str]
    carried: dict[str, str]
    chose_scale: bool = False


def build_sampler(options: ResampleOptions, distance_columns: list[str] | None = None) -> Sampler:
    """Each setting goes to every method that takes it, and is refused if none does."""
    if not options.method:
        raise InputError(f"Name a sampler with --method: {', '.join(SAMPLERS)}.")
    steps = [
        make_sampler(name, random_state=options.seed + turn, n_jobs=options.jobs)
        for turn, name in enumerate(options.method)
    ]
    parts = steps + [part for step in steps if (part := _inner_smote(step)) is not None]
    sized = [part for part in parts if part._sampling_type != "clean-sampling"]
    settings: list[tuple[str, list[Sampler], tuple[str, ...], Any]] = [
        ("--ratio", sized, ("sampling_strategy",), options.ratio),
        ("--neighbors", parts, ("k_neighbors", "n_neighbors"), options.neighbors),
        ("--scale", parts, ("scale",), None if options.scale == "none" else options.scale),
        ("--distance-column", parts, ("distance_columns",), distance_columns),
    ]
    settings = [setting for setting in settings if setting[-1] is not None]
    sampler = steps[0] if len(steps) == 1 else sampling.Chain(steps)
    inner = sampler.get_params()
    for name, value in options.parameters.items():
        step, _, own = name.rpartition("__")
        takers = [inner[step]] if isinstance(inner.get(step), Sampler) else [] if step else parts
        settings.append((f"--param {name}", takers, (own,), _by_name(own, value)))
    for asked, takers, names, value in settings:
        found = [(part, name) for part in takers for name in names if name in vars(part)]
        if not found:
            known = sorted({name for part in parts for name in vars(part)})
            hint = suggestion(names[0], known) if asked.startswith("--param") else ""
            raise InputError(f"{asked} does not apply to {' or '.join(options.method)}.{hint}")
        for part, name in found:
            part.set_params(**{name: value})
    return sampler


def _by_name(parameter: str, value: Any) -> Any:
    """A file's classes and columns go by name, even where that is a number."""
    listing = parameter in ("sampling_strategy", "categorical_features", "distance_columns")
    if listing and isinstance(value, list):
        return list(map(str, value))
    return str(value) if listing and parameter != "sampling_strategy" else value


def _inner_smote(step: Any) -> Sampler | None:
    """Give SMOTEENN and SMOTETomek a SMOTE of their own, so that its parameters can be set."""
    if hasattr(step, "smote"):
        step.smote = make_sampler("smote", n_jobs=step.n_jobs)
    return getattr(step, "smote", None)


def class_labels(target: pl.Series, positive: Any) -> pl.Series:
    counts = dict(target.rename("value").value_counts(name="rows").sort("rows", "value").rows())
    names = class_names(counts, target.name, positive)
    kind = pl.Enum(sorted({name for name in names.values() if name is not None}))
    old = pl.Series(list(names), dtype=target.dtype)
    return target.replace_strict(old, pl.Series(list(names.values()), dtype=kind))


def class_names(counts: dict[Any, int], column: str, positive: Any) -> dict[Any, str | None]:
    """One spelling for each class, and None for a blank. With `positive`, it against the rest."""
    keys = label_keys(counts)
    spelling = {key: str(value) for value, key in keys.items() if key is not None}
    subject = f"Column {column!r}"
    if len(spelling) < 2:
        held = listed(counts) if spelling else "only blanks"
        raise InputError(f"{subject} needs two classes or more, and holds {held}.")
    alone = [v for v, key in keys.items() if key and counts[v] == 1 and spelling[key] == str(v)]
    several = len(spelling) > 2 and positive is None and not alone
    classes = sort_classes(
        counts,
        next(iter(spelling.values())) if several else positive,
        subject,
        "--positive",
        common=1.0,
    )
    names = {value: key and spelling[key] for value, key in keys.items()}
    if len(spelling) > 2 and not several:
        names |= dict.fromkeys(classes.others, OTHERS)
    return names


def choose_setup(table: Table, rows: pl.DataFrame, target: str, options: ResampleOptions) -> Setup:
    """Choose the features and their scale, judging from `rows`."""
    carried = _carried_columns(table, rows, target, options)
    # Sorted, so that the order of the columns in the file changes nothing.
    names = sorted(set(table.columns) - {target, *carried}, key=lambda n: (n.casefold(), n))
    measured = [table.column(name) for name in options.distance_column] or None
    sampler = build_sampler(options, measured)
    if not sampler.reads_features:
        return Setup(sampler, names, carried)
    table.require(names)
    if not names:
        reasons = "".join(f" {name!r} is {why}." for name, why in list(carried.items())[:5])
        raise InputError(
            f"No column is left to measure distances on.{reasons} Name one with --distance-column."
        )
    unscaled = options.scale is None and scales(sampler) == {None}
    if unscaled and _units_differ(rows[measured or names]):
        sampler = build_sampler(replace(options, scale="standard"), measured)
        return Setup(sampler, names, carried, chose_scale=any(scales(sampler)))
    return Setup(sampler, names, carried)


def scales(sampler: Sampler) -> set[str | None]:
    """Collect the scales of the steps that measure distances in the columns' units."""
    steps = [
        step for step in (sampler, *sampler.get_params().values()) if isinstance(step, Sampler)
    ]
    return {step.get_params()["scale"] for step in steps if step._has_units}


def _units_differ(features: pl.DataFrame) -> bool:
    """Would the widest column drown a quarter of the columns, or more?"""
    measured = pl.selectors.numeric() | pl.selectors.boolean()
    numbers = features.select(measured.cast(pl.Float64).fill_nan(None).std())
    spreads = sorted(cells[0] for cells in numbers if cells[0])
    return bool(spreads) and spreads[-1] > _OTHER_UNITS * spreads[(len(spreads) - 1) // 4]


def typed_columns(table: Table, names: list[str]) -> list[str]:
    """Those that came as numbers or dates, and so need no reading."""
    kinds = table.as_written().collect_schema()
    return [name for name in names if kinds[name].is_numeric() or kinds[name].is_temporal()]


def _carried_columns(
    table: Table, rows: pl.DataFrame, target: str, options: ResampleOptions
) -> dict[str, str]:
    """The columns that play no part in sampling, each with its reason."""
    given = {"id": options.id, "entity": options.entity, "time": options.time}
    given["weight"] = options.weight
    roles = {table.column(name, role): role for role, name in given.items() if name is not None}
    if target in roles:
        raise InputError(f"Column {target!r} cannot be both --target and {flag(roles[target])}.")
    named = {name: f"the {option}" for name, option in roles.items()}
    named |= {table.column(name, "ignore"): "named in --ignore" for name in options.ignore}
    named |= {name: "written by resample" for name in ADDED_COLUMNS if name in table.columns}
    rest = [name for name in table.columns if name != target and name not in named]
    readable = [name for name in rest if name not in table.parse_errors]
    doubts = screen_columns(rows.select(readable)) if readable else {}
    wanted = {table.column(name, "distance_column") for name in options.distance_column}
    for name in wanted & {target, *named}:
        raise InputError(f"Column {name!r} is no feature, so it cannot be a --distance-column.")
    named.pop(target, None)
    return named | {name: why for name, why in doubts.items() if name not in wanted}
