"""What a decision rule should achieve."""

from dataclasses import KW_ONLY, asdict, dataclass, fields
from typing import Any, Self

from baserate._utils.validation import restoring
from baserate.decisions.capacity import Capacity
from baserate.decisions.costs import Costs
from baserate.errors import InputError
from baserate.options.decision import Decision

_GOALS = {
    "cost": "for the least expected cost",
    "youden": "for the highest sum of recall and specificity (Youden)",
    "top-left": "as the point nearest the top-left corner of the ROC curve",
    "recall": "to catch the most",
    "specificity": "to raise the fewest false alarms",
}


@dataclass(frozen=True)
class Objective:
    """One goal, under any floors and a capacity.

    The goal is the first that applies: a fixed `cutoff`; what `maximize` names ("f1", "f-beta"
    with `beta`, "youden", "top-left"); the least cost; the best use of a floor; filling the
    capacity; F1. With `confident`, floors are required of the lower 95% confidence limit.

    >>> Objective(min_recall=0.8, capacity="50/day").describe()
    'Chosen to raise the fewest false alarms, with recall of at least 80%.'
    """

    costs: Costs | None = None
    _: KW_ONLY
    capacity: Any = None
    min_recall: float | None = None
    min_precision: float | None = None
    min_specificity: float | None = None
    confident: bool = False
    maximize: str | None = None
    beta: float | None = None
    cutoff: float | None = None

    def __post_init__(self) -> None:
        checked = Decision(**vars(self))
        for name in list(vars(self)):
            object.__setattr__(self, name, getattr(checked, name))
        if self.capacity is not None:
            object.__setattr__(self, "capacity", Capacity.parse(self.capacity))
        if not isinstance(self.costs, Costs | None):
            raise InputError(
                f"costs must be like Costs(miss=20, review=1), and got {self.costs!r}."
            )
        if conflict := self._conflict():
            raise InputError(conflict)

    def _conflict(self) -> str | None:
        if self.cutoff is not None and (self.floors or self.maximize or self.beta):
            return "A fixed --cutoff leaves nothing to choose. Drop it, or the floor or goal."
        if self.beta and self.maximize not in (None, "f-beta"):
            return f"--beta belongs to F-beta, not to --maximize {self.maximize}. Drop one of them."
        if self.maximize == "f-beta" and not self.beta:
            return "--maximize f-beta needs --beta: 2 favours recall, and 0.5 precision."
        if self.confident and not self.floors:
            return "--confident needs a floor: --min-recall, --min-precision or --min-specificity."
        if self.costs is not None and self.goal == "cost":
            limited = self.capacity or self.min_precision or self.min_specificity
            if not (limited or self.costs.review or self.costs.false_alarm):
                return (
                    "With free flags, the cheapest rule flags every row. "
                    "Add --review-cost, --false-alarm-cost or --capacity."
                )
        return None

    @classmethod
    def from_options(cls, options: Decision) -> Self:
        stated = options.miss_cost, options.false_alarm_cost, options.review_cost
        values = options.values_of(Decision)
        given = {declared.name: values[declared.name] for declared in fields(cls)}
        if any(cost is not None for cost in stated):
            if options.costs is not None:
                raise InputError("Give costs=, or miss_cost= and the others, but not both.")
            given["costs"] = Costs(*stated)
        return cls(**given)

    @classmethod
    def of(cls, objective: Any = None, costs: Costs | None = None) -> Self:
        """Read an estimator's parameters: an Objective, Costs, a goal's name or None, and costs."""
        if isinstance(objective, Costs):
            objective = cls(objective)
        elif isinstance(objective, str | None):
            objective = cls(maximize=objective)
        elif not isinstance(objective, cls):
            raise InputError(f"objective must be an Objective or Costs, and got {objective!r}.")
        if costs is not None and objective.costs not in (None, costs):
            raise InputError("Different costs were given twice. Keep those in the objective only.")
        return objective if costs is None else cls(**{**vars(objective), "costs": costs})

    @property
    def floors(self) -> dict[str, float]:
        """The least recall, precision and specificity that were asked for."""
        names = "recall", "precision", "specificity"
        return {name: floor for name in names if (floor := getattr(self, f"min_{name}"))}

    @property
    def goal(self) -> str:
        """One of cutoff, f-beta, youden, top-left, cost, recall, specificity and capacity."""
        if self.cutoff is not None:
            return "cutoff"
        if self.maximize or self.beta:
            return self.maximize if self.maximize in _GOALS else "f-beta"
        if self.costs is not None:
            return "cost"
        if self.min_recall:
            return "specificity" if len(self.floors) == 1 else "f-beta"
        if self.floors:
            return "recall"
        return "capacity" if self.capacity else "f-beta"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the costs need."""
        return self.costs.columns if self.costs else ()

    @property
    def needs_times(self) -> bool:
        return self.capacity is not None and self.capacity.needs_times

    def describe_floors(self) -> str:
        floors = " and ".join(f"{n} of at least {100 * f:g}%" for n, f in self.floors.items())
        return floors + " at the lower 95% confidence limit" * self.confident

    def describe(self) -> str:
        """Why the rule is what it is, in a sentence."""
        if self == Objective():
            return "No costs were given, so the cutoff was chosen for the highest F1."
        if self.goal == "cutoff":
            return "The cutoff was given, not chosen."
        if self.goal == "capacity":
            return "No costs were given, so the rule fills the capacity."
        aim = _GOALS.get(self.goal, f"for the highest F{self.beta or 1:g}")
        costs = f", where {self.costs}" if self.goal == "cost" else ""
        return f"Chosen {aim}{costs}{f', with {self.describe_floors()}' if self.floors else ''}."

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Any) -> Self:
        with restoring("objective"):
            parts: dict[str, Any] = {"costs": Costs, "capacity": Capacity}
            built = {name: kind(**state[name]) for name, kind in parts.items() if state[name]}
            restored = cls(**state | built)
            if restored.state() != state:
                raise ValueError("a part is missing")
            return restored
