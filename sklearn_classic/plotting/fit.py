"""A model's curve on one column, with the data and a band."""

import textwrap
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_consistent_length, column_or_1d

from ..core.arrays import Data, Floats
from ..core.composition import transform, unwrap
from ..core.estimator import Estimator
from ..core.reporting import warn
from ..core.validation.parameters import FRACTION, integer, one_of
from ..core.validation.targets import check_targets
from ..core.validation.weights import WEIGHTS, UndeclaredWeightsError
from ..leave_one_out import ConformalRegressorLOO
from ..local.base import LocalRegressor
from .columns import Columns
from .offsets import offset_keyword
from .style import Display, Entry, colour, dash, legend_entries, unused_index

# A model's default name gives its parameters in at most this many characters.
_NAME_WIDTH = 28


class FitDisplay(Display):
    """Show a regressor, or a two-class model's probability, on one column.

    A model of ours that has ``predict_interval`` gets its band. Each further fit on the same axes
    takes a colour of its own, and joins the legend. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    x, y : ndarray of shape (n_samples,)
    grid, curve : ndarray of shape (resolution,)
    band : ndarray of shape (resolution, 2), default=None
    band_label : str, default="band"
    name : str, default="fit"
        The curve's entry in the legend.
    xlabel, ylabel : str
    dates : bool, default=False
        Whether `x` and `grid` are dates, as ``matplotlib.dates.date2num`` counts them.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    scatter_, line_ : matplotlib Artist
        The data and the curve.
    band_ : matplotlib Artist or None

    See Also
    --------
    LocalFitDisplay : Also shows how a local regression fits one query.
    MarginDisplay : A classifier on two columns.

    Examples
    --------
    >>> from sklearn_classic import LeastSquaresRegressor
    >>> from sklearn_classic.plotting import FitDisplay
    >>> X, y = [[1], [2], [3], [4]], [2.1, 3.9, 6.2, 7.8]
    >>> display = FitDisplay.from_estimator(LeastSquaresRegressor().fit(X, y), X, y)
    >>> display.curve[[0, -1]].round(2), display.band_label
    (array([2.09, 7.91]), '95% confidence band')
    """

    def __init__(
        self,
        *,
        x: Floats,
        y: Floats,
        grid: Floats,
        curve: Floats,
        band: Floats | None = None,
        band_label: str = "band",
        name: str = "fit",
        xlabel: str = "x",
        ylabel: str = "y",
        dates: bool = False,
    ) -> None:
        self.x = x
        self.y = y
        self.grid = grid
        self.curve = curve
        self.band = band
        self.band_label = band_label
        self.name = name
        self.xlabel = xlabel
        self.ylabel = ylabel
        self.dates = dates

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Data,
        y: Data,
        *,
        level: float = 0.95,
        kind: str = "confidence",
        weights: str | None = None,
        offset: float | None = None,
        name: str | None = None,
        grid_resolution: int = 200,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted model over the rows X.

        Parameters
        ----------
        estimator : estimator
            A fitted regressor, or a classifier of two classes that has ``predict_proba``, or a
            Pipeline or search that ends in one.
        X : array-like of shape (n_samples, 1)
            Numbers, or dates if a Pipeline converts them.
        y : array-like of shape (n_samples,)
        level : float, default=0.95
            The band's level. A fit that has no interval, such as a lasso, is drawn without one.
        kind : {"confidence", "prediction"}, default="confidence"
            A band for the mean of y or, in a regression, for one new observation. A
            `ConformalRegressorLOO` has only the second kind, and always gets that.
        weights : {"frequency", "precision", "sampling"}, default=None
            What the weights of a linear fit are, as in its ``predict_interval``; a local regressor
            has its own `weights`. If the band needs that and it is not said, a warning says so.
        offset : float, default=None
            The offset at which to draw a `LogisticClassifier`. It is required if the fit had one.
        name : str, default=None
            The curve's entry in the legend; by default, the model with its parameters.
        grid_resolution : int, default=200
            The points at which the curve is computed.
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : FitDisplay
        """
        columns = Columns.from_data(X, count=1)
        display = cls._compute(
            estimator, columns, y, level, kind, name, grid_resolution, weights, offset
        )
        return display.plot(ax)

    @classmethod
    def _compute(
        cls,
        estimator: Any,
        columns: Columns,
        y: Data,
        level: float,
        kind: str,
        name: str | None,
        grid_resolution: int,
        weights: str | None = None,
        offset: float | None = None,
    ) -> Self:
        integer(2).check("grid_resolution", grid_resolution)
        FRACTION.check("level", level)
        WEIGHTS.check("weights", weights)
        preprocessing, model = unwrap(estimator)
        if weights is not None and isinstance(model, LocalRegressor):
            raise ValueError(f"Give weights={weights!r} to the local regressor, and fit it again.")
        at_offset = offset_keyword(model, offset)
        x = columns.values[:, 0]
        rows = columns.rows_at(np.linspace(x.min(), x.max(), grid_resolution)[:, None])
        transformed = transform(preprocessing, rows)
        ylabel = str(getattr(y, "name", None) or "y")
        band: Floats | None
        if is_regressor(model):
            one_of("confidence", "prediction").check("kind", kind)
            targets = check_targets(y, len(x), multi_output=False)
            curve = model.predict(transformed)
            if isinstance(model, ConformalRegressorLOO):
                kind = "prediction"
                band = _conformal_band(model, transformed, weights, level)
            else:
                band = _band(model, transformed, weights, level=level, kind=kind)
        else:
            one_of("confidence").check("kind", kind)
            check_consistent_length(x, y)
            targets = _indicators(model, y)
            curve = model.predict_proba(transformed, **at_offset)[:, 1]
            band = _band(model, transformed, weights, level=level, **at_offset)
            ylabel = f"probability that {ylabel} = {model.classes_[1]}"
        if np.size(curve) != grid_resolution:
            raise ValueError(f"{cls.__name__} draws one target, and this model predicts several.")
        return cls(
            x=x,
            y=targets,
            # Read back from the rows, where dates were rounded to whole days or seconds.
            grid=Columns.from_data(rows, count=1).values[:, 0],
            curve=np.ravel(curve),
            band=band,
            band_label=f"{100 * level:g}% {kind} band",
            name=_name(model) if name is None else name,
            xlabel=columns.labels[0],
            ylabel=ylabel,
            dates=columns.dates[0],
        )

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture, beside any fits that the axes hold already.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        self : FitDisplay
        """
        ax = self._set_up_axes(ax, self.xlabel, self.ylabel)
        earlier = legend_entries(ax)
        index = unused_index(ax)
        name = self.name
        if name in [label for _, label in earlier]:
            name += f" ({index + 1})"
        self._legend([*earlier, *self._draw_rows(ax), *self._draw_fit(ax, index, name)])
        self._show_dates([self.dates])
        return self

    def _draw_rows(self, ax: Axes) -> list[Entry]:
        """Rows that an earlier fit has drawn are not drawn again."""
        points = np.column_stack([self.x, self.y])
        for drawn in ax.collections:
            if np.array_equal(drawn.get_offsets(), points):
                self.scatter_ = drawn
                return []
        self.scatter_ = ax.scatter(self.x, self.y, s=12, color="grey", alpha=0.6, lw=0)
        return [(self.scatter_, "data")]

    def _draw_fit(self, ax: Axes, index: int, name: str) -> list[Entry]:
        shade = colour(index)
        (self.line_,) = ax.plot(self.grid, self.curve, color=shade, ls=dash(index), lw=2)
        self.band_ = None
        if self.band is None:
            return [(self.line_, name)]
        lower, upper = self.band.T
        self.band_ = ax.fill_between(self.grid, lower, upper, color=shade, alpha=0.22, lw=0)
        return [(self.line_, name), (self.band_, self.band_label)]


