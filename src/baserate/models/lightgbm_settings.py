"""What LightGBM must be given, and may be, for the stored trees to equal its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.options.base import suggestion

HONOURED = """
    num_iterations learning_rate num_leaves max_depth min_data_in_leaf min_sum_hessian_in_leaf
    min_gain_to_split lambda_l1 lambda_l2 max_delta_step path_smooth extra_trees
    bagging_fraction bagging_freq pos_bagging_fraction neg_bagging_fraction feature_fraction
    feature_fraction_bynode data_sample_strategy top_rate other_rate
    boosting drop_rate max_drop skip_drop uniform_drop xgboost_dart_mode
    monotone_constraints monotone_constraints_method monotone_penalty interaction_constraints
    feature_contri cegb_tradeoff cegb_penalty_split cegb_penalty_feature_lazy
    cegb_penalty_feature_coupled max_bin max_bin_by_feature min_data_in_bin feature_pre_filter
    enable_bundle is_enable_sparse use_quantized_grad num_grad_quant_bins quant_train_renew_leaf
    stochastic_rounding seed bagging_seed feature_fraction_seed extra_seed drop_seed
    num_threads deterministic force_col_wise histogram_pool_size verbosity
""".split()  # noqa: SIM905
_DEFAULT_ONLY = {"use_missing": True, "zero_as_missing": False, "linear_tree": False}


def main_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Call each setting by LightGBM's main name for it, and refuse any that cannot be honoured."""
    from lightgbm.basic import _ConfigAliases

    known = (*HONOURED, *_DEFAULT_ONLY)
    main = {alias: name for name in known for alias in _ConfigAliases.get(name)}
    renamed: dict[str, Any] = {}
    for given, value in settings.items():
        name = main.get(given)
        is_averaged = name == "boosting" and str(value).lower() in ("rf", "random_forest")
        if name is None or is_averaged or value != _DEFAULT_ONLY.get(name, value):
            hint = "" if name else suggestion(str(given), list(main))
            raise InputError(
                f"boosting cannot take {given}={value!r}: the loss is baserate's own, and the "
                f"model is stored as a sum of plain trees. Leave it out.{hint}"
            )
        if name in renamed and renamed[name] != value:
            raise InputError(f"boosting sets {name} twice, under different names. Keep one.")
        renamed[name] = value
    return renamed


def bin_sample(matrix: NDArray[Any], most: int) -> NDArray[Any]:
    """Choose rows from which to place the bins, with a blank of each column that has any.

    Where its sample shows no blank, LightGBM trains on blanks as if they were zeros.
    """
    if len(matrix) < most:
        return np.ascontiguousarray(matrix)
    sample = matrix[:: 1 + len(matrix) // most]
    missed = np.flatnonzero(np.isnan(matrix.min(axis=0)) & ~np.isnan(sample.min(axis=0)))
    return np.vstack([sample, matrix[np.isnan(matrix[:, missed]).argmax(axis=0)]])
