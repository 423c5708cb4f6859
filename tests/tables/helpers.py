from dataclasses import dataclass

from baserate.options.data import Columns
from baserate.options.labels import Labels
from baserate.options.reading import Reading
from baserate.tables import collect, open_table, open_with_roles


@dataclass(frozen=True, kw_only=True)
class Every(Columns, Labels, Reading):
    pass


def values(table):
    return collect(table.rows.select(table.columns)).to_dict(as_series=False)


def read(source, needed=(), **reading):
    return values(open_table(source, Reading(**reading), needed=needed))


def cases_of(source, **options):
    return open_with_roles(source, Every(**options))


def role_of(cases, name):
    return collect(cases.rows)[name].to_list()
