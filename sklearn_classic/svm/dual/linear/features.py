"""What the linear back end asks of its rows Z, with the model θ whose scores are Zθ.

θ is the intercept and then the slopes, and ‖w‖² = θᵀΛθ for a diagonal Λ.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

from ....core.arrays import Floats, Indices
from ..qp.program import System
from .rows import Rows

# From θ to the caller's w and b.
ToCaller = Callable[[Floats], tuple[Floats, Floats]]


class Evaluation(NamedTuple):
    """The scores Zθ, all of θ, and the `sums` Zᵀβ."""

    values: Floats
    theta: Floats
    sums: Floats


class NewtonStep(NamedTuple):
    """A `step` in θ, the `moves` of the scores, and the `gain` that the quadratic model expects."""

    step: Floats
    moves: Floats
    gain: float


class Features(Protocol):
    """Rows Z. The first entries of θ are explicit: they are variables of the QP, beside β."""

    @property
    def explicit(self) -> Rows:
        """The columns of Z whose coefficients are explicit."""

    @property
    def n_explicit(self) -> int: ...

    @property
    def penalty(self) -> Floats:
        """The diagonal of Λ."""

    @property
    def curvature(self) -> float:
        """How far a typical residual moves with its own β, through the other columns."""

    @property
    def term_sizes(self) -> Floats:
        """For each of the caller's coefficients, the usual size of what it multiplies."""

    @property
    def to_caller(self) -> ToCaller: ...

    def take(self, indices: Indices) -> Self:
        """Some of the rows."""

    def dot(self, theta: Floats) -> Floats:
        """Zθ."""

    def evaluate(self, beta: Floats, theta: Floats) -> Evaluation:
        """`theta` may have only its explicit entries. The others are then those of Zᵀβ."""

    def newton_step(self, theta: Floats, beta: Floats, weights: Floats) -> NewtonStep:
        """The screen's step, for the gradient Λθ − Zᵀβ and the Hessian Λ + Zᵀ·weights·Z."""

    def system(self, diagonal: Floats, penalty_matrix: Floats) -> System:
        """The QP's system on these rows, with the diagonal D, and a full matrix for Λ."""
