"""The best point that the loop has seen, from which `final_model` makes the fit's model."""

import numpy as np

from ....core.arrays import Mask
from ..certificate import Certificate

# A fall in the primal objective of less than this share of the gap may be only the rounding of ever
# larger multipliers.
_LEAST_FALL = 0.02


class Incumbent:
    """For each problem, the point of least primal objective or, within `tol`, of least gap.

    A problem `has_converged` once its start or an answer of cvxopt's has been within `tol`.
    """

    def __init__(self, start: Certificate, tol: float) -> None:
        self.certificate = start
        self.has_converged: Mask = start.gap <= tol
        self._tol = tol

    def offer_screened(self, screened: Certificate) -> None:
        """A screen's model can be the best so far, but never counts as converged."""
        is_lower = screened.primal < self.certificate.primal
        self._take(screened, is_lower & ~self.has_converged)

    def offer(self, found: Certificate, is_answered: Mask, is_final: Mask) -> None:
        """Weigh the point after a step. Only where it `is_answered` did it come from cvxopt.

        A point that `is_final` is always taken: one of smaller gap may lack its polish.
        """
        best = self.certificate
        is_within_tol = is_answered & (found.gap <= self._tol)
        least_fall = _LEAST_FALL * np.fmin(found.gap, 1) * np.abs(found.primal)
        is_lower = found.primal + least_fall < best.primal
        is_better = np.where(
            self.has_converged,
            is_within_tol & (found.gap < best.gap),
            is_within_tol | is_lower,
        )
        self._take(found, is_final | is_better)
        self.has_converged = self.has_converged | is_within_tol

    def _take(self, found: Certificate, is_taken: Mask) -> None:
        self.certificate = self.certificate.updated(found, where=is_taken)
