"""What goes into a logistic fit, and what comes out of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from ...core.arrays import Floats, Indices
from ...core.design import Design
from ..newton.loop import Result
from ..newton.penalty import UNIFORM, Penalty, PenaltyOptions
from .losses import loss_for
from .objective import Objective
from .separation import Separation


class Algorithm(Enum):
    """The ways to minimise the objective."""

    NEWTON = auto()
    PROXIMAL_NEWTON = auto()
    FIRTH = auto()
    GRADIENT_DESCENT = auto()


@dataclass(frozen=True)
class Settings:
    """The estimator's choices. Only the solver "gd" reads `eta` and `standardize`."""

    k: float
    firth: bool = False
    tol: float = 1e-8
    max_iter: int = 1000
    l1_ratio: float = 0.0
    solver: str = "newton"
    eta: float = 1.0
    standardize: bool = True
    options: PenaltyOptions = UNIFORM
    on_step: Callable[[], object] = lambda: None

    @property
    def algorithm(self) -> Algorithm:
        if self.has_exact_zeros:
            return Algorithm.PROXIMAL_NEWTON
        if self.solver == "gd":
            return Algorithm.GRADIENT_DESCENT
        return Algorithm.FIRTH if self.firth else Algorithm.NEWTON

    @property
    def is_unpenalised(self) -> bool:
        return self.k == 0 and not self.firth

    @property
    def finds_separation(self) -> bool:
        """Whether the method is Newton's with no penalty or bound, which stops at separation."""
        return self.is_unpenalised and self.algorithm is Algorithm.NEWTON

    @property
    def has_exact_zeros(self) -> bool:
        return self.l1_ratio > 0 or self.options.positive


@dataclass(frozen=True)
class Job:
    """One fit. A warm one has design coefficients to `start` from, and may have their Hessian."""

    objective: Objective
    settings: Settings
    start: Floats | None = None
    information: Floats | None = None

    @classmethod
    def of(
        cls,
        design: Design,
        codes: Indices,
        n_classes: int,
        settings: Settings,
        offset: Floats | None = None,
    ) -> Self:
        """A cold fit, with the loss and the penalty that `settings` call for."""
        loss = loss_for(n_classes, for_each_class=settings.has_exact_zeros)
        penalty = Penalty.of(design.scaling, settings.k, settings.l1_ratio, settings.options)
        return cls(Objective(design, codes, loss, penalty, offset=offset), settings)


@dataclass(frozen=True)
class Solution:
    """The objective that was minimised in the end, and the solver's result.

    `information` is a Hessian of the loss on design coefficients, for a nearby fit to reuse.
    Where the objective that was asked for has no minimum, this one `has_weak_ridge` added to it.
    """

    objective: Objective
    result: Result
    separation: Separation | None = None
    information: Floats | None = None
    has_weak_ridge: bool = False

    def standing_in(self, separation: Separation) -> Self:
        """This penalised solution, in place of the optimum that `separation` rules out."""
        if not separation.is_by_single_columns and separation.rows.all():
            # A penalised plane leans on fewer columns than the first one found.
            separation = Separation.complete(self.objective.design, self.result.theta)
        return replace(self, separation=separation)
