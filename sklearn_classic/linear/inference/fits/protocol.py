"""What a report needs of a fit, whatever its model."""

from typing import NamedTuple, Protocol

from ....core.arrays import Floats, Indices, Matrix
from ....core.design.moments import Moments
from ..covariances.root import Covariance
from ..covariances.rows import TrainingRows
from ..covariances.sandwich import Bread
from ..estimates import Estimates
from ..request import TrainingData


class Slopes(NamedTuple):
    """The terms of the overall F test, of which `rank` are independent.

    `terms` is None if a mix of columns makes the constant, as then no subset is "the slopes".
    `chi_square` is Wald's statistic under the model's own covariance, which needs no subset.
    """

    terms: Indices | None
    rank: int
    chi_square: float


class Response(NamedTuple):
    """Each row's mean response, and its first two derivatives by the row's score."""

    mean: Floats
    first: Floats
    second: Floats


class Fit(Protocol):
    """An unpenalised fit, whose weights have been declared to count rows or not."""

    # The start of a table's title.
    title: str
    # The raw coefficients, output by output, each with any intercept first.
    terms: Floats
    # The moments of the training columns.
    columns: Moments
    # The inverse information, under noise of variance 1.
    covariance: Covariance

    @property
    def rank(self) -> int:
        """The number of independent coefficients."""

    @property
    def bread(self) -> Bread: ...

    @property
    def noise_std(self) -> float:
        """The estimated deviation of the noise, or 1 where the model fixes it."""

    @property
    def slopes(self) -> Slopes | None:
        """None if the model has no overall F test."""

    def rows(self, X: Matrix, data: TrainingData, purpose: str) -> TrainingRows:
        """Check that `data`, whose checked X this is, are the training data, and pass over them."""

    def estimates(self, rows: TrainingRows | None) -> Estimates:
        """The coefficients, under the model's own covariance."""

    # The rest is for marginal effects, and so for one score a row. Z has raw rows after any ones.

    response_name: str
    is_separated: bool

    def response(self, scores: Floats) -> Response: ...

    def separated_side(self, Z: Floats) -> Floats:
        """+1 or −1 for a row that separation takes to a probability of 1 or 0, and otherwise 0."""

    def gram_root(self) -> Floats:
        """R with RᵀR = ZᵀWZ, for the training rows that are not separated, and some positive W."""
