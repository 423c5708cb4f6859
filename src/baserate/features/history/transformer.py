"""History features for any learner, as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from baserate._utils.docstrings import documented
from baserate.errors import InputError
from baserate.features.history.fitted import FittedHistory
from baserate.features.history.kernels import Cells
from baserate.features.history.plan import in_ticks
from baserate.features.history.planning import HistoryPlanner, Request, sample_for_planning
from baserate.features.history.stream import TEACHES, stacked
from baserate.features.inputs import as_frame, as_series, is_frame
from baserate.options.base import texts
from baserate.options.data import Columns
from baserate.options.delays import parse_delay
from baserate.options.history import AUTO
from baserate.options.labels import Labels
from baserate.tables import RoleTable, Rows, binary_labels, collect, open_with_roles, role


@dataclass(frozen=True, kw_only=True)
class _Roles(Columns, Labels):
    pass


@documented()
@dataclass(eq=False, repr=False)
class HistoryTransformer(TransformerMixin, BaseEstimator):
    """Describe each row by the earlier rows of its card, merchant, machine or other key.

    A row sees only strictly earlier rows, and a label only once it was known. The transformer
    remembers the rows that it was fitted on, and `transform` continues from them.

    Parameters:
        time: The column that says when each row happened.
        keys: The columns to keep history for. "auto", alone or among them, finds keys by their
            values.
        id: The column that identifies a row, so that a repeated row counts once.
        label_delay: How long after a row its label can be used, such as "7d".
        known_at: The column that says when each label became known. With neither this nor
            `label_delay`, no feature uses a label.
        allow_gap: Take a gap between the remembered rows and new ones as quiet time, rather than
            refuse it.

    Attributes:
        plan_: The keys, measurements and time scales that were chosen.

    Examples:
        >>> import polars as pl
        >>> X = pl.DataFrame({"day": [1, 2, 3, 9], "card": list("abaa"), "paid": [5, 7, 5, 40]})
        >>> history = HistoryTransformer("day", "card").set_output(transform="polars")
        >>> history.fit_transform(X)["card_paid_ratio_to_usual"].to_list()
        [nan, nan, 1.0, 8.0]
    """

    time: str
    keys: str | Sequence[str] = AUTO
    _: KW_ONLY
    id: str | None = None
    label_delay: str | float | timedelta | None = None
    known_at: str | None = None
    positive: Any = None
    allow_gap: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features, and remember the rows.

        Parameters:
            X: A pandas, Polars or Arrow frame.
            y: The labels, blank where unknown. They also guide the choice on a wide table.

        Returns:
            The transformer.
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, **ignored: object) -> Cells:
        """Choose the features, remember the rows, and describe them.

        Parameters:
            X: A pandas, Polars or Arrow frame.
            y: The labels, blank where unknown.
            **ignored: Accepted for scikit-learn's sake.

        Returns:
            A float32 matrix of the history features alone, with NaN where there is no history.
        """
        role_table = self._open(X, None)
        table, self._positive = role_table.table, self.positive
        keys = [table.column(name, "history") for name in texts(self.keys) if name != AUTO]
        rows = self._labelled(role_table, y)
        unusable = {*role_table.names.values(), *table.parse_errors}
        request = Request(
            columns=[name for name in table.columns if name in keys or name not in unusable],
            keys=keys,
            auto=AUTO in texts(self.keys),
            taken=table.columns,
            delay=self._delay(dated=not rows.collect_schema()[role.TIME].is_numeric()),
            known_at=role_table.names.get(role.KNOWN_AT),
        )
        if y is None and (request.delay is not None or request.known_at):
            raise InputError("label_delay and known_at describe labels. Pass y, or drop them.")
        source = stacked(request.columns, rows, None).with_columns(nw.lit(True).alias(TEACHES))
        sample = sample_for_planning(source, table.height, request)
        self.plan_ = HistoryPlanner(sample, table.height, request).plan
        self._history, featured = FittedHistory.learn(self.plan_, rows, None, table.height, True)
        self._past = collect(stacked(self.plan_.columns, rows, None))
        self._kinds = {
            name: table.kinds[name] for name in (*self.plan_.columns, *role_table.names.values())
        }
        self.feature_names_in_ = np.array(as_frame(X).columns, object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self._matrix(featured)

    def transform(self, X: Any, y: Any = None) -> Cells:
        """Describe new rows by the remembered rows and by one another. Nothing is remembered.

        Parameters:
            X: A frame with the columns that the features need.
            y: The labels of these rows, if any are known. Later rows may then use them.

        Returns:
            A float32 matrix of the history features alone, with NaN where there is no history.
        """
        check_is_fitted(self, "plan_")
        role_table = self._open(X, self._kinds, labelled=y is not None)
        table, past = role_table.table, nw.from_native(self._past.lazy())
        table.require(self.plan_.columns)
        named = {name: nw.col(table.column(name)) for name in self.plan_.columns}
        rows, height = (
            self._labelled(role_table, y).with_columns(**named),
            table.height + len(self._past),
        )
        return self._matrix(self._history.replay(rows, past, height, self.allow_gap))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the features.

        Parameters:
            input_features: Accepted for scikit-learn's sake.

        Returns:
            One name for each column of the output.
        """
        check_is_fitted(self, "plan_")
        return np.array(self.plan_.names, object)

    def _open(
        self, X: Any, kinds: dict[str, dict[str, str]] | None, labelled: bool = True
    ) -> RoleTable:
        if not is_frame(X):
            raise InputError("History reads columns by name. Pass a pandas, Polars or Arrow frame.")
        roles = _Roles(time=self.time, id=self.id, known_at=self.known_at if labelled else None)
        return open_with_roles(as_frame(X), roles, kinds=kinds, allow_empty=kinds is not None)

    def _labelled(self, role_table: RoleTable, y: Any) -> Rows:
        rows, labels = (
            collect(role_table.rows),
            pl.repeat(None, role_table.table.height, dtype=pl.Boolean, eager=True),
        )
        if y is not None and len(known := (given := as_series(y, rows.height, "y")).drop_nulls()):
            events, self._positive = binary_labels(known.to_numpy(), self._positive)
            labels.scatter(given.is_not_null().arg_true(), events)
        return nw.from_native(rows.with_columns(labels.alias(role.LABEL)).lazy())

    def _delay(self, dated: bool) -> float | None:
        if isinstance(delay := self.label_delay, timedelta):
            delay = f"{delay.total_seconds():f}s"
        return None if delay is None else in_ticks(parse_delay(str(delay), dated))

    def _matrix(self, rows: Rows) -> Cells:
        return collect(rows.select(self.plan_.names)).to_numpy()
