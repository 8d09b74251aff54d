"""The steps that the reports of both models share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.arrays import Data, Floats, Matrix
from ....core.estimator import Estimator
from ....core.reporting import warn
from ....core.validation.features import check_features
from ..covariances.root import Covariance
from ..covariances.rows import TrainingRows
from ..fits.protocol import Fit
from ..report import estimates_for
from ..request import Request, TrainingData
from ..terms import column_names, listed


class Inference(Estimator):
    """The base of the mixins that give a linear model `summary` and its companions."""

    coef_: Floats
    intercept_: Any

    def _fit_for(self, purpose: str, request: Request) -> Fit:
        """The model as a `Fit` with one score for each row. A ValueError says why it is none."""
        raise NotImplementedError

    def _check_offset(self, offset: Data, purpose: str) -> None:
        """Refuse an offset that the model cannot take, or the lack of one that it needs."""
        if offset is not None:
            raise ValueError("offset is for logistic regression. Subtract it from y instead.")

    def _check_unpenalised(self, k: float, purpose: str) -> None:
        if getattr(self, "_positive_", False):
            raise ValueError(f"{purpose} does not hold under a bound. Refit with positive=False.")
        if k > 0:
            raise ValueError(
                f"The model was fitted with a penalty, k={k:g}. Regularisation biases the "
                "coefficients, so the usual standard errors and tests do not hold. Refit with k=0 "
                f"for {purpose}."
            )

    def _requested_rows(
        self, fit: Fit, request: Request, data: TrainingData
    ) -> TrainingRows | None:
        """The checked training rows, if the request needs them."""
        option = request.option_needing_data
        if option is None:
            return None
        if data.X is None or data.y is None:
            raise ValueError(
                f"{option} needs the training data: pass X and y, and any sample_weight."
            )
        return fit.rows(self._counted_rows(data.X), data, option)

    def _survey_covariance(self, request: Request, training: Data) -> tuple[Covariance, float]:
        """For a band under survey weights: the sandwich, and its degrees of freedom."""
        fit = self._fit_for("predict_interval with weights='sampling'", request)
        if not isinstance(training, tuple) or len(training) not in (3, 4):
            raise ValueError(
                "weights='sampling' needs the training data: pass training=(X, y, sample_weight)."
            )
        rows = self._requested_rows(fit, request, TrainingData(*training))
        estimates = estimates_for(fit, request, rows)
        return fit.covariance.with_raw_root(estimates.root), estimates.df

    def _counted_rows(self, X: Data) -> Matrix:
        """Check X, and count its rows if it is a Dask array of unknown length."""
        X = check_features(self, X, reset=False)
        return X.copy().compute_chunk_sizes() if np.isnan(X.shape[0]) else X

    def _term_names(self, given: Sequence[str] | None, intercept: bool) -> list[str]:
        """The names of the terms: those given, else those of the frame, else x0, x1, ..."""
        if given is None:
            given = getattr(self, "feature_names_in_", None)
        names = column_names(given, self.n_features_in_)
        # The fit's warning is repeated, since a table may be read long after it.
        if rounded := [repr(names[index]) for index in self._rounded_columns_]:
            warn(
                f"The columns of {listed(rounded)} are dependent up to their rounding, so those "
                "estimates, and the intercept, follow rounding errors. Drop one of the columns."
            )
        return ["intercept"] * intercept + names


def warn_of_unread_data(request: Request, *data: Data) -> None:
    if request.option_needing_data is None and any(part is not None for part in data):
        warn("The training data have no effect with these options.")
