"""An unpenalised logistic fit as its reports see it, from its `LogisticRecord`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, xlogy

from ....core.arrays import EPSILON, Floats, Indices, Matrix
from ....core.design import Design
from ....core.leave_one_out import other_rows_error
from ....core.validation.labels import check_labels
from ....core.validation.targets import check_row_values
from ....core.validation.weights import counts_rows
from ...factorization.limits import HUGE, SUM_ROUNDING
from ...logistic.losses import Loss, RowTerms, Sigmoid, loss_for
from ..covariances.leverage import Leverage, leverage_of
from ..covariances.root import Covariance, is_undetermined, raw_rows, raw_scores
from ..covariances.rows import TrainingRows
from ..covariances.sandwich import Bread
from ..estimates import Estimates
from ..hypotheses import Likelihood
from ..request import TrainingData
from .logistic_record import LogisticRecord
from .protocol import Response
from .same_rows import is_unchanged, same_moments

_SEPARATED = (
    "they separate the classes in some rows, so their size has no bound, or their columns depend "
    "on each other. The other terms come from the remaining rows. To estimate all, set firth=True."
)


@dataclass(frozen=True)
class LogisticRows(TrainingRows):
    """Separated rows have no weight in `design`. `n_weighted` counts those that the fit weighed."""

    loss: Loss
    terms: RowTerms
    codes: Indices
    offset: Floats | None
    n_weighted: int

    def as_least_squares(self) -> tuple[Floats, Floats]:
        """The residuals are Pearson's. A floor keeps them from swamping the others in a sum."""
        if isinstance(self.loss, Sigmoid):
            floor = EPSILON * self.gradients**2 + 1 / HUGE
            deviations = np.sqrt(np.maximum(self.terms.state[:, None], floor))
            return deviations[:, :, None], self.gradients / deviations
        # The Hessian is the covariance of the contrast's rows, each with its class's probability.
        probabilities = self.terms.state
        is_own = self.codes[:, None] == np.arange(probabilities.shape[1])
        centred = self.loss.contrast - (probabilities @ self.loss.contrast)[:, None]
        deviations = np.sqrt(np.maximum(probabilities, EPSILON * is_own + 1 / HUGE))
        return deviations[:, :, None] * centred, (probabilities - is_own) / deviations


