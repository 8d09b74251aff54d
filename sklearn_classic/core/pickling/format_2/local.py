"""The local models of format 2, rewritten in format 3."""

from collections.abc import Callable
from typing import Any


def _classifier(state: dict[str, Any]) -> None:
    if "_smoother_" in state:
        state["k_"] = state["_smoother_"]["k"]


def _regressor(state: dict[str, Any]) -> None:
    """There was no ridge unless one was given, and no band allowed for bias."""
    state.setdefault("k", 0.0)
    if "_surfaces_" in state:
        state["k_"] = state["_surfaces_"][0]["model"].get("k", 0.0)
        state["_allows_for_bias_"] = False


MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "LocallyWeightedClassifier": _classifier,
    "LocalRegressor": _regressor,
}
