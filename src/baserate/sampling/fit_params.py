"""Make the arguments of a later `fit` follow the rows that a sampler kept and made."""

from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import NDArray

from baserate.sampling.containers import wrap


def follow_rows(
    params: Mapping[str, Any], count: int, rows: NDArray[Any] | None, spared: Collection[str] = ()
) -> dict[str, Any]:
    """Take `rows` of each parameter that has `count` entries, as cross-validation does.

    Validation data stay whole, even if they happen to be as long, and so do the `spared` names.
    With None for `rows`, all stay as they are.
    """

    def follows(name: str, value: Any) -> bool:
        own = name.rpartition("__")[2]
        if name in spared or own.startswith("eval_") or own.endswith("_val"):
            return False
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
        return tuple(shape[:1]) == (count,)

    return {
        name: wrap(value).take(rows) if rows is not None and follows(name, value) else value
        for name, value in params.items()
    }
