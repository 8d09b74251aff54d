"""A `Summary` of any release before format 3, rewritten in that format. None carried a version."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

_ESTIMATES = ("coef", "root", "estimable", "null_space", "unmeasured", "statistics", "df")


def _summary(state: dict[str, Any]) -> None:
    basis = state.get("_basis")
    if basis is None:  # Release 0.1.0 kept only the table.
        state.update(_basis=None, df=np.full(len(state["names"]), np.nan))
        return
    if "coef" not in basis:
        basis = _from_the_table(state) | basis
    estimates = {name: basis[name] for name in (*_ESTIMATES, "n_clusters")}
    if "cause" in basis:
        estimates["cause"] = basis["cause"]
    if isinstance(basis["likelihood"], str):
        estimates.update(likelihood=None, why_no_likelihood=basis["likelihood"])
    else:
        estimates["likelihood"] = basis["likelihood"]
    estimates["satterthwaite"] = None
    state["_basis"] = {
        "estimates": estimates,
        "level": basis["level"],
        "is_profiled": basis["profiled"],
    }
    state["df"] = np.where(np.isnan(state["std_error"]), np.nan, basis["df"])


def _from_the_table(state: dict[str, Any]) -> dict[str, Any]:
    """What release 0.2.0 did not keep beside its table. Each unknown term counts as free."""
    is_unknown = np.isnan(state["estimate"])
    covariance, tests = state["_title"].split("; ")[-2:]
    is_clustered = covariance.startswith("cluster")
    return {
        "coef": np.where(is_unknown, 0, state["estimate"]),
        "estimable": ~is_unknown,
        "null_space": np.eye(len(is_unknown))[:, is_unknown],
        "unmeasured": np.zeros((len(is_unknown), 0)),
        "statistics": state["fit_statistics"],
        "n_clusters": state["_basis"]["most_restrictions"] + 1 if is_clustered else None,
        "level": float(re.findall(r"([\d.]+)%", tests)[0]) / 100,
    }


MIGRATIONS: dict[str, Callable[[dict[str, Any]], None]] = {"Summary": _summary}
