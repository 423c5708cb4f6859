"""Score counts, and every figure that is read from them."""

from baserate.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__, {"row_costs": ["RowCosts"], "scored": ["restated_weights"]}
)
