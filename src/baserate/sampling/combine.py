"""Samplers run one after another, and the well-known pairs.

Batista, Prati and Monard (2004), "A study of the behavior of several methods for balancing machine
learning training data".
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import field
from functools import reduce
from typing import Any, Self

from baserate._utils.estimators import unfitted_copy
from baserate.errors import InputError
from baserate.sampling.base import Cleaner, OverSampler, Resampled, Sampler, parameters
from baserate.sampling.classes import Strategy
from baserate.sampling.containers.preview import preview
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.origin import Origin
from baserate.sampling.over.smote import SMOTE
from baserate.sampling.under.condensed import CondensedNearestNeighbour
from baserate.sampling.under.enn import EditedNearestNeighbours
from baserate.sampling.under.tomek import TomekLinks


class InSequence(Sampler):
    def fit(self, X: Any, y: Any) -> Self:
        self._adopt(self._steps()[0].fit(X, y))
        return self

    def _resample(self, X: Any, y: Any) -> Resampled:
        self.samplers_ = steps = self._steps()
        match steps:
            case [OverSampler() as first, EditedNearestNeighbours() | TomekLinks() as second] if (
                not first._is_overridden and not second._is_overridden
            ):
                new = _grown_and_cleaned(first, second, X, y)
            case _:
                new = _in_turn(steps, X, y)
        self._adopt(steps[0])
        return new

    def _adopt(self, first: Sampler) -> None:
        for name in ("sampling_strategy_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(first, name):
                setattr(self, name, getattr(first, name))

    @abstractmethod
    def _steps(self) -> list[Sampler]: ...


def _in_turn(steps: list[Sampler], X: Any, y: Any) -> Resampled:
    new = X, y
    for step in steps:
        result = step.resample(*new)
        new = result.X, result.y
    origin = reduce(Origin.then, [step.origin_ for step in steps])
    return Resampled(_relabelled(new[0], X, origin), _relabelled(new[1], y, origin), origin)


def _relabelled(new: Any, given: Any, origin: Origin) -> Any:
    """Close the gaps that later steps left in a pandas index, as `origin.carry` has none."""
    if hasattr(new, "iloc") and hasattr(given, "iloc") and origin.synthetic.any():
        return new.set_axis(origin.carry(given.index.to_frame()).index)
    return new


def _grown_and_cleaned(grower: OverSampler, cleaner: Cleaner, X: Any, y: Any) -> Resampled:
    """The same as one after the other, without the table in between. It is twice the input."""
    problem, jobs = grower._problem(X, y), getattr(cleaner, "n_jobs", None)
    grown = grower._plan(problem)
    between = preview(problem.X, grown, jobs), problem.classes.take(grown.source)
    cleaned = cleaner._plan(cleaner._posed(*between, problem.given))
    del between
    new = problem.carry_out(grown.only(cleaned.kept), jobs)
    grower.origin_ = Origin.of(grown, len(problem.X))
    cleaner.origin_ = Origin.of(cleaned, len(grown))
    return new


def _ours(sampler: Any) -> Sampler:
    if not isinstance(sampler, Sampler):
        raise InputError(
            f"{sampler!r} is not a sampler from baserate.sampling. Import it from there, or wrap "
            "its fit_resample in a FunctionSampler."
        )
    return sampler


@described
@parameters
class Chain(InSequence):
    """Run any samplers in turn. `origin_` traces the last output back to the first input.

    Parameters:
        samplers: The steps. For a parameter search, a step goes by its class in lower case, as in
            `make_pipeline`: `smote__k_neighbors`.
        random_state: A seed for the steps that have none.

    Attributes:
        samplers_: The copies of the steps that ran.

    Examples:
        >>> from baserate.sampling import RandomUnderSampler
        >>> chain = Chain([SMOTE(sampling_strategy=0.5, k_neighbors=1), RandomUnderSampler()])
        >>> chain.fit_resample([[x] for x in range(10)], [0] * 8 + [1] * 2)[1]
        [0, 0, 0, 0, 1, 1, 1, 1]
    """

    samplers: Sequence[Sampler] = field(kw_only=False)
    random_state: Any = None

    @property
    def reads_features(self) -> bool:
        """Whether any step reads the values in `X`."""
        return any(step.reads_features for step in self._named().values())

    @property
    def _keeps_index(self) -> bool:
        return all(step._keeps_index for step in self._named().values())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters:
            deep: Whether to add each step, and its parameters, by name.

        Returns:
            The values by name.
        """
        found = super().get_params(deep)
        for name, step in self._named().items() if deep else ():
            found[name] = step
            found |= {f"{name}__{key}": value for key, value in step.get_params().items()}
        return found

    def set_params(self, **settings: Any) -> Self:
        """Set parameters.

        Parameters:
            **settings: The chain's own, a whole step by its name, or a step's as `step__parameter`.

        Returns:
            The chain.
        """
        self.samplers = settings.pop("samplers", self.samplers)
        named = self._named()
        if named.keys() & settings.keys():
            named = {name: settings.pop(name, step) for name, step in named.items()}
            self.samplers = list(named.values())
        for key in [key for key in settings if key.partition("__")[0] in named]:
            name, _, own = key.partition("__")
            named[name].set_params(**{own: settings.pop(key)})
        return super().set_params(**settings)

    def _named(self) -> dict[str, Sampler]:
        given = self.samplers if isinstance(self.samplers, Sequence) else ()
        steps = [step for step in given if isinstance(step, Sampler)]
        kinds = [type(step).__name__.lower() for step in steps]
        return {
            f"{kind}-{kinds[: turn + 1].count(kind)}" if kinds.count(kind) > 1 else kind: step
            for turn, (kind, step) in enumerate(zip(kinds, steps, strict=True))
        }

    def _steps(self) -> list[Sampler]:
        if not isinstance(self.samplers, Sequence) or not self.samplers:
            raise InputError(f"Chain needs a list of samplers, and got {self.samplers!r}.")
        steps = [unfitted_copy(_ours(sampler)) for sampler in self.samplers]
        for step in steps:
            if getattr(step, "random_state", 0) is None:
                step.set_params(random_state=self.random_state)
        return steps


