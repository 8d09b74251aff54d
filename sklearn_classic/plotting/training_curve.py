"""Loss or mistakes by iteration, with the reason that each run stopped."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..core.arrays import Data, Floats
from ..core.composition import unwrap
from ..core.reporting import DivergenceError
from .style import LOG_SPAN, Display, colour, dash

# A curve diverges if it rises above this multiple of its own first value,
_MAX_OVER_OWN_START = 2
# or above this multiple of the lowest first value of all the curves.
_MAX_OVER_LOWEST_START = 30
# Where a curve is cut off, the room below and above the others, as shares of their range.
_MARGINS = np.array([-0.05, 0.25])


class TrainingCurveDisplay(Display):
    """Show how training went, for one model or for several values of ``eta``.

    Each curve ends in a dot, and the legend gives the reason for stopping. A curve that
    diverges leaves through the top, at a triangle, so that the others keep their shape. Make one
    with :meth:`from_estimator`.

    Parameters
    ----------
    curves : dict from str to ndarray
        Each curve under its label in the legend.
    ylabel : str

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    lines_ : list of matplotlib Line2D
        One for each curve.

    See Also
    --------
    SearchDisplay : The held-out score at each learning rate.

    Examples
    --------
    >>> from sklearn_classic import PerceptronClassifier
    >>> from sklearn_classic.plotting import TrainingCurveDisplay
    >>> model = PerceptronClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    >>> TrainingCurveDisplay.from_estimator(model).ylabel
    'mistakes'
    """

    def __init__(self, *, curves: Mapping[str, Floats], ylabel: str = "loss") -> None:
        self.curves = curves
        self.ylabel = ylabel

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Data = None,
        y: Data = None,
        *,
        etas: Sequence[float] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the curves of fitted models, or fit one model at several rates and draw those.

        Parameters
        ----------
        estimator : estimator or list of estimators
            Networks, perceptrons or logistic models, or Pipelines that end in them. They are
            fitted, unless `etas` is given.
        X, y : array-like, default=None
            The rows to fit with each of `etas`.
        etas : sequence of float, default=None
            A clone of `estimator` is fitted with each as its ``eta``.
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : TrainingCurveDisplay
        """
        runs = estimator if isinstance(estimator, list | tuple) else [estimator]
        failed: dict[str, Floats] = {}
        if etas is not None:
            if X is None or y is None:
                raise ValueError("etas needs X and y, to fit the model at each rate.")
            runs, failed = _fit_each_rate(runs, etas, X, y)
        models = [unwrap(run)[1] for run in runs]
        for ylabel in ("loss", "mistakes"):
            if models and all(hasattr(model, f"{ylabel}_curve_") for model in models):
                curves = _curves(models, f"{ylabel}_curve_") | failed
                return cls(curves=curves, ylabel=ylabel).plot(ax)
        raise TypeError(
            "TrainingCurveDisplay needs models that all have loss_curve_, or all mistakes_curve_; "
            f"got {[type(model).__name__ for model in models]}."
        )

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        self : TrainingCurveDisplay
        """
        ax = self._set_up_axes(ax, "iteration", self.ylabel)
        curves = [np.asarray(curve, dtype=float) for curve in self.curves.values()]
        self.lines_ = []
        for index, curve in enumerate(curves):
            steps = np.arange(1, len(curve) + 1)
            self.lines_ += ax.plot(
                steps, curve, color=colour(index), ls=dash(index), marker="o", markevery=[-1]
            )
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        _set_y_limits(ax, curves)
        self._legend(list(zip(self.lines_, self.curves, strict=True)))
        return self


def _set_y_limits(ax: Axes, curves: list[Floats]) -> None:
    """Fit the axes to the curves that do not diverge, and mark where each other one leaves."""
    limit = _MAX_OVER_LOWEST_START * np.fmin.reduce([curve[0] for curve in curves])
    steady = [
        curve for curve in curves if curve.max() <= min(_MAX_OVER_OWN_START * curve[0], limit)
    ]
    values = np.concatenate(curves)
    values = values[np.isfinite(values)]
    low = values.min(initial=np.inf)
    high = float(max(map(np.max, steady), default=values.max(initial=0)))
    is_clipped = 0 < len(steady) < len(curves) and low < high
    if is_clipped:  # Set before the log scale, whose automatic limits would overflow.
        ax.set_ylim(low, high)
    if 0 < LOG_SPAN * low < high:
        ax.set_yscale("log")
    if not is_clipped:
        return
    scale = ax.yaxis.get_transform()
    ends = scale.transform([low, high])
    bottom, top = scale.inverted().transform(ends + np.ptp(ends) * _MARGINS)
    ax.set_ylim(bottom, top)
    for index, curve in enumerate(curves):
        above = np.flatnonzero(np.isnan(curve) | (curve > top))
        if len(above):
            ax.plot(above[0] + 1, top, "^", color=colour(index), markersize=9, clip_on=False)


def _fit_each_rate(
    estimators: Sequence[Any], etas: Sequence[float], X: Data, y: Data
) -> tuple[list[Any], dict[str, Floats]]:
    """The fitted clones, and a curve of NaN for each rate at which `fit` diverged and raised."""
    fitted = []
    failed = {}
    for estimator, eta in product(estimators, etas):
        try:
            fitted.append(_with_eta(estimator, eta).fit(X, y))
        except DivergenceError:
            failed[f"eta = {eta:g}\nstopped: diverged"] = np.array([np.nan])
    if failed and not fitted:
        raise ValueError(f"Training diverged at each of etas={list(etas)}. Try lower ones.")
    return fitted, failed


def _with_eta(estimator: Any, eta: float) -> Any:
    copy = clone(estimator)
    last_step = copy
    while isinstance(last_step, Pipeline):
        last_step = last_step[-1]
    last_step.set_params(eta=eta)
    return copy


def _curves(models: list[Any], attribute: str) -> dict[str, Floats]:
    names = [
        type(model).__name__ if getattr(model, "eta", None) is None else f"eta = {model.eta:g}"
        for model in models
    ]
    if len(set(names)) < len(names):
        names = [f"{index}: {name}" for index, name in enumerate(names, 1)]
    curves = {}
    for name, model in zip(names, models, strict=True):
        if len(getattr(model, attribute)) == 0:
            raise ValueError(f"This {type(model).__name__} was never trained, so it has no curve.")
        stop = f"\nstopped: {model.stop_reason_}" if hasattr(model, "stop_reason_") else ""
        curves[name + stop] = np.asarray(getattr(model, attribute), dtype=float)
        validation = getattr(model, "validation_loss_curve_", None)
        if validation is not None and len(validation):
            curves[f"{name}\nvalidation"] = np.asarray(validation, dtype=float)
    return curves
