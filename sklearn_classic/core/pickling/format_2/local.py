"""The local models of format 2, rewritten in format 3."""

from collections.abc import Callable
from typing import Any


def _classifier(state: dict[str, Any]) -> None:
    if "_smoother_" in state:
        state["k_"] = state["_smoother_"]["k"]


def _regressor(state: dict[str, Any]) -> None:
    """There was no ridge unless one was given, and no band allowed for bias.

    Weights counted rows, unless they were said to be precisions.
    """
    state.setdefault("k", 0.0)
    state.setdefault("weights", "frequency")
    if "_surfaces_" in state:
        state["k_"] = state["_surfaces_"][0]["model"].get("k", 0.0)
        state["_allows_for_bias_"] = False
        has_precisions = state["_rows_"].get("precisions") is not None
        state["_weight_kind_"] = "precision" if has_precisions else "frequency"


MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "LocallyWeightedClassifier": _classifier,
    "LocalRegressor": _regressor,
}
