"""What goes into a logistic fit, and what comes out of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from ...core.arrays import Floats
from ..newton.loop import Result
from ..newton.penalty import UNIFORM, PenaltyOptions
from .objective import Objective
from .separation import Separation


@dataclass(frozen=True)
class Settings:
    """The estimator's choices. `eta` is None for Newton's method."""

    k: float
    firth: bool = False
    tol: float = 1e-8
    max_iter: int = 1000
    l1_ratio: float = 0.0
    eta: float | None = None
    standardize: bool = True
    options: PenaltyOptions = UNIFORM
    on_step: Callable[[], object] = lambda: None

    @property
    def may_separate(self) -> bool:
        return self.k == 0 and not self.firth

    @property
    def finds_separation(self) -> bool:
        """Whether the method is Newton's with no penalty or bound, which stops at separation."""
        return self.may_separate and self.eta is None and not self.has_exact_zeros

    @property
    def has_exact_zeros(self) -> bool:
        return self.l1_ratio > 0 or self.options.positive


@dataclass(frozen=True)
class Solution:
    """The objective that was minimised in the end, and the solver's result.

    `information` is a Hessian of the loss on design coefficients, for a nearby fit to reuse.
    """

    objective: Objective
    result: Result
    separation: Separation | None = None
    information: Floats | None = None

    def standing_in(self, separation: Separation) -> Self:
        """This penalised solution, in place of the optimum that `separation` rules out."""
        if separation.counts is None and separation.rows.all():
            # A penalised plane leans on fewer columns than the first one found.
            separation = Separation.complete(self.objective.design, self.result.theta)
        return replace(self, separation=separation)
