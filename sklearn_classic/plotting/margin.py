"""A classifier's decision boundary on two columns, with an SVM's margins and support vectors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib import rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.contour import ContourSet
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.validation import check_consistent_length, column_or_1d

from ..core.arrays import Data, Floats, Indices, dense
from ..core.classifier import winners
from ..core.composition import transform, unwrap
from ..core.reporting import warn
from ..core.validation.parameters import integer
from .boundaries import trace_boundaries
from .columns import Columns
from .offsets import offset_keyword
from .style import Display, Entry, colour, marker

# Past this ratio of the columns' ranges, equal axes would squeeze the picture into a thin strip.
_MAX_ASPECT_RATIO = 4
# Each class gets a contour at these probabilities.
_PROBABILITIES = (0.75, 0.9)


class MarginDisplay(Display):
    """Show a classifier's decision boundary, on two columns.

    For an SVM, with any kernel, the support vectors are ringed, and with two classes the margins
    are dashed at the scores -1 and 1. A model with ``predict_proba`` gets contours where a class's
    probability is 0.75 and 0.9. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    xx0, xx1 : ndarray of shape (resolution, resolution)
        The grid, as from ``numpy.meshgrid``.
    scores : ndarray of shape (resolution, resolution) or (resolution, resolution, n_classes)
        The decision function on the grid.
    classes : ndarray of shape (n_classes,)
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,) or None
    support_vectors : ndarray of shape (n_support, 2) or None
        In the units of X. None for a model that has no margin.
    xlabel, ylabel : str
    probabilities : ndarray of shape (resolution, resolution, n_classes), default=None
    boundaries : list of ndarray of shape (n_segments, 2, 2), default=None
        The segments around each class. None draws contours of `scores`.
    equal_axes : bool, default=False
        Give a unit the same length on both axes, so that right angles look right.
    dates : pair of bool, default=(False, False)
        Which columns are dates, as ``matplotlib.dates.date2num`` counts them.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    surface_ : matplotlib QuadMesh
        The shaded regions of the classes.
    boundaries_, contours_ : list of matplotlib ContourSet
        The boundaries, and the contours of each class's probability.
    margins_, rings_ : matplotlib Artist or None
        The dashed margins, and the rings.

    See Also
    --------
    sklearn.inspection.DecisionBoundaryDisplay : Decision regions alone, with no margins.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn_classic import SoftMarginSVM
    >>> from sklearn_classic.plotting import MarginDisplay
    >>> X, y = make_moons(noise=0.2, random_state=0)
    >>> svm = SoftMarginSVM(kernel="rbf").fit(X, y)
    >>> display = MarginDisplay.from_estimator(svm, X, y)
    >>> len(display.support_vectors) == len(svm.support_)
    True
    """

    def __init__(
        self,
        *,
        xx0: Floats,
        xx1: Floats,
        scores: Floats,
        classes: NDArray[Any],
        X: Floats,
        y: NDArray[Any] | None = None,
        support_vectors: Floats | None = None,
        xlabel: str = "x0",
        ylabel: str = "x1",
        probabilities: Floats | None = None,
        boundaries: Sequence[Floats] | None = None,
        equal_axes: bool = False,
        dates: Sequence[bool] = (False, False),
    ) -> None:
        self.xx0 = xx0
        self.xx1 = xx1
        self.scores = scores
        self.classes = classes
        self.X = X
        self.y = y
        self.support_vectors = support_vectors
        self.xlabel = xlabel
        self.ylabel = ylabel
        self.dates = dates
        self.probabilities = probabilities
        self.boundaries = boundaries
        self.equal_axes = equal_axes

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Data,
        y: Data = None,
        *,
        offset: float | None = None,
        grid_resolution: int = 200,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted classifier over the rows X.

        Parameters
        ----------
        estimator : estimator
            A fitted classifier, or a Pipeline or search that ends in one.
        X : array-like of shape (n_samples, 2)
            The rows to show. To ring the support vectors of a Pipeline, pass its training rows.
        y : array-like of shape (n_samples,), default=None
            Labels, to colour the rows by.
        offset : float, default=None
            The offset at which to draw a `LogisticClassifier`. It is required if the fit had one.
        grid_resolution : int, default=200
            The points along each axis at which the model is scored.
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : MarginDisplay
        """
        integer(2).check("grid_resolution", grid_resolution)
        preprocessing, model = unwrap(estimator)
        if not is_classifier(model):
            raise TypeError(f"MarginDisplay needs a classifier; got {type(model).__name__}.")
        if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
            raise TypeError(
                f"MarginDisplay draws the boundary from scores, so it would miss the threshold of "
                f"{type(model).__name__}. Pass its estimator_ to see the default boundary."
            )
        at_offset = offset_keyword(model, offset)
        check_consistent_length(X, y)
        columns = Columns.from_data(X, count=2)
        values = columns.values
        support_vectors = _support_vectors(preprocessing, model, X, values)
        shown = values if support_vectors is None else np.vstack([values, support_vectors])
        axes = _grid_axes(shown, grid_resolution)
        xx0, xx1 = np.meshgrid(*axes.T)
        points = np.stack([xx0, xx1], axis=-1)

        def evaluate(method: str, coordinates: Floats) -> Floats:
            rows = transform(preprocessing, columns.rows_at(coordinates.reshape(-1, 2)))
            result = getattr(model, method)(rows, **at_offset)
            return result.reshape(*coordinates.shape[:-1], *result.shape[1:])

        method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
        scores = evaluate(method, points)
        boundaries = None
        if scores.ndim == 3:
            boundaries = trace_boundaries(
                lambda coordinates: winners(evaluate(method, coordinates)),
                points,
                _regions(scores),
                n_classes=scores.shape[2],
            )
        has_probabilities = hasattr(model, "predict_proba")
        ranges = axes[-1] - axes[0]
        is_linear_margin = (
            support_vectors is not None and hasattr(model, "coef_") and not any(columns.dates)
        )
        return cls(
            xx0=xx0,
            xx1=xx1,
            scores=scores,
            classes=model.classes_,
            X=values,
            y=None if y is None else column_or_1d(y),
            support_vectors=support_vectors,
            xlabel=columns.labels[0],
            ylabel=columns.labels[1],
            probabilities=evaluate("predict_proba", points) if has_probabilities else None,
            boundaries=boundaries,
            equal_axes=is_linear_margin and ranges.max() <= _MAX_ASPECT_RATIO * ranges.min(),
            dates=columns.dates,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        self : MarginDisplay
        """
        ax = self._set_up_axes(ax, self.xlabel, self.ylabel)
        if self.equal_axes:
            ax.set_aspect("equal")
        self._draw_regions(ax)
        self._draw_boundaries(ax)
        entries = self._draw_rows(ax)
        entries.append((Line2D([], [], color="black"), "boundary"))
        entries += self._draw_probabilities(ax)
        entries += self._draw_margins(ax)
        entries += self._draw_rings(ax)
        self._legend(entries)
        self._show_dates(self.dates)
        return self

    def _draw_margins(self, ax: Axes) -> list[Entry]:
        self.margins_ = None
        has_two_classes = self.scores.ndim == 2
        if self.support_vectors is None or not has_two_classes:
            return []
        self.margins_ = ax.contour(
            self.xx0,
            self.xx1,
            self.scores,
            levels=[-1, 1],
            colors="black",
            linestyles="--",
            linewidths=0.9,
        )
        return [(Line2D([], [], color="black", ls="--", lw=0.9), "margins")]

    def _draw_rings(self, ax: Axes) -> list[Entry]:
        self.rings_ = None
        if self.support_vectors is None:
            return []
        x0, x1 = self.support_vectors.T
        self.rings_ = ax.scatter(x0, x1, s=75, facecolors="none", edgecolors="black", lw=0.6)
        return [(self.rings_, "support vectors")]

    def _draw_regions(self, ax: Axes) -> None:
        count = len(self.classes)
        shades = ListedColormap([colour(index) for index in range(count)])
        self.surface_ = ax.pcolormesh(
            self.xx0,
            self.xx1,
            _regions(self.scores),
            cmap=shades,
            vmin=-0.5,
            vmax=count - 0.5,
            alpha=0.12,
            rasterized=True,
        )

    def _draw_boundaries(self, ax: Axes) -> None:
        style: dict[str, Any] = {"colors": "black", "linewidths": 1.4}
        if self.boundaries is not None:
            self.boundaries_ = [
                ContourSet(ax, [0], [list(segments)], capstyle="round", **style)
                for segments in self.boundaries
                if len(segments)
            ]
            ax.set(xlim=self.xx0[0, [0, -1]], ylim=self.xx1[[0, -1], 0])
            return
        # Each class's boundary is where its lead over the best of the others crosses zero.
        leads = [self.scores]
        if self.scores.ndim == 3:
            leads = [
                self.scores[..., index] - np.delete(self.scores, index, axis=2).max(axis=2)
                for index in range(len(self.classes))
            ]
        self.boundaries_ = [ax.contour(self.xx0, self.xx1, lead, [0], **style) for lead in leads]

    def _draw_probabilities(self, ax: Axes) -> list[Entry]:
        self.contours_: list[ContourSet] = []
        if self.probabilities is None:
            return []
        for index, probabilities in enumerate(np.moveaxis(self.probabilities, 2, 0)):
            lines = ax.contour(
                self.xx0,
                self.xx1,
                probabilities,
                _PROBABILITIES,
                colors=colour(index),
                linewidths=0.8,
            )
            ax.clabel(lines, fmt="%g", fontsize="x-small")
            self.contours_.append(lines)
        return [(Line2D([], [], color="grey", lw=0.8), "probability\nof the class")]

    def _draw_rows(self, ax: Axes) -> list[Entry]:
        if self.y is None:
            return [(ax.scatter(self.X[:, 0], self.X[:, 1], s=14, color="grey"), "rows")]
        entries: list[Entry] = []
        for index, label in enumerate(self.classes):
            x0, x1 = self.X[self.y == label].T
            dots = ax.scatter(x0, x1, s=16, color=colour(index), marker=marker(index), lw=0)
            entries.append((dots, str(label)))
        return entries


def _grid_axes(shown: Floats, resolution: int) -> Floats:
    """The grid's coordinates (resolution, 2), with Matplotlib's margin, so no marker is cut off."""
    spans = np.ptp(shown, axis=0)
    padding = rcParamsDefault["axes.xmargin"] * np.where(spans > 0, spans, 1)
    return np.linspace(shown.min(axis=0) - padding, shown.max(axis=0) + padding, resolution)


def _regions(scores: Floats) -> Indices:
    """The class that wins at each point of the grid."""
    return winners(scores.reshape(-1, *scores.shape[2:])).reshape(scores.shape[:2])


def _support_vectors(
    preprocessing: list[Any], model: Any, X: Data, values: Floats
) -> Floats | None:
    """An SVM's support vectors in the caller's units, whatever steps come before it."""
    if not hasattr(model, "support_vectors_"):
        return None
    vectors = dense(model.support_vectors_)
    if not preprocessing:
        return vectors
    no_rows = values[:0]
    if hasattr(model, "landmarks_"):  # A model on landmarks keeps no support vectors.
        return no_rows
    transformed = dense(transform(preprocessing, X))
    has_enough_rows = model.support_.max(initial=0) < len(transformed)
    if has_enough_rows and np.allclose(transformed[model.support_], vectors):
        return values[model.support_]
    warn("X is not the pipeline's training rows, so its support vectors cannot be ringed.")
    return no_rows
