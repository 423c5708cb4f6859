"""The learners and remedies by name, and which of them go together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from baserate.errors import InputError
from baserate.options.base import suggestion
from baserate.sampling.registry import SAMPLERS, sampler_name

DEFAULT_LEARNER = "default"
STRONG_LEARNER = "boosting"

LEARNERS = {
    "logistic": "Logistic regression with a light penalty",
    "tree": "One decision tree, eight levels deep",
    "forest": "A random forest of 100 trees",
    STRONG_LEARNER: "Regularised LightGBM",
    DEFAULT_LEARNER: "The blend that fit trains by default",
}

Stage = Literal["sample", "weigh", "loss", "ensemble"]
_EFFORT: dict[Stage, int] = {"weigh": 1, "sample": 2, "loss": 2, "ensemble": 3}


@dataclass(frozen=True)
class Remedy:
    """`stage` is where in training it acts. `learners`, if given, are the only ones it suits."""

    stage: Stage
    summary: str
    learners: tuple[str, ...] = ()


_SMOOTH = ("logistic", STRONG_LEARNER)

REMEDIES = {
    "class-weights": Remedy("weigh", "Weigh the two classes equally"),
    "effective-weights": Remedy("weigh", "Weigh each class by its effective number of rows"),
    "cost-weights": Remedy("weigh", "Weigh each class by the mean cost of getting it wrong"),
    "focal": Remedy("loss", "Focal loss", _SMOOTH),
    "expected-cost": Remedy("loss", "Train on the expected cost", _SMOOTH),
    "firth": Remedy("loss", "Firth's penalty", ("logistic",)),
    "balanced-bagging": Remedy("ensemble", "A vote among 10 balanced bootstrap samples"),
    "self-paced": Remedy("ensemble", "A vote among 10 draws that lean toward hard rows"),
    "balanced-forest": Remedy("ensemble", "A balanced random forest", ("tree", "forest")),
    "easy-ensemble": Remedy("ensemble", "AdaBoost on each of 10 balanced draws", ("tree",)),
    "rusboost": Remedy("ensemble", "AdaBoost with a balanced draw each round", ("tree",)),
} | {name: Remedy("sample", f"Resample with {kind}") for name, (kind, _) in SAMPLERS.items()}

USUAL: tuple[tuple[str, ...], ...] = (
    ("class-weights",),
    ("random-under",),
    ("smote",),
    ("balanced-forest",),
    ("cost-weights",),
    ("balanced-bagging",),
    ("random-over",),
    ("tomek",),
    ("enn",),
    ("effective-weights",),
    ("focal",),
    ("expected-cost",),
    ("borderline-smote",),
    ("adasyn",),
    ("easy-ensemble",),
    ("rusboost",),
    ("self-paced",),
    ("smote", "random-under"),
    ("smote", "tomek"),
    ("smote", "enn"),
    ("tomek", "class-weights"),
    ("firth",),
)
"""What `compare` tries unless told otherwise, in the order in which a time budget is spent."""

_ALIASES = {"weights": "class-weights", "balanced-random-forest": "balanced-forest"}


def remedy_names(given: Iterable[str]) -> tuple[str, ...]:
    """Read names such as "SMOTE" or "smote+tomek". Samplers keep their order, and come first."""
    words = [word.strip() for written in given for word in written.split("+")]
    names = dict.fromkeys(_remedy_name(word) for word in words if word.casefold() != "none")
    order = ("sample", "weigh", "loss", "ensemble")
    return tuple(sorted(names, key=lambda name: order.index(REMEDIES[name].stage)))


def _remedy_name(word: str) -> str:
    name = word.casefold().replace("_", "-")
    if (name := _ALIASES.get(name, name)) in REMEDIES:
        return name
    try:
        return sampler_name(name.removesuffix("sample").removesuffix("sampling"))
    except InputError:
        raise InputError(
            f"There is no remedy {word!r}.{suggestion(name, list(REMEDIES))} "
            f"The remedies are {', '.join(REMEDIES)}."
        ) from None


def learner_name(word: str) -> str:
    if (name := word.strip().casefold()) not in LEARNERS:
        raise InputError(
            f"There is no learner {word!r}.{suggestion(name, list(LEARNERS))} "
            f"The learners are {', '.join(LEARNERS)}."
        )
    return name


@dataclass(frozen=True)
class Recipe:
    """A learner and its remedies.

    >>> Recipe.of("logistic", ["class-weights", "Tomek"]).name
    'logistic + tomek + class-weights'
    """

    learner: str
    remedies: tuple[str, ...] = ()

    @classmethod
    def of(cls, learner: str | None, remedies: Iterable[str] | str = ()) -> Self:
        """Check the names. With no learner, take the strongest that the remedies suit."""
        names = remedy_names([remedies] if isinstance(remedies, str) else remedies)
        if learner is None:
            suited = (name for name in reversed(LEARNERS) if not cls(name, names).mismatch())
            learner = next(suited, STRONG_LEARNER)
        recipe = cls(learner_name(learner), names)
        if problem := recipe.mismatch() or recipe.conflict():
            raise InputError(problem)
        return recipe

    @property
    def name(self) -> str:
        return " + ".join([self.learner, *self.remedies])

    @property
    def effort(self) -> int:
        """How much the remedies add to what must be explained and maintained. 0 for none."""
        return sum(_EFFORT[REMEDIES[name].stage] for name in self.remedies)

    @property
    def can_be_monotone(self) -> bool:
        return self.learner in (DEFAULT_LEARNER, *_SMOOTH) and "firth" not in self.remedies

    def at(self, stage: Stage) -> tuple[str, ...]:
        return tuple(name for name in self.remedies if REMEDIES[name].stage == stage)

    def mismatch(self) -> str | None:
        """Why these remedies do not suit this learner, if they do not."""
        if self.learner == DEFAULT_LEARNER and self.remedies:
            return (
                "The default learner tunes itself on untouched rows, so it takes no remedy. "
                f"Add --learner {STRONG_LEARNER}."
            )
        for name in self.remedies:
            if (suited := REMEDIES[name].learners) and self.learner not in suited:
                return f"{name} needs --learner {' or '.join(suited)}, not {self.learner}."
        return None

    def conflict(self) -> str | None:
        """Why these remedies do not go together, if they do not."""
        weighing = [name for name in self.remedies if name == "expected-cost"]
        weighing += [*self.at("weigh"), *self.at("ensemble")]
        for rivals, job in ((weighing, "balance of the classes"), (self.at("loss"), "loss")):
            if len(rivals) > 1:
                return f"{rivals[0]} and {rivals[1]} would both set the {job}. Keep one of them."
        return None

    def obstacle(self, has_costs: bool) -> str | None:
        if not has_costs and {"cost-weights", "expected-cost"} & set(self.remedies):
            return "It needs costs. Give --miss-cost."
        return None
