"""The times of rows, as the clock on the wall showed them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.metrics.inputs import as_column


def as_times(times: Any, rows: int) -> NDArray[Any]:
    """An array of datetime64, or of numbers if that is what was given."""
    if getattr(times, "tz", None) is not None:
        times = times.tz_localize(None)
    elif not isinstance(times, np.ndarray | list | tuple | range):
        times = _without_zone(times)
    moments = as_column(times, "times", rows)
    if moments.dtype.kind not in "Miuf":
        local = [t.replace(tzinfo=None) if getattr(t, "tzinfo", None) else t for t in moments]
        try:
            moments = np.array(local, dtype="datetime64[us]")
        except (TypeError, ValueError) as error:
            raise InputError(f"times must hold dates or numbers: {error}.") from None
    if (blank := moments != moments).any():
        raise InputError(f"times is blank at position {blank.argmax()}. Give every row its time.")
    return moments


def _without_zone(times: Any) -> Any:
    import narwhals as nw

    series = nw.from_native(times, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and getattr(series.dtype, "time_zone", None):
        return series.dt.replace_time_zone(None).to_numpy()
    return times
