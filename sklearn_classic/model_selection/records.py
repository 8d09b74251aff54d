"""What goes into the fits of a search, and what comes out of them."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .scoring import Metric
from .splits import Part


@dataclass(frozen=True)
class Search:
    """What all fits of a search have in common. A lone metric has the key None.

    A `quiet` search does not show the warnings of our estimators. One that `leaves_one_out` has a
    single split, whose training rows are scored by their leave-one-out predictions. One that
    `keeps_models` returns each model whose fit gave no warning.
    """

    estimator: Any
    fit_params: Mapping[str, Any]
    metrics: Mapping[str | None, Metric]
    error_score: float | str = "raise"
    parts: tuple[Part, ...] = ("test",)
    quiet: bool = False
    leaves_one_out: bool = False
    keeps_models: bool = False

    def failure(self, error: Exception) -> "Outcome":
        """The outcome of a fit that raised `error`. Under `error_score="raise"` it raises that."""
        if self.error_score == "raise":
            raise error
        return Outcome(error="".join(traceback.format_exception(error)))


class Cell(NamedTuple):
    """One fit of a search, by its row and its column in the table of outcomes."""

    candidate: int
    split: int


@dataclass(frozen=True)
class Nonconvergence:
    """A model's `stop_reason_`, and the ConvergenceWarning that a quiet search did not show."""

    stop_reason: str
    message: str


# By the part of the split that was scored, and the metric's name.
Scores = dict[tuple[Part, str | None], float]


@dataclass(frozen=True)
class Outcome:
    """How one candidate did on one split.

    A score that is absent has failed. `error` is the traceback of a failed fit. `model` is
    there only if the search keeps it.
    """

    fit_time: float = 0.0
    score_time: float = 0.0
    scores: Scores = field(default_factory=dict)
    error: str | None = None
    nonconvergence: Nonconvergence | None = None
    model: Any = None


Outcomes = dict[Cell, Outcome]
