"""How a fit ended, in words for the caller."""

from typing import NamedTuple

import numpy as np

from .dual.solutions import Solutions


class Ending(NamedTuple):
    """A `stop_reason` of the solver's, and a clause that says how far short it fell."""

    reason: str
    finding: str


def worst_ending(solutions: Solutions, tol: float) -> Ending:
    """That of the problem with the largest gap, among those that fell short if any did."""
    fell_short = solutions.stop_reason != "tol"
    worst = np.lexsort([solutions.gap, fell_short])[-1]
    gap = solutions.gap[worst]
    verdict = f"above tol={tol:g}" if gap > tol else "but at a point that cvxopt has not confirmed"
    finding = f"the relative duality gap is {gap:.2g}, {verdict}"
    finding = with_failure(finding, solutions.failure[worst])
    return Ending(str(solutions.stop_reason[worst]), finding)


def with_failure(finding: str, failure: str) -> str:
    """The `finding`, and cvxopt's error if it gave one."""
    return f"{finding} (cvxopt failed with {failure})" if failure else finding


def with_advice(ending: Ending, way_out: str, cures: str = "") -> tuple[str, str | None]:
    """The estimator's `stop_reason_`, and what to tell the caller, if anything.

    `way_out` helps with any ending. `cures` help a stall, and each begins with a comma.
    """
    reason, finding = ending
    if reason == "tol":
        return reason, None
    if reason == "breakdown":
        return "stalled", f"the QP solver broke down, and {finding}."
    if reason == "max_iter":
        return reason, f"max_iter was reached, and {finding}. Raise max_iter, or {way_out}."
    advice = f"Standardise the columns{cures}, or {way_out}."
    return reason, f"progress has stalled, and {finding}. {advice}"
