"""All that marginal effects need to know of the kind of model."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from ....core.arrays import Data, Floats
from ....core.design.blocks import Scaling
from ....core.design.moments import Moments
from ..base import Request
from ..covariance import is_undetermined
from ..logistic_mixin import LogisticInference
from ..summary import Estimates

_PURPOSE = "marginal_effects"


@dataclass(frozen=True)
class Response:
    """Each row's mean response, and its first two derivatives by the row's score."""

    mean: Floats
    first: Floats
    second: Floats


class Model(Protocol):
    """A fit. Its design has the columns that it was fitted to, after any column of ones.

    `moments` are those of the training columns, without the ones.
    """

    estimates: Estimates
    has_intercept: bool
    moments: Moments
    response_name: str
    is_separated: bool

    def gram_root(self) -> Floats:
        """R with RᵀR = ZᵀWZ, for the training design Z and any positive weights W.

        Separated rows may be left out.
        """

    def response(self, scores: Floats) -> Response: ...

    def separated_side(self, Z: Floats) -> Floats:
        """+1 or −1 for a row that separation takes to a probability of 1 or 0, and otherwise 0."""


def model_of(
    final: Any, request: Request, X: Data, y: Data, sample_weight: Data, offset: Data
) -> Model:
    """The fit of the estimator `final`, with the covariance requested. X is as `final` takes it."""
    if isinstance(final, LogisticInference):
        return _Logistic(final, request, X, y, sample_weight, offset)
    if offset is not None:
        raise ValueError("offset is for logistic regression. Subtract it from y instead.")
    return _LeastSquares(final, request, X, y, sample_weight)


class _LeastSquares:
    response_name = "the prediction"
    is_separated = False

    def __init__(self, final: Any, request: Request, X: Data, y: Data, sample_weight: Data) -> None:
        fit = final._unpenalised_fit(_PURPOSE, request.weights)
        self._statistics = fit.statistics
        self.estimates = final._estimates(fit, request, X, y, sample_weight)
        self.has_intercept = fit.statistics.intercept
        self.moments = fit.statistics.columns

    def gram_root(self) -> Floats:
        scaling = self._statistics.scaling
        return _unscaled(self._statistics.rows[:, : scaling.width], scaling)

    def response(self, scores: Floats) -> Response:
        return Response(scores, np.ones_like(scores), np.zeros_like(scores))

    def separated_side(self, Z: Floats) -> Floats:
        return np.zeros(len(Z))


class _Logistic:
    def __init__(
        self, final: Any, request: Request, X: Data, y: Data, sample_weight: Data, offset: Data
    ) -> None:
        fit = final._unpenalised_fit(_PURPOSE)
        rows = final._requested_rows(fit, request, X, y, sample_weight, offset)
        self._fit = fit
        self.estimates = fit.estimates(request, rows)
        self.has_intercept = fit.covariance.scaling.intercept
        self.moments = Moments(**fit.state["columns"])
        self.response_name = f"the probability of class {final.classes_[1]}"
        self.is_separated = fit.separating is not None

    def gram_root(self) -> Floats:
        # The information is ZᵀWZ with each row's curvature in W. Its root takes the root of the
        # covariance to the identity, and the null space to 0.
        covariance = self._fit.covariance
        root = covariance.root[0] * np.sqrt(self.moments.weight)
        inverse = np.linalg.pinv(np.hstack([root, covariance.null_space]))
        return _unscaled(inverse[: covariance.n_parameters], covariance.scaling)

    def response(self, scores: Floats) -> Response:
        probabilities = expit(scores)
        variances = probabilities * expit(-scores)
        return Response(probabilities, variances, -variances * np.tanh(scores / 2))

    def separated_side(self, Z: Floats) -> Floats:
        if not self.is_separated:
            return np.zeros(len(Z))
        coef, intercept = self._fit.separating
        scores = Z[:, int(self.has_intercept) :] @ coef + intercept
        return np.sign(scores) * is_undetermined(Z, self.estimates.null_space)


def _unscaled(rows: Floats, scaling: Scaling) -> Floats:
    """Combinations of standardised design rows, as the same combinations of the raw ones."""
    if not scaling.intercept:
        return rows * scaling.scale
    ones = rows[:, :1]
    return np.hstack([ones, rows[:, 1:] * scaling.scale + ones * scaling.center])