class LogisticFit:
    """The `Fit` of the model's coefficients or, under separation, of their finite limit.

    `terms` has the raw coefficients of the log-odds of each class against the first, in one vector.
    """

    noise_std = 1.0
    slopes = None

    def __init__(
        self,
        record: LogisticRecord,
        coef: Floats,
        intercept: Floats,
        classes: NDArray[Any],
        firth: bool,
        weights: str | None,
    ) -> None:
        self.record = record
        self.coef = coef if record.limit is None else record.limit.coef
        self.intercept = intercept if record.limit is None else record.limit.intercept
        self.classes = classes
        self.firth = firth
        self.counts_rows = counts_rows(weights)
        self.is_sampled = weights == "sampling"
        self.is_separated = record.limit is not None
        self.response_name = f"the probability of class {classes[1]}"
        self.title = "Firth's logistic regression" if firth else "Logistic regression"
        self.loss = loss_for(len(classes))
        self.columns = record.columns
        root = record.root / np.sqrt(record.columns.weight)
        self.covariance = Covariance(record.scaling, root, record.null_space)
        table = np.column_stack([self.intercept, self.coef])[:, -record.scaling.width :]
        self.terms = (table if len(table) == 1 else table[1:] - table[0]).ravel()

    @property
    def rank(self) -> int:
        limit = self.record.limit
        return self.covariance.n_parameters if limit is None else limit.rank

    @property
    def bread(self) -> Bread:
        return Bread(self.covariance.root, self._against_first_class.raw_root())

    @property
    def _against_first_class(self) -> Covariance:
        """The table shows each class against the first, and not the outputs that were fitted."""
        differences = self.loss.contrast[1:] - self.loss.contrast[0]
        return replace(self.covariance, root=np.tensordot(differences, self.covariance.root, 1))

    def scores(self, X: Matrix) -> Floats:
        """The log-odds of two classes that the reports describe, for rows in memory."""
        limit = self.record.limit
        if limit is not None:
            return X @ limit.separating_coef + limit.separating_intercept
        return X @ self.coef[0] + self.intercept[0]

    def rows(self, X: Matrix, data: TrainingData, purpose: str) -> LogisticRows:
        record = self.record
        error = other_rows_error(purpose, data.offset is not None or record.null_loss is not None)
        labels = check_labels(data.y, X.shape[0], data.sample_weight)
        if not np.array_equal(labels.classes, self.classes):
            raise error
        design = Design(X, labels.weights, intercept=record.scaling.intercept)
        totals = np.bincount(labels.codes, labels.weights)
        has_same_totals = np.allclose(totals, record.class_totals, rtol=SUM_ROUNDING, atol=0)
        if not (has_same_totals and same_moments(design.moments, record.columns)):
            raise error

        if self.is_separated:
            is_separated = np.isinf(self.covariance.leverages(design, design.weights))
            if not design.weights[~is_separated].any():
                raise error
            design = design.reweighted(np.where(is_separated, 0, design.weights))
        scores = raw_scores(design, self.coef.T, self.intercept) @ self.loss.outputs
        offset = None
        if data.offset is not None:
            offset = check_row_values(data.offset, X.shape[0], "offset")
            scores += offset[:, None]
        terms = self.loss.terms(scores, labels.codes)
        # Equal means do not show that X and y are in the same order. An equal loss does.
        change = design.weights @ terms.losses / record.columns.weight - record.mean_loss
        if record.is_loss_final and not is_unchanged(change, 1, np.abs(self.intercept).max()):
            raise error

        rows = LogisticRows(
            design=design.rescaled(record.scaling),
            gradients=terms.gradients,
            mean_curvature=self.loss.mean_curvature(terms.state),
            leverage=None,
            loss=self.loss,
            terms=terms,
            codes=labels.codes,
            offset=offset,
            n_weighted=int(np.count_nonzero(labels.weights)),
        )
        # statsmodels makes no correction for leverage here. Unequal survey weights need one.
        if self.is_sampled and isinstance(self.loss, Sigmoid):
            return replace(rows, leverage=self.leverage(rows))
        return rows

    def leverage(self, rows: LogisticRows) -> Leverage:
        """That of two classes, in the last step of reweighted least squares."""
        weights = rows.design.weights * rows.mean_curvature
        # Only 1 − h is wanted: the gradients have their full precision already.
        return leverage_of(rows.design, weights, self.covariance, np.zeros_like(weights))

    def estimates(self, rows: TrainingRows | None) -> Estimates:
        record = self.record
        totals = record.class_totals
        n_obs = self._n_obs(rows)
        null_loss = record.null_loss
        if null_loss is None:
            null_loss = -xlogy(totals, totals / totals.sum()).sum() / totals.sum()
        deviance = 2 * n_obs * record.mean_loss
        null_deviance = 2 * n_obs * null_loss
        measures = {
            "deviance": deviance,
            "null_deviance": null_deviance,
            "pseudo_r_squared": 1 - deviance / null_deviance,
        }
        likelihood = Likelihood(
            "logistic regression", -deviance / 2, n_obs, self.rank, np.inf, totals
        )
        estimable = np.tile(record.estimable, len(totals) - 1)
        covariance = self._against_first_class
        estimates = Estimates.of(self.terms, covariance, estimable, likelihood, measures)
        if self.is_separated:
            estimates = replace(estimates, cause=_SEPARATED)
        if self.firth:
            estimates = estimates.without_likelihood(
                "under firth=True, since each fit has a penalty of its own. Use "
                "summary(X, y, method='profile') for one term, or test(terms) for several."
            )
        return estimates

    def response(self, scores: Floats) -> Response:
        probabilities = expit(scores)
        variances = probabilities * expit(-scores)
        # 1 − 2p is −tanh(score / 2).
        return Response(probabilities, variances, -variances * np.tanh(scores / 2))

    def separated_side(self, Z: Floats) -> Floats:
        if not self.is_separated:
            return np.zeros(len(Z))
        scores = self.scores(Z[:, int(self.record.scaling.intercept) :])
        return np.sign(scores) * is_undetermined(Z, self.covariance.raw_null_space())

    def gram_root(self) -> Floats:
        # The information is ZᵀWZ with each row's curvature in W. Its root takes the root of the
        # covariance to the identity, and the null space to 0.
        inverse = np.linalg.pinv(np.hstack([self.record.root[0], self.record.null_space]))
        return raw_rows(self.record.scaling, inverse[: self.covariance.n_parameters])

    def _n_obs(self, rows: TrainingRows | None) -> float:
        """Weights that do not count rows are scaled to a mean of 1, which needs the rows."""
        if self.counts_rows:
            return self.columns.weight
        assert isinstance(rows, LogisticRows)
        return rows.n_weighted
