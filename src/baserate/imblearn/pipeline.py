"""scikit-learn's pipeline, with samplers among its steps.

scikit-learn does the work: each step is fitted in a plain pipeline of its own, and predictions
come from a plain pipeline in which the samplers pass rows through.
"""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from sklearn import get_config, pipeline
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_memory

from baserate._utils.docstrings import documented
from baserate._utils.estimators import unfitted_copy
from baserate.errors import InputError
from baserate.imblearn.base import is_sampler
from baserate.sampling.containers import wrap
from baserate.sampling.fit_params import follow_rows

__all__ = ["Pipeline", "make_pipeline"]

Params = dict[str, Any]
_SKIPPED = "passthrough"
_GLOSSARY = {
    "transform_input": """The names of fit parameters, such as `X_val`, that go through the earlier
        transformers before a step gets them. They are not resampled. Needs metadata routing.""",
    "memory": "A folder or a `joblib.Memory`, in which to cache every fitted step but the last.",
    "verbose": "Whether to print the time that each step took.",
    "X": "The rows, as the first step takes them.",
    "y": "The class of each row.",
    "params": """Arguments for the steps, as `step__name`, or with metadata routing by the names
        that they request. One that has an entry for each row, such as `sample_weight`, follows its
        rows through the samplers.""",
}


def _offers(method: str) -> Callable[[Any], Any]:
    return available_if(lambda self: hasattr(self._without_samplers(), method))


def _past_the_samplers(method: str) -> Any:
    """Make a method that runs scikit-learn's, with the samplers left out."""

    @functools.wraps(getattr(pipeline.Pipeline, method))
    def run(self: "Pipeline", *args: Any, **params: Any) -> Any:
        check_is_fitted(self)
        return getattr(self._without_samplers(), method)(*args, **params)

    return _offers(method)(run)