def _indicators(model: Any, y: Data) -> Floats:
    """1 for the rows of the second class, and 0 for those of the first."""
    if not (is_classifier(model) and hasattr(model, "predict_proba")):
        raise TypeError(
            "FitDisplay needs a regressor, or a classifier with predict_proba; got "
            f"{type(model).__name__}. CalibratedClassifierLOO gives an SVM probabilities."
        )
    classes = model.classes_.tolist()
    labels = column_or_1d(y).tolist()
    if len(classes) != 2:
        raise ValueError(f"FitDisplay draws two classes, and this model has {len(classes)}.")
    if unknown := set(labels) - set(classes):
        raise ValueError(f"y has the label {unknown.pop()!r}, and the model's are {classes}.")
    return np.array([label == classes[1] for label in labels], dtype=float)


def _band(model: Any, rows: Data, weights: str | None, **options: Any) -> Floats | None:
    if not (isinstance(model, Estimator) and hasattr(model, "predict_interval")):
        return None
    if weights is not None:
        return model.predict_interval(rows, weights=weights, **options).reshape(-1, 2)
    try:
        return model.predict_interval(rows, **options).reshape(-1, 2)
    except UndeclaredWeightsError as error:
        warn(f"The fit is drawn without its band. {error}")
        return None
    except ValueError:  # The arguments were checked, so this fit has no interval, as in a lasso.
        return None


def _conformal_band(model: Any, rows: Data, weights: str | None, level: float) -> Floats:
    if weights not in (None, "frequency"):
        raise ValueError(
            f"The weights of {type(model).__name__} count rows, so it has no band for "
            f"weights={weights!r}."
        )
    return model.predict_interval(rows, level).reshape(-1, 2)


def _name(model: Any) -> str:
    """The class, with the parameters that were set on a second line."""
    _, _, parameters = repr(model).removesuffix(")").partition("(")
    return f"{type(model).__name__}\n{textwrap.shorten(parameters, _NAME_WIDTH)}".strip()
