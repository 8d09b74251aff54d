"""A local regression on one column: its curve and band, and how it fits one query."""

from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.dates import date2num, datestr2num, num2date

from ..core.arrays import Data, Floats, dense
from ..core.composition import transform, unwrap
from ..core.validation.columns import holds_dates
from ..core.validation.parameters import number
from ..local import LocallyWeightedRegressor, LocallyWeightedRegressorCV
from .columns import Columns
from .fit import FitDisplay
from .style import Entry, colour

# The local polynomial is drawn where the weight is at least this share of the largest.
_VISIBLE_WEIGHT = 0.05
# The curve of weights takes this share of the height of the axes.
_BELL_HEIGHT = 0.2
# The local polynomial has the curve's colour, at this brightness.
_DARKER = 0.45
_POLYNOMIALS = ("mean", "line", "parabola")


class Neighbourhood(NamedTuple):
    """One query and its fitted value, with the weights and the local polynomial at the points x."""

    query: float
    value: float
    x: Floats
    weights: Floats
    line: Floats


class LocalFitDisplay(FitDisplay):
    """Show a local regression on one column: the data, the curve and its band.

    On request it adds the bell of weights at one query, and the local mean, line or parabola that
    was fitted there. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    x, y, grid, curve, band, band_label, name, xlabel, ylabel, dates
        As in `FitDisplay`.
    neighbourhood : tuple of (query, value, x, weights, line), default=None
    degree : {0, 1, 2}, default=1
        Of the local polynomial, which the legend names.

    Attributes
    ----------
    ax_, figure_, scatter_, line_, band_
        As in `FitDisplay`.
    bell_, local_line_ : matplotlib Artist or None
        The weights and the local polynomial at the query.

    See Also
    --------
    FitDisplay : The same picture of any regressor, without the query.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_classic import LocallyWeightedRegressor
    >>> from sklearn_classic.plotting import LocalFitDisplay
    >>> X = np.linspace(0, 6, 80)[:, None]
    >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 80)
    >>> model = LocallyWeightedRegressor(tau=0.4).fit(X, y)
    >>> LocalFitDisplay.from_estimator(model, X, y, query=2.0).band_label
    '95% confidence band'
    """

    def __init__(
        self,
        *,
        x: Floats,
        y: Floats,
        grid: Floats,
        curve: Floats,
        band: Floats | None,
        band_label: str = "band",
        neighbourhood: Neighbourhood | None = None,
        xlabel: str = "x",
        ylabel: str = "y",
        name: str = "fit",
        dates: bool = False,
        degree: int = 1,
    ) -> None:
        super().__init__(
            x=x,
            y=y,
            grid=grid,
            curve=curve,
            band=band,
            band_label=band_label,
            name=name,
            xlabel=xlabel,
            ylabel=ylabel,
            dates=dates,
        )
        self.neighbourhood = neighbourhood
        self.degree = degree

    # It takes no `weights` or `offset`, which are for linear models.
    @classmethod
    def from_estimator(  # type: ignore[override]
        cls,
        estimator: Any,
        X: Data,
        y: Data,
        *,
        level: float = 0.95,
        kind: str = "confidence",
        query: Any = None,
        name: str | None = None,
        grid_resolution: int = 200,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted local regression over the rows X.

        Parameters
        ----------
        estimator : estimator
            A fitted local regressor, or a Pipeline or search that ends in one.
        X : array-like of shape (n_samples, 1)
            Numbers, or dates if a Pipeline converts them.
        y : array-like of shape (n_samples,)
        level : float, default=0.95
        kind : {"confidence", "prediction"}, default="confidence"
            The band, as in ``predict_interval``.
        query : float or date, default=None
            A point, in the units of X, at which to show the weights and the local polynomial.
        name : str, default=None
            The curve's entry in the legend; by default, the model with its parameters.
        grid_resolution : int, default=200
            The points at which the curve is computed.
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : LocalFitDisplay
        """
        preprocessing, model = unwrap(estimator)
        if not isinstance(model, LocallyWeightedRegressor | LocallyWeightedRegressorCV):
            raise TypeError(
                f"LocalFitDisplay needs a local regressor; got {type(model).__name__}. "
                "FitDisplay draws any other."
            )
        columns = Columns.from_data(X, count=1)
        display = cls._compute(estimator, columns, y, level, kind, name, grid_resolution)
        if query is not None:
            coordinate = _coordinate(query, display.dates)
            display.neighbourhood = _neighbourhood(
                preprocessing, model, columns, coordinate, display.grid
            )
            display.degree = model.degree
        return display.plot(ax)

    def _draw_fit(self, ax: Axes, index: int, name: str) -> list[Entry]:
        entries = super()._draw_fit(ax, index, name)
        self.bell_ = None
        self.local_line_ = None
        if self.neighbourhood is None:
            return entries
        query, value, x, weights, line = self.neighbourhood
        near = weights >= _VISIBLE_WEIGHT
        dark = tuple(_DARKER * np.array(to_rgb(colour(index))))
        (self.local_line_,) = ax.plot(x[near], line[near], color=dark, lw=1.5, ls="--")
        ax.plot(query, value, "o", color=dark)
        self.bell_ = ax.fill_between(
            x,
            _BELL_HEIGHT * weights,
            transform=ax.get_xaxis_transform(),
            color=colour(index),
            alpha=0.45,
            lw=0,
        )
        # The weights get a strip of their own below the data.
        shown = np.concatenate([self.y, self.curve, line[near]])
        floor = shown.min() - np.ptp(shown) * _BELL_HEIGHT / (1 - _BELL_HEIGHT)
        ax.update_datalim([(query, floor)])
        label = f"local {_POLYNOMIALS[self.degree]} at {_query_text(query, self.dates)}"
        return [*entries, (self.local_line_, label), (self.bell_, "its weights")]


def _query_text(query: float, dates: bool) -> str:
    if dates:
        return f"{num2date(query):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{query:g}"


def _coordinate(query: Any, dates: bool) -> float:
    if not dates:
        number().check("query", query)
        return float(query)
    if isinstance(query, str):
        return float(datestr2num(query))
    if not holds_dates(np.array([query])):
        raise TypeError(f"query must be a date, as X holds dates; got {query!r}.")
    return float(date2num(query))


def _neighbourhood(
    preprocessing: list[Any], model: Any, columns: Columns, query: float, grid: Floats
) -> Neighbourhood:
    """The weights and the local polynomial at `query`, over the range of `grid`."""
    # 1. Measure the grid and the training rows from the query, in the model's units.
    query_row = transform(preprocessing, columns.rows_at(np.array([[query]])))
    transformed = dense(transform(preprocessing, columns.rows_at(grid[:, None])))
    if transformed.shape[1] != 1:
        raise ValueError("query needs a pipeline that hands the model a single column.")
    rows, weights = model._neighbour_weights(query_row)
    origin = dense(query_row).item()
    row_offsets = rows[:, 0] - origin
    grid_offsets = transformed[:, 0] - origin
    offsets = np.union1d(grid_offsets, row_offsets.clip(grid_offsets.min(), grid_offsets.max()))

    # 2. Recover the local polynomial.
    value = model.predict(query_row).item()
    slope = model.local_slopes(query_row).item()
    quadratic = 0.0
    spread = weights @ row_offsets**2
    if model.degree == 2 and spread > 0:
        # The intercept is not penalised, so the weighted residuals sum to 0: solve that for x²'s
        # coefficient.
        quadratic = weights @ (model._rows_.y[:, 0] - value - slope * row_offsets) / spread
    line = value + slope * offsets + quadratic * offsets**2

    # 3. Return to the units of X. Interpolating along the grid inverts any monotone preprocessing.
    x = _interpolated(offsets, grid_offsets, grid)
    bell = _interpolated(offsets, row_offsets, weights / weights.max())
    order = np.argsort(x)
    return Neighbourhood(query, value, x[order], bell[order], line[order])


def _interpolated(at: Floats, x: Floats, y: Floats) -> Floats:
    """As `numpy.interp`, for x in any order."""
    order = np.argsort(x)
    return np.interp(at, x[order], y[order])
