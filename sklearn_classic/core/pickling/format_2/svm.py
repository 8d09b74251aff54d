"""The SVMs of format 2, rewritten in format 3."""

from collections.abc import Callable
from typing import Any


def _kernel_machine(state: dict[str, Any]) -> None:
    """Keep gamma="scale" where it has an effect. Elsewhere a new fit would warn of it."""
    has_effect = state.get("kernel") in ("rbf", "poly") and state.get("gammas") is None
    if not has_effect and state.get("gamma") == "scale":
        state["gamma"] = None


def _regressor(state: dict[str, Any]) -> None:
    if state.get("k") is None and state.get("C") is None:
        state["C"] = 1.0
    if "C_" in state:
        state["epsilon_"] = float(state["epsilon"])


MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {
    "KernelMachine": _kernel_machine,
    "SVMRegressor": _regressor,
}
