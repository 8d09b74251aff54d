"""The four diagnostic panels of a least-squares or logistic fit."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from narwhals.stable.v2.dependencies import is_pandas_like_dataframe
from scipy.stats import halfnorm, norm

from ..core.arrays import Data, Floats
from ..core.composition import naming_target_encoders, transform, unwrap
from ..core.validation.targets import check_targets, check_weights, in_memory
from ..core.validation.weights import counts_rows
from ..linear.inference.methods.least_squares import LeastSquaresInference
from ..linear.inference.methods.logistic import LogisticInference
from ..local import LocallyWeightedRegressor
from .style import ACCENT, PLAIN_TEXT, Display, colour

# As in R: the rows that are numbered in each panel, the contours of Cook's distance, and the
# settings of the smoother.
_N_LABELLED = 3
_COOK_LEVELS = (0.5, 1.0)
_SPAN = 2 / 3
_ROBUST_PASSES = 3
# Through fewer distinct values than this, a smoother has no shape to show.
_MIN_DISTINCT = 5
# Past this many rows the points are smaller and fainter, a vector file holds them as an image, and
# the smoother is fitted to a subsample.
_CROWDED = 2000


class ResidualDisplay(Display):
    """Show whether a linear model suits its training rows, in the four panels of R's ``plot.lm``.

    They are the residuals against the fitted values, a Q-Q plot, the residuals' scale against the
    fitted values, and the residuals against leverage. Each labels its three most extreme rows by
    the frame's index, or else by their positions in X. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    fitted, residual : ndarray of shape (n_samples,)
        For logistic regression, the log-odds and Pearson's residuals.
    leverage, studentized_residual, cooks_distance : ndarray of shape (n_samples,)
        As `influence` gives them. A row whose studentized residual is NaN is not drawn.
    counts : ndarray of shape (n_samples,), optional
        How many observations each row stands for.
    deviance_residual : ndarray of shape (n_samples,), optional
        For logistic regression. The Q-Q plot then sets their sizes against the half-normal.
    labels : sequence of length n_samples, optional
        What to call each row; by default, its position.

    Attributes
    ----------
    ax_ : ndarray of shape (2, 2)
        The four Axes.
    figure_ : Figure

    See Also
    --------
    sklearn_classic.LeastSquaresRegressor.influence : The numbers behind the panels.

    Examples
    --------
    >>> from sklearn_classic import LeastSquaresRegressor
    >>> from sklearn_classic.plotting import ResidualDisplay
    >>> X, y = [[0], [1], [2], [3], [4], [9]], [0.1, 0.9, 2.2, 2.9, 4.1, 2.0]
    >>> display = ResidualDisplay.from_estimator(LeastSquaresRegressor().fit(X, y), X, y)
    >>> int(display.cooks_distance.argmax())
    5
    """

    ax_: Any
    # For a display that was pickled before it had labels.
    labels: Sequence[Any] | None = None

    def __init__(
        self,
        *,
        fitted: Floats,
        residual: Floats,
        leverage: Floats,
        studentized_residual: Floats,
        cooks_distance: Floats,
        counts: Floats | None = None,
        deviance_residual: Floats | None = None,
        labels: Sequence[Any] | None = None,
    ) -> None:
        self.fitted = fitted
        self.residual = residual
        self.leverage = leverage
        self.studentized_residual = studentized_residual
        self.cooks_distance = cooks_distance
        self.counts = counts
        self.deviance_residual = deviance_residual
        self.labels = labels

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        ax: Sequence[Axes] | None = None,
        **options: Any,
    ) -> Self:
        """Draw the panels of a fitted model.

        Parameters
        ----------
        estimator : LeastSquaresRegressor, LogisticClassifier, or a Pipeline or search of one
            Fitted with no penalty, to one target or two classes.
        X, y, sample_weight
            The training data.
        ax : four matplotlib Axes, optional
        **options
            For the model's `influence`: `weights`, and for logistic regression `offset`.

        Returns
        -------
        display : ResidualDisplay
        """
        preprocessing, model = unwrap(estimator)
        if not isinstance(model, LeastSquaresInference | LogisticInference):
            raise TypeError(
                "ResidualDisplay needs a LeastSquaresRegressor or a LogisticClassifier; "
                f"got {type(model).__name__}."
            )
        labels = list(X.index) if is_pandas_like_dataframe(X) else None
        X = transform(preprocessing, X)
        with naming_target_encoders(preprocessing):
            influence = model.influence(X, y, sample_weight, **options)
        weights = check_weights(sample_weight, len(influence["leverage"]))
        are_counts = counts_rows(options.get("weights"))
        if isinstance(model, LogisticInference):
            fitted = model._reported_scores(X, options.get("offset"))
            signs = np.where(np.ravel(in_memory(y, "y")) == model.classes_[1], 1, -1)
            margins = signs * fitted
            # Pearson's residual (y − p) / √(p·(1 − p)), and the signed root of twice the log-loss.
            with np.errstate(over="ignore"):
                residual = signs * np.exp(-margins / 2)
            influence["deviance_residual"] = signs * np.sqrt(2 * np.logaddexp(0, -margins))
        else:
            fitted = in_memory(model.predict(X), "X").ravel()
            residual = check_targets(y, len(fitted), multi_output=True).ravel() - fitted
            if not are_counts:
                residual *= np.sqrt(weights)
        counts = weights if are_counts else None
        display = cls(fitted=fitted, residual=residual, counts=counts, labels=labels, **influence)
        return display.plot(ax)

    def plot(self, ax: Sequence[Axes] | None = None) -> Self:
        """Draw the panels on the four axes `ax`, or on new ones, and return this display."""
        if ax is not None and np.size(np.asarray(ax, dtype=object)) != 4:
            raise ValueError("ax must hold four Axes, as pyplot.subplots(2, 2) gives.")
        self._rows = np.flatnonzero(np.isfinite(self.studentized_residual))
        if len(self._rows) == 0:
            raise ValueError("The fit is exact, so it has no residuals to draw.")
        if ax is None:
            _, ax = pyplot.subplots(2, 2, figsize=(9, 7), layout="constrained")
        self.ax_ = np.reshape(np.asarray(ax, dtype=object), (2, 2))
        self.figure_ = self.ax_[0, 0].figure
        versus_fitted, qq, scale_location, versus_leverage = self.ax_.flat

        is_logistic = self.deviance_residual is not None
        fitted = "fitted log-odds" if is_logistic else "fitted value"
        residual = "Pearson residual" if is_logistic else "residual"
        size = np.abs(self.studentized_residual)
        versus_fitted.set(title="Residuals vs fitted", xlabel=fitted, ylabel=residual)
        scale_location.set(
            title="Scale-location", xlabel=fitted, ylabel=f"√|studentized {residual}|"
        )
        versus_leverage.set(
            title="Residuals vs leverage", xlabel="leverage", ylabel=f"studentized {residual}"
        )
        for panel, x, y, extremeness in [
            (versus_fitted, self.fitted, self.residual, np.abs(self.residual)),
            (scale_location, self.fitted, np.sqrt(size), size),
            (versus_leverage, self.leverage, self.studentized_residual, self.cooks_distance),
        ]:
            self._draw_points(panel, x, y, extremeness)
            self._draw_smoother(panel, x, y)
        for panel in (versus_fitted, versus_leverage):
            panel.axhline(0, color="grey", lw=0.8, ls=":")
        self._draw_quantiles(qq)
        self._draw_cook_contours(versus_leverage)
        return self

    @property
    def _counts(self) -> Floats:
        return np.ones(len(self.fitted)) if self.counts is None else self.counts

    def _draw_points(self, ax: Axes, x: Floats, y: Floats, extremeness: Floats) -> None:
        """Draw the rows, and label those of the largest `extremeness`."""
        rows = self._rows
        is_crowded = len(rows) > _CROWDED
        ax.scatter(
            x[rows],
            y[rows],
            s=4 if is_crowded else 16,
            c=colour(0),
            alpha=0.3 if is_crowded else 0.6,
            lw=0,
            rasterized=is_crowded,
        )
        ax.margins(0.07)
        extreme = rows[np.argsort(-extremeness[rows], kind="stable")[:_N_LABELLED]]
        ax.scatter(x[extreme], y[extreme], s=16, c=colour(0), edgecolors="black", lw=0.6)
        # Labels point inwards, so that they stay inside the axes.
        middle = (x[rows].min() + x[rows].max()) / 2
        for row in extreme:
            is_on_left = x[row] < middle
            ax.annotate(
                str(row if self.labels is None else self.labels[row]),
                xy=(x[row], y[row]),
                xytext=(5 if is_on_left else -5, 0),
                textcoords="offset points",
                ha="left" if is_on_left else "right",
                va="center",
                size=8,
                **PLAIN_TEXT,
            )

    def _draw_smoother(self, ax: Axes, x: Floats, y: Floats) -> None:
        by_x = self._rows[np.argsort(x[self._rows])]
        stride = 1 + len(by_x) // _CROWDED
        rows = by_x[::stride]
        # Compare in float32: the leverages of a balanced design differ only by rounding.
        if len(np.unique(x[rows].astype(np.float32))) < _MIN_DISTINCT:
            return
        # Robust passes would take the rarer of two classes, or of two values, for outliers.
        is_continuous = self.deviance_residual is None and len(np.unique(y[rows])) > 2
        robust_iter = _ROBUST_PASSES if is_continuous else 0
        smoother = LocallyWeightedRegressor(span=_SPAN, robust_iter=robust_iter)
        smoother.fit(x[rows, None], y[rows], self._counts[rows])
        ax.plot(x[rows], smoother.predict(x[rows, None]), color=ACCENT)

    def _draw_quantiles(self, ax: Axes) -> None:
        ax.set(title="Q-Q")
        if self.deviance_residual is None:
            values = self.studentized_residual
            distribution = norm
            ax.set(xlabel="normal quantile", ylabel="studentized residual")
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = np.abs(self.deviance_residual) / np.sqrt(1 - self.leverage)
            distribution = halfnorm
            ax.set(xlabel="half-normal quantile", ylabel="|studentized deviance residual|")
        order = self._rows[np.argsort(values[self._rows])]
        counts = self._counts[order]
        probabilities = (np.cumsum(counts) - counts / 2) / counts.sum()
        expected = np.zeros(len(values))
        expected[order] = distribution.ppf(probabilities)
        self._draw_points(ax, expected, values, np.abs(values))
        # As in R's qqline, the line goes through the two quartiles.
        ends = [
            (distribution.ppf(p), np.interp(p, probabilities, values[order])) for p in (0.25, 0.75)
        ]
        ax.axline(*ends, color="grey", lw=0.8, ls="--")

    def _draw_cook_contours(self, ax: Axes) -> None:
        """Cook's distance is r²·h / (p·(1 − h)), where the rank p is the sum of the leverages h."""
        rank = np.maximum(self._counts, 1) @ self.leverage
        # Fix the limits, which the contours would otherwise widen.
        _, right = ax.get_xlim()
        ax.set(xlim=(0, right), ylim=ax.get_ylim())
        leverage = np.linspace(0, min(right, 1), 200)[1:]
        for level, dashes in zip(_COOK_LEVELS, ("--", "-."), strict=True):
            bound = np.sqrt(level * rank * (1 - leverage) / leverage)
            if bound.min() < np.abs(ax.get_ylim()).max():
                style: dict[str, Any] = {"color": "grey", "lw": 0.8, "ls": dashes}
                ax.plot(leverage, bound, label=f"Cook's distance {level:g}", **style)
                ax.plot(leverage, -bound, **style)
                ax.legend(frameon=False, fontsize=8)
