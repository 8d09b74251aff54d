"""The linear models of format 2, rewritten in format 3.

Their weights counted rows unless the caller said otherwise, so none is marked as weighted.
"""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from ...design.blocks import Scaling
from ...design.moments import Moments


def _least_squares(state: dict[str, Any]) -> None:
    """A ridge's band left out its bias."""
    if "coef_" not in state:
        return
    state["_allows_for_bias_"] = False
    if state["_statistics_"] is not None:
        state["_statistics_"] = {**state["_statistics_"], "is_weighted": False}


def _logistic(state: dict[str, Any]) -> None:
    """The stored k=0 keeps its meaning, so no parameter changes, and no k was chosen."""
    if "coef_" not in state:
        return
    state["divisors_"] = None
    state["_has_offset_"] = False
    if state["_inference_"] is not None:
        state["_inference_"] = _logistic_record(state["_inference_"], state)


def _logistic_record(old: dict[str, Any], model: dict[str, Any]) -> dict[str, Any]:
    shared = ("columns", "class_totals", "root", "estimable", "mean_loss")
    record = {name: old[name] for name in shared}
    record.update(is_weighted=False, null_loss=old.get("null_loss"), limit=None)
    if "scaling" in old:
        record.update(scaling=old["scaling"], null_space=old["null_space"], is_loss_final=True)
    else:
        # Release 0.1.0 did not keep how columns depend, so each unknown term counts as free.
        scaling = Scaling.of(Moments(**old["columns"]), old["intercept"])
        null_space = np.eye(scaling.width)[:, ~old["estimable"]]
        record.update(scaling=asdict(scaling), null_space=null_space, is_loss_final=False)
    if "limit" in old:
        record["limit"] = {
            "coef": old["limit"][0],
            "intercept": old["limit"][1],
            "separating_coef": model["coef_"][0],
            "separating_intercept": float(model["intercept_"][0]),
            "rank": old["rank"],
        }
    return record


MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "LeastSquaresClassifier": _least_squares,
    "LeastSquaresRegressor": _least_squares,
    "LogisticClassifier": _logistic,
}
