from dataclasses import dataclass
from datetime import datetime

import polars as pl

from baserate.evidence import STATE, State, label_states
from baserate.options.data import Columns
from baserate.options.labels import Labels, Slicing
from baserate.options.reading import Reading
from baserate.tables import collect, open_with_roles, role


@dataclass(frozen=True, kw_only=True)
class Chosen(Columns, Labels, Slicing, Reading):
    pass


def moments(*written):
    return pl.Series([text and datetime.fromisoformat(text) for text in written], dtype=pl.Datetime)


def states_of(columns, **given):
    options = Chosen(target="y", **given)
    return label_states(open_with_roles(pl.DataFrame(columns), options), options)


def state_names(states):
    return [State(code).key for code in collect(states.rows.sort(role.ROW))[STATE]]
