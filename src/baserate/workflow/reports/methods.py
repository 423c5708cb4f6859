"""The methods of a fit, as the TRIPOD+AI checklist asks for them."""

from baserate._utils.formatting import listed, moment, plural
from baserate.decisions import Rule
from baserate.evidence.validation.design import Split
from baserate.models.candidates import Recipe
from baserate.models.inference.predictor import PlainPredictor
from baserate.options.commands import FitOptions
from baserate.tables import role
from baserate.workflow.training.preparation import Prepared

_LEARNERS = {
    "default": "A blend of gradient-boosted trees{forest} and a small neural network. Inner "
    "cross-validation stops the training and weighs the blend.",
    "logistic": "Logistic regression with a light ridge penalty, and no interactions.",
    "boosting": "Gradient-boosted trees, with fixed settings.",
    "forest": "A random forest of 100 trees, with fixed settings.",
    "tree": "One decision tree, with fixed settings.",
}
_SPLITS = {
    "time": "forward in time",
    "entity": "that keep dependent rows on one side",
    "rows": "at random, stratified by the outcome",
}


def methods(
    prepared: Prepared, split: Split, predictor: PlainPredictor, options: FitOptions, rule: Rule
) -> dict[str, str]:
    """Describe each step in a sentence or two, under its item number."""
    sample, recipe = prepared.sample, Recipe.of(options.learner, options.remedy)
    stated = {}
    if sample.role_table.has(role.TIME):
        times = sample.rows[role.TIME]
        stated["5b Dates"] = f"From {moment(times.min())} to {moment(times.max())}."  # type: ignore[arg-type]
    window = sample.states.labelling.window
    outcome = f"{sample.names[role.LABEL]} = {sample.role_table.positive}"
    remedies = [name for name in recipe.remedies if name != "firth"]
    return stated | {
        "8a Outcome": f"{outcome}, reported within {window}." if window else f"{outcome}.",
        "9a Predictors": "Every column that is not listed as left out: "
        f"{listed(prepared.features, 60)}. There was no stepwise selection.",
        "11 Missing data": "Rows with a blank outcome were set aside. Nothing was imputed: a blank "
        "predictor is a value of its own, in training and in use.",
        "12a Partition": f"{plural(len(split.folds), 'fold')}, {_SPLITS[split.kind]}. Each step "
        "of training was repeated in every fold. The saved model learned from all usable rows.",
        "12b Predictors' form": _forms(prepared, predictor, recipe),
        "12c Model": _model(predictor, recipe, options),
        "13 Class imbalance": (
            f"{listed(remedies)}, on training rows only." if remedies else "No rebalancing."
        )
        + " Probabilities were calibrated on out-of-fold scores, at the natural rate.",
        "15 Output": f"A probability, and a flag. {rule.describe()} {rule.objective.describe()}",
        "22 Specification": "The model file holds the whole model as plain data, which the "
        "score command applies.",
    }


def _forms(prepared: Prepared, predictor: PlainPredictor, recipe: Recipe) -> str:
    blend = recipe.learner == "default"
    forms = {
        "number": "Trees take numbers as they are, and the network their quantile transform."
        if blend
        else "Numbers are standardised, or quantile transformed if skewed.",
        "category": "Categories are target encoded out of fold."
        if blend
        else "A category's 50 commonest levels are one-hot encoded.",
        "date": "A date gives its hour, its weekday and the days to other dates.",
        "text": "Free text enters as the out-of-fold score of a logistic regression on the TF-IDF "
        "of its word and character n-grams, if that beats the base rate.",
    }
    kinds = {column.kind for column in predictor.features.columns}
    said = [words for kind, words in forms.items() if kind in kinds]
    if prepared.sample.history:
        said.append("History features use only earlier rows, and the labels known by then.")
    return " ".join(said)


def _model(predictor: PlainPredictor, recipe: Recipe, options: FitOptions) -> str:
    directions = {"falls": options.increasing, "rises": options.decreasing}
    forest = "" if any(directions.values()) else ", a random forest (up to 2,000 events)"
    said = [_LEARNERS[recipe.learner].format(forest=forest)]
    if "firth" in recipe.remedies:
        said = ["Logistic regression with Firth's penalty, and no interactions."]
    if recipe.learner == "default" and [c.kind for c in predictor.features.columns] == ["text"]:
        said = ["The text's logistic regression alone, as there is no other column."]
    said += [
        f"The probability never {way} as {name} rises (a monotone constraint)."
        for way, names in directions.items()
        for name in names
    ]
    if (exposure := predictor.exposure) and exposure.offset:
        said.append(f"The log of {exposure.name} is an offset, on the complementary log-log scale.")
    return " ".join(said)