@documented(_GLOSSARY)
class Pipeline(pipeline.Pipeline):
    """Run transformers and samplers in turn, and then a final estimator.

    Samplers act only while fitting, so predictions and cross-validation scores are for real rows.
    The final estimator's probabilities are as trained: they overstate a class that was raised.
    `baserate.models.ResampledClassifier` brings them back to the natural rate.

    Parameters:
        steps: Pairs of a name and a transformer, a sampler or "passthrough". The last can be any
            estimator.

    Attributes:
        named_steps: The steps by name.
        classes_: The final estimator's labels.
        n_features_in_: The number of columns that the first step saw.
        feature_names_in_: Their names, if they have text names.

    Examples:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from baserate.imblearn.over_sampling import RandomOverSampler
        >>> model = Pipeline([("over", RandomOverSampler()), ("bayes", GaussianNB())])
        >>> model.fit([[1], [2], [3], [8], [9]], [0, 0, 0, 1, 1])["bayes"].class_count_.tolist()
        [3.0, 3.0]
    """

    steps: list[tuple[str, Any]]

    predict = _past_the_samplers("predict")
    predict_proba = _past_the_samplers("predict_proba")
    predict_log_proba = _past_the_samplers("predict_log_proba")
    decision_function = _past_the_samplers("decision_function")
    score = _past_the_samplers("score")
    score_samples = _past_the_samplers("score_samples")
    transform = _past_the_samplers("transform")
    inverse_transform = _past_the_samplers("inverse_transform")

    @documented(_GLOSSARY)
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each step on the rows that the one before it gives.

        Returns:
            The pipeline.
        """
        self._run("fit", X, y, params)
        return self

    @_offers("fit_transform")
    @documented(_GLOSSARY)
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit the steps, and transform the resampled rows.

        Returns:
            The last step's output. Unlike that of `transform`, it has the samplers' rows.
        """
        return self._run("fit_transform", X, y, params)[0]

    @_offers("fit_predict")
    @documented(_GLOSSARY)
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit the steps, and label the resampled rows by the last one.

        Returns:
            A label for each of the samplers' rows.
        """
        return self._run("fit_predict", X, y, params)[0]

    @available_if(lambda self: is_sampler(self.steps[-1][1]) or _is_skipped(self.steps[-1][1]))
    @documented(_GLOSSARY)
    def fit_resample(self, X: Any, y: Any = None, **params: Any) -> tuple[Any, Any]:
        """Fit the steps, of which the last is a sampler.

        Returns:
            The new `X` and `y`.
        """
        return self._run("fit_transform", X, y, params)

    def get_metadata_routing(self) -> Any:
        """Say which arguments the steps ask for. Samplers ask for none.

        Returns:
            scikit-learn's router.
        """
        return self._without_samplers().get_metadata_routing()

    def _without_samplers(self) -> pipeline.Pipeline:
        return pipeline.Pipeline([(n, _SKIPPED if is_sampler(s) else s) for n, s in self.steps])

    def _run(self, method: str, X: Any, y: Any, params: Params) -> tuple[Any, Any]:
        """Fit every step. Give what `method` of the last one gives, and the labels by then."""
        self._check(method, params)
        self.steps = list(self.steps)
        for turn, (name, step) in enumerate(self.steps):
            is_last = turn == len(self.steps) - 1
            with self._timed(turn):
                if is_sampler(step):
                    X, y, params, step = self._resample(name, step, X, y, params, is_last)
                elif is_last and not _is_skipped(step):
                    alone = pipeline.Pipeline([(name, step)])
                    X = getattr(alone, method)(X, y, **_asked(alone, method, params))
                elif not _is_skipped(step):
                    X, params, step = self._transform(name, step, X, y, params)
            self.steps[turn] = name, step
        return X, y

    def _resample(
        self, name: str, sampler: Any, X: Any, y: Any, params: Params, is_last: bool
    ) -> tuple[Any, Any, Params, Any]:
        own = {k.partition("__")[2]: v for k, v in params.items() if k.startswith(f"{name}__")}
        if self.memory is None or is_last:
            new = _resampled(sampler, X, y, own)
        else:
            new = check_memory(self.memory).cache(_resampled)(unfitted_copy(sampler), X, y, own)
        if params:
            rows = getattr(new[2], "sample_indices_", None)
            params = follow_rows(params, len(wrap(X)), rows, self.transform_input or ())
        return new[0], new[1], params, new[2]

    def _transform(
        self, name: str, transformer: Any, X: Any, y: Any, params: Params
    ) -> tuple[Any, Params, Any]:
        # Only a step before the last is cached.
        alone = pipeline.Pipeline(
            [(name, transformer), (f"{name} end", _SKIPPED)], memory=self.memory
        )
        X = alone.fit_transform(X, y, **_asked(alone, "fit_transform", params))

        def transformed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(transformed, value))
            return alone.transform(value, **_asked(alone, "transform", params))

        changed = {k: transformed(params[k]) for k in self.transform_input or () if k in params}
        return X, params | changed, alone[0]

    def _check(self, method: str, params: Params) -> None:
        names = [name for name, _ in self.steps]
        if not names or len(set(names)) < len(names) or any("__" in name for name in names):
            raise InputError(f"A pipeline needs steps with distinct names without '__': {names}.")
        for name, step in self.steps[:-1]:
            is_nested = isinstance(step, Pipeline) and any(is_sampler(s) for _, s in step.steps)
            if is_nested or (is_sampler(step) and hasattr(step, "transform")):
                raise TypeError(
                    f"Step {name!r} both transforms and resamples. Make those separate steps."
                )
        if get_config()["enable_metadata_routing"]:
            process_routing(self, method, **params)  # refuses what no step asked for
        elif self.transform_input is not None:
            raise InputError("transform_input needs set_config(enable_metadata_routing=True).")
        elif stray := [k for k in params if "__" not in k or k.partition("__")[0] not in names]:
            raise InputError(
                f"Pipeline.{method} does not take {stray[0]!r}. Name the step that it is for, as "
                f"in {names[-1]}__{stray[0].rpartition('__')[2]}."
            )

    @contextmanager
    def _timed(self, turn: int) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self.verbose:
            place = f"step {turn + 1} of {len(self.steps)}"
            print(
                f"[Pipeline] {self.steps[turn][0]} ({place}): {time.perf_counter() - start:.1f} s"
            )


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == _SKIPPED)


def _resampled(sampler: Any, X: Any, y: Any, params: Params) -> tuple[Any, Any, Any]:
    X, y, *_ = sampler.fit_resample(X, y, **params)
    return X, y, sampler


def _asked(alone: pipeline.Pipeline, method: str, params: Params) -> Params:
    """Pick the parameters that are for the one step of a pipeline."""
    if params and get_config()["enable_metadata_routing"]:
        return {k: params[k] for k in get_routing_for_object(alone).consumes(method, list(params))}
    return {k: v for k, v in params.items() if k.startswith(f"{alone.steps[0][0]}__")}


@documented(_GLOSSARY)
def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: list[str] | None = None, verbose: bool = False
) -> Pipeline:
    """Build a `Pipeline` whose steps are named after their classes, in lower case.

    Parameters:
        *steps: Transformers and samplers, and last any estimator.

    Returns:
        The pipeline.

    Examples:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from baserate.imblearn.over_sampling import SMOTE
        >>> list(make_pipeline(SMOTE(), GaussianNB()).named_steps)
        ['smote', 'gaussiannb']
    """
    named = pipeline.make_pipeline(*steps).steps
    return Pipeline(named, transform_input=transform_input, memory=memory, verbose=verbose)
