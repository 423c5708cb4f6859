"""What a decision rule should achieve."""

from dataclasses import KW_ONLY, asdict, dataclass, fields
from typing import Any, Self

from baserate._utils.docstrings import documented
from baserate._utils.validation import restoring
from baserate.decisions.capacity import Capacity
from baserate.decisions.costs import Costs
from baserate.errors import InputError
from baserate.metrics import inputs
from baserate.options.decision import DecisionOptions

GLOSSARY = inputs.GLOSSARY | {
    "objective": "An `Objective`, `Costs` or the name of a goal. By default, the highest F1.",
    "calibrated": "Whether the scores are probabilities at the true event rate.",
    "times": "Each row's date and time, which a capacity per period needs.",
    "entities": "Each row's entity, which a capacity in entities needs.",
    "groups": "Each row's entity, whose rows are not independent. A capacity may count these.",
    "strict": "Whether a floor out of reach is an error. If not, the nearest rule is given.",
    "first_row": "The number that messages give the first row.",
}
_GOALS = {
    "cost": "for the least expected cost",
    "youden": "for the highest sum of recall and specificity (Youden)",
    "top-left": "as the point nearest the top-left corner of the ROC curve",
    "recall": "to catch the most",
    "specificity": "to raise the fewest false alarms",
}


@dataclass(frozen=True)
class Objective:
    """State what a decision rule should achieve: one goal, under any floors and a capacity.

    The goal is the first of these that applies: a fixed `cutoff`, what `maximize` names, the least
    cost, the best use of a floor, filling the capacity, and the highest F1.

    Parameters:
        costs: What mistakes and reviews cost.
        capacity: The most flags allowed, as a `Capacity` or as text such as "50/day".
        min_recall: The least share of events to catch.
        min_precision: The least share of flags that must be right.
        min_specificity: The least share of non-events to leave unflagged.
        confident: Whether the floors must hold at the lower 95% confidence limit.
        maximize: "f1", "f-beta", "youden" or "top-left".
        beta: For F-beta, how many times more recall matters than precision.
        cutoff: A fixed score from which to flag.

    Attributes:
        needs_times: Whether there is a capacity per period.

    Examples:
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
        checked = DecisionOptions(**vars(self))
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
    def from_options(cls, options: DecisionOptions) -> Self:
        """Build the objective that a command's options describe.

        Parameters:
            options: The decision options.

        Returns:
            The objective.
        """
        stated = options.miss_cost, options.false_alarm_cost, options.review_cost
        values = options.values_of(DecisionOptions)
        given = {declared.name: values[declared.name] for declared in fields(cls)}
        if any(cost is not None for cost in stated):
            if options.costs is not None:
                raise InputError("Give costs=, or miss_cost= and the others, but not both.")
            given["costs"] = Costs(*stated)
        return cls(**given)

    @classmethod
    @documented(GLOSSARY)
    def of(cls, objective: "ObjectiveLike" = None, costs: Costs | None = None) -> Self:
        """Build the objective that an estimator's parameters describe.

        Parameters:
            costs: Costs that were given beside the objective.

        Returns:
            The objective.
        """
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

    @property
    def needs_entities(self) -> bool:
        """Whether there is a capacity in entities."""
        return self.capacity is not None and self.capacity.entities

    def describe_floors(self) -> str:
        """Put the floors into words.

        Returns:
            A phrase such as "recall of at least 80%".
        """
        floors = " and ".join(f"{n} of at least {100 * f:g}%" for n, f in self.floors.items())
        return floors + " at the lower 95% confidence limit" * self.confident

    def describe(self) -> str:
        """Say why the rule is what it is.

        Returns:
            One sentence.
        """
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
        """Export the objective for a model file.

        Returns:
            Plain numbers and text.
        """
        state = asdict(self)
        if self.capacity and not self.capacity.entities:
            del state["capacity"]["entities"]  # As in format 1.
        return state

    @classmethod
    @documented(GLOSSARY)
    def from_state(cls, state: Any) -> Self:
        """Restore an objective from a model file.

        Returns:
            The objective.
        """
        with restoring("objective"):
            parts: dict[str, Any] = {"costs": Costs, "capacity": Capacity}
            built = {name: kind(**state[name]) for name, kind in parts.items() if state[name]}
            restored = cls(**state | built)
            if restored.state() != state:
                raise ValueError("a part is missing")
            return restored


ObjectiveLike = Objective | Costs | str | None
