"""The descriptions of parameters that several estimators share."""

GLOSSARY = {
    "X": "The features: a pandas, Polars or Arrow frame, an array or a sparse matrix.",
    "y": "Each row's label.",
    "estimator": "Any scikit-learn classifier. By default, logistic regression.",
    "calibration": """How `predict_proba` returns to the natural rate. "held-out" fits a map on
        rows that were not trained on. "prior" divides the odds by the change in class shares,
        which is free, and right only if nothing overfits. None leaves the scores as trained.""",
    "cv": "The folds that give held-out scores: a number or a splitter.",
    "costs": "A `Costs`. A cost that differs by row names a column of X.",
    "objective": """What the decision rule is for: an `Objective` (floors, a capacity, F-beta,
        Youden's index and so on), `Costs`, or a goal's name. By default, the best F1.""",
    "learner": 'The model: "linear" or "boosting".',
    "C": "The inverse strength of a linear model's L2 penalty.",
    "boosting": "LightGBM's settings, by any of their names, for the learner `boosting`.",
    "row_costs": "Costs from `Costs.resolve`, where their columns are not in X.",
    "known_columns": "The levels of categories, where X is an uneven sample of a table.",
    "label_frequency": """The share of all positives that carry a label: a number, the result of
        `audited_frequency`, "top-bin" (a lower bound that allows the classes to overlap), or
        Elkan and Noto's estimates "e1", "e2" or "e3".""",
}
ONE_THREAD = {"n_jobs": "Threads for the folds. By default one, and with -1 every core."}
