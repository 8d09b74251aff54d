"""The networks of format 2, rewritten in format 3."""

from collections.abc import Callable
from typing import Any


def _network(state: dict[str, Any]) -> None:
    """It took X as given, and its k was always a number."""
    state["standardize"] = False
    if "coefs_" not in state:
        return
    added: dict[str, Any] = {
        "k_": state["k"],
        "_x_scaling_": None,
        "_x_history_": [],
        "_began_on_raw_rows_": True,
        "_trained_input_": None,
    }
    state.update(added)
    if "_fitted_names_" in state:
        state["_fitted_names_"] = sorted({*state["_fitted_names_"], *added})


MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "NeuralNetClassifier": _network,
    "NeuralNetRegressor": _network,
}
