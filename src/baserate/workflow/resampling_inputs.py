"""From the options of `resample` to a sampler, its classes and its features."""

from typing import Any

import polars as pl

from baserate.errors import InputError
from baserate.models.screening import screen_columns
from baserate.options.base import flag, suggestion
from baserate.options.resample import ResampleOptions
from baserate.sampling import SAMPLERS, Chain, Sampler, make_sampler
from baserate.sampling.base import Cleaner
from baserate.sampling.chains import ThenTomek
from baserate.tables import Table, role
from baserate.tables.labels import label_keys, listed, sort_classes

SOURCE, PARTNER, STEP = "baserate_source", "baserate_partner", "baserate_step"
ADDED_COLUMNS = (role.SYNTHETIC, SOURCE, PARTNER, STEP)
CARRIED_ROLES = ("id", "entity", "time", "weight")
OTHERS = "all others"


def build_sampler(options: ResampleOptions, distance_columns: list[str] | None = None) -> Sampler:
    """Each setting goes to every method that takes it, and is refused if none does."""
    if not options.method:
        raise InputError(f"Name a sampler with --method: {', '.join(SAMPLERS)}.")
    steps = [
        make_sampler(name, random_state=options.seed + turn, n_jobs=options.jobs)
        for turn, name in enumerate(options.method)
    ]
    parts = steps + [part for step in steps if (part := _inner_smote(step)) is not None]
    sized = [part for part in parts if not isinstance(part, Cleaner | ThenTomek)]
    settings: list[tuple[str, list[Sampler], tuple[str, ...], Any]] = [
        ("--ratio", sized, ("sampling_strategy",), options.ratio),
        ("--neighbors", parts, ("k_neighbors", "n_neighbors"), options.neighbors),
        ("--scale", parts, ("scale",), options.scale),
        ("--distance-column", parts, ("distance_columns",), distance_columns),
    ]
    settings = [setting for setting in settings if setting[-1] is not None]
    settings += [(f"--param {k}", parts, (k,), value) for k, value in options.parameters.items()]
    for asked, takers, names, value in settings:
        found = [(part, name) for part in takers for name in names if name in vars(part)]
        if not found:
            known = sorted({name for part in parts for name in vars(part)})
            hint = suggestion(names[0], known) if asked.startswith("--param") else ""
            raise InputError(f"{asked} does not apply to {' or '.join(options.method)}.{hint}")
        for part, name in found:
            part.set_params(**{name: value})
    return steps[0] if len(steps) == 1 else Chain(steps)


def _inner_smote(step: Any) -> Sampler | None:
    """Give SMOTEENN and SMOTETomek a SMOTE of their own, so that its parameters can be set."""
    if hasattr(step, "smote"):
        step.smote = make_sampler("smote", n_jobs=step.n_jobs)
    return getattr(step, "smote", None)


def class_labels(target: pl.Series, positive: Any) -> pl.Series:
    """One spelling for each class, and null for a blank. With `positive`, it against the rest."""
    counts = dict(target.rename("value").value_counts(name="rows").sort("rows", "value").rows())
    keys = label_keys(counts)
    spelling = {key: str(value) for value, key in keys.items() if key is not None}
    subject = f"Column {target.name!r}"
    if len(spelling) < 2:
        raise InputError(f"{subject} needs two classes or more, and holds {listed(counts)}.")
    alone = [v for v, key in keys.items() if key and counts[v] == 1 and spelling[key] == str(v)]
    several = len(spelling) > 2 and positive is None and not alone
    classes = sort_classes(
        counts, next(iter(spelling.values())) if several else positive, subject, "--positive"
    )
    names = {value: key and spelling[key] for value, key in keys.items()}
    if len(spelling) > 2 and not several:
        names |= dict.fromkeys(classes.others, OTHERS)
    kind = pl.Enum(sorted({name for name in names.values() if name is not None}))
    old = pl.Series(list(names), dtype=target.dtype)
    return target.replace_strict(old, pl.Series(list(names.values()), dtype=kind))


def carried_columns(
    table: Table, rows: pl.DataFrame, target: str, options: ResampleOptions
) -> dict[str, str]:
    """The columns that play no part in sampling, each with its reason."""
    roles = {
        table.column(name, option): option
        for option in CARRIED_ROLES
        if (name := getattr(options, option)) is not None
    }
    if target in roles:
        raise InputError(f"Column {target!r} cannot be both --target and {flag(roles[target])}.")
    named = {name: f"the {option}" for name, option in roles.items()}
    named |= {table.column(name, "ignore"): "named in --ignore" for name in options.ignore}
    named |= {name: "written by resample" for name in ADDED_COLUMNS if name in table.columns}
    rest = [name for name in table.columns if name != target and name not in named]
    readable = [name for name in rest if name not in table.trouble]
    doubts = screen_columns(rows.select(readable)) if readable else {}
    wanted = {table.column(name, "distance_column") for name in options.distance_column}
    for name in wanted & {target, *named}:
        raise InputError(f"Column {name!r} is no feature, so it cannot be a --distance-column.")
    named.pop(target, None)
    return named | {name: why for name, why in doubts.items() if name not in wanted}
