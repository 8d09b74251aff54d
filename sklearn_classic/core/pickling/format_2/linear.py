"""The linear models of format 2, rewritten in format 3."""

from collections.abc import Callable
from typing import Any


def _logistic(state: dict[str, Any]) -> None:
    """The stored k=0 keeps its meaning, so no parameter changes, and no k was chosen."""
    if "coef_" not in state:
        return
    state["divisors_"] = None
    state["_has_offset_"] = False
    inference = state.get("_inference_")
    if inference is not None and "limit" in inference:
        separating = state["coef_"][0], float(state["intercept_"][0])
        state["_inference_"] = {**inference, "separating": separating}


MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {"LogisticClassifier": _logistic}
