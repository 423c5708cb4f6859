"""The options of `resample`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from baserate.errors import InputError
from baserate.options.base import one_of, option, share, switch, texts, whole_number
from baserate.options.data import Columns, Run
from baserate.options.reading import Reading


@dataclass(frozen=True, kw_only=True)
class ResampleOptions(Columns, Reading, Run):
    """Resample"""

    method: tuple[str, ...] = option(
        "The sampler, such as random-under, random-over, smote, adasyn, near-miss, tomek, enn or "
        "smote-enn. Repeat it for a chain.",
        "NAME",
        texts,
        (),
    )
    ratio: float | None = option(
        "Rows of the smaller class for each of the larger, afterwards. Default: 1.", "R", share
    )
    neighbors: int | None = option("Neighbours to use or to ask.", "K", whole_number(1))
    scale: str | None = option(
        "Put numbers on one scale for distances: standard, range, robust or none. Default: "
        "standard if their spreads differ tenfold.",
        "NAME",
        one_of("standard", "range", "robust", "none"),
    )
    distance_column: tuple[str, ...] = option(
        "A column that counts toward distance. Repeats. Default: all features.", "COL", texts, ()
    )
    param: tuple[str, ...] = option(
        "Any parameter of the sampler, such as sampling_strategy=all. Repeats.",
        "NAME=VALUE",
        texts,
        (),
    )
    origin: bool = option(
        "Add columns for each row's source row, and a new row's partner and step.",
        "",
        switch,
        False,
    )

    @property
    def parameters(self) -> Mapping[str, Any]:
        """`param` by name. A value is JSON where it can be, and otherwise text."""
        parsed = {}
        for setting in self.param:
            name, equals, value = setting.partition("=")
            if not equals:
                raise InputError(f"--param must look like n_neighbors=5, and got {setting!r}.")
            try:
                parsed[name.strip()] = json.loads(_JSON_WORDS.get(value.strip(), value))
            except ValueError:
                parsed[name.strip()] = value.strip()
        return parsed


_JSON_WORDS = {"True": "true", "False": "false", "None": "null"}
