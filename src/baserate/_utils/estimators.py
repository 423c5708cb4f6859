"""scikit-learn's conventions for estimators, without the second that it takes to import it."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Self

from baserate.errors import InputError


class HasParameters:
    """Gives `get_params`, `set_params` and a `repr`, from the keywords of the constructor."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters:
            deep: Whether to add those of inner estimators, as `inner__parameter`.

        Returns:
            The values by name.
        """
        found = {name: getattr(self, name) for name in _defaults(type(self).__init__)}
        for name, inner in list(found.items()) if deep else ():
            if is_estimator(inner):
                found |= {f"{name}__{key}": value for key, value in inner.get_params().items()}
        return found

    def set_params(self, **settings: Any) -> Self:
        """Set parameters.

        Parameters:
            **settings: Values by name. An inner estimator's go by `inner__parameter`.

        Returns:
            The same object.
        """
        known = list(_defaults(type(self).__init__))
        for key in sorted(settings, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name not in known or (inner and not is_estimator(getattr(self, name))):
                raise InputError(f"Invalid parameter {key!r} for {self!r}. It takes {known}.")
            if inner:
                getattr(self, name).set_params(**{inner: settings[key]})
            else:
                setattr(self, name, settings[key])
        return self

    def __repr__(self) -> str:
        defaults = _defaults(type(self).__init__)
        shown = {name: repr(getattr(self, name)) for name in defaults}
        changed = (f"{name}={text}" for name, text in shown.items() if text != defaults[name])
        return f"{type(self).__name__}({', '.join(changed)})"


@cache
def _defaults(constructor: Callable[..., None]) -> dict[str, str]:
    """Give each keyword of a constructor, in sorted order, with its default as text."""
    _, *taken = inspect.signature(constructor).parameters.values()
    named = (p for p in taken if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return dict(sorted((parameter.name, repr(parameter.default)) for parameter in named))


def is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def unfitted_copy(estimator: Any) -> Any:
    """Copy an estimator's parameters, as scikit-learn's `clone` does."""
    if isinstance(estimator, HasParameters):
        return type(estimator)(**copy.deepcopy(estimator.get_params(deep=False)))
    from sklearn.base import clone

    try:
        return clone(estimator)
    except RuntimeError:  # Its constructor copies a parameter, as CatBoost's does `cat_features`.
        return copy.deepcopy(estimator)
