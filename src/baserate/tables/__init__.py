"""The boundary: files and frames in and out, column roles and the positive class."""

from typing import TYPE_CHECKING

from baserate.lazy import lazy_exports

if TYPE_CHECKING:
    from baserate.tables import role as role
    from baserate.tables.cases import Cases as Cases
    from baserate.tables.cases import open_cases as open_cases
    from baserate.tables.engine import Rows as Rows
    from baserate.tables.engine import collect as collect
    from baserate.tables.engine import collect_all as collect_all
    from baserate.tables.engine import with_draw as with_draw
    from baserate.tables.engine import with_hash as with_hash
    from baserate.tables.engine import with_local as with_local
    from baserate.tables.frames import to_polars as to_polars
    from baserate.tables.labels import binary_labels as binary_labels
    from baserate.tables.labels import label_key as label_key
    from baserate.tables.outputs import atomic_path as atomic_path
    from baserate.tables.outputs import check_output as check_output
    from baserate.tables.paths import table_format as table_format
    from baserate.tables.role import SYNTHETIC as SYNTHETIC
    from baserate.tables.table import Table as Table
    from baserate.tables.table import open_table as open_table
    from baserate.tables.table import refuse_synthetic as refuse_synthetic
    from baserate.tables.writing import write_table as write_table

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "cases": ["Cases", "open_cases"],
        "engine": ["Rows", "collect", "collect_all", "with_draw", "with_hash", "with_local"],
        "frames": ["to_polars"],
        "labels": ["binary_labels", "label_key"],
        "outputs": ["atomic_path", "check_output"],
        "paths": ["table_format"],
        "role": ["SYNTHETIC"],
        "table": ["Table", "open_table", "refuse_synthetic"],
        "writing": ["write_table"],
    },
)