@parameters
class CombinedSampler(DistanceSampler, InSequence):
    sampling_strategy: Strategy = "auto"


@parameters
class AfterSMOTE(CombinedSampler):
    _sampling_type = "over-sampling"

    random_state: Any = None
    smote: Any = None

    def _then(self, given: Any, default: Any) -> list[Sampler]:
        smote = SMOTE() if self.smote is None else _ours(self.smote)
        cleaner = default(sampling_strategy="all") if given is None else _ours(given)
        self.smote_ = self._step(smote, "sampling_strategy")
        return [self.smote_, self._step(cleaner)]


@described
@parameters
class SMOTEENN(AfterSMOTE):
    """Apply SMOTE, and then edited nearest neighbours to every class.

    Parameters:
        enn: The cleaner. By default `EditedNearestNeighbours(sampling_strategy="all")`.

    Attributes:
        smote_: The over-sampler that ran.
        enn_: The cleaner that ran.

    Examples:
        >>> X, y = [[x] for x in [*range(10), *range(50, 56)]], [0] * 10 + [1] * 6
        >>> SMOTEENN(random_state=0).fit_resample(X, y)[1].count(1)
        10
    """

    enn: Any = None

    def _steps(self) -> list[Sampler]:
        _, self.enn_ = steps = self._then(self.enn, EditedNearestNeighbours)
        return steps


@described
@parameters
class SMOTETomek(AfterSMOTE):
    """Apply SMOTE, and then remove both ends of each Tomek link.

    Parameters:
        tomek: The cleaner. By default `TomekLinks(sampling_strategy="all")`.

    Attributes:
        smote_: The over-sampler that ran.
        tomek_: The cleaner that ran.

    Examples:
        >>> X, y = [[x] for x in [*range(10), *range(50, 56)]], [0] * 10 + [1] * 6
        >>> SMOTETomek(random_state=0).fit_resample(X, y)[1].count(1)
        10
    """

    tomek: Any = None

    def _steps(self) -> list[Sampler]:
        _, self.tomek_ = steps = self._then(self.tomek, TomekLinks)
        return steps


class ThenTomek(CombinedSampler):
    """Both steps clean the same classes, even if the first leaves one of them the smallest."""

    _sampling_type = "clean-sampling"

    def _resample(self, X: Any, y: Any) -> Resampled:
        self.fit(X, y)
        return super()._resample(X, y)

    def _after(self, kind: type[Sampler]) -> list[Sampler]:
        first = kind(**{name: value for name, value in vars(self).items() if hasattr(kind, name)})
        cleaned = list(getattr(self, "sampling_strategy_", ()))
        return [first, self._step(TomekLinks(sampling_strategy=cleaned))]


@described
@parameters
class CNNTomek(ThenTomek):
    """Condense, and then remove Tomek links: one-sided selection as textbooks give it.

    Parameters:
        n_neighbors: How many kept rows vote on a row. By default, one.

    Examples:
        >>> X, y = [[0], [1], [4], [5], [6], [1.5]], [1, 1, 0, 0, 0, 0]
        >>> CNNTomek(n_seeds_S=0).fit_resample(X, y)[0]
        [[0.0], [1.0], [4.0]]
    """

    random_state: Any = None
    n_neighbors: Any = None
    n_seeds_S: int = 1

    def _steps(self) -> list[Sampler]:
        return self._after(CondensedNearestNeighbour)


@described
@parameters
class ENNTomek(ThenTomek):
    """Edit, and then remove Tomek links: neighbourhood cleaning as textbooks give it.

    Examples:
        >>> X, y = [[0], [1], [2], [4], [9], [10], [11], [12]], [1, 1, 1, 0, 0, 0, 0, 0]
        >>> ENNTomek().fit_resample(X, y)[0]
        [[0], [1], [2], [9], [10], [11], [12]]
    """

    n_neighbors: Any = 3
    kind_sel: str = "all"

    def _steps(self) -> list[Sampler]:
        return self._after(EditedNearestNeighbours)
