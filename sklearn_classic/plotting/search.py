"""The scores of a hyperparameter search: a validation curve, a heat map, or scattered points."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import Floats
from .style import ACCENT, LOG_SPAN, PLAIN_TEXT, Display, Entry, colour

# A heat map writes the score in each cell, and labels each level, up to this many levels a side.
_MAX_LABELS = 10
# The level of a parameter that a candidate does not set.
_UNSET = "unset"


class SearchDisplay(Display):
    """Show a search's score against one parameter with its spread, or two as a heat map.

    The candidates of a random search are drawn as points. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    levels : dict from str to list
        The values tried for each of one or two parameters.
    mean, std : ndarray with one axis for each parameter
        The score's mean and spread; NaN where nothing was tried. The spread is the standard
        deviation over the folds or, under leave-one-out, the standard error of the mean. Under
        ``cv="loo"``, a score that is not a mean over rows, such as R², has none.
    score_name : str, default="score"
    spread_name : str, default="sd"
        What the legend calls `std`.
    scattered : bool, default=False
        Whether to draw separate points, in place of a curve or a heat map.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_, band_ : matplotlib Artist or None
        The score and its spread, for one parameter.
    image_ : matplotlib Artist or None
        The heat map or the coloured points, for two.

    See Also
    --------
    sklearn.model_selection.ValidationCurveDisplay : Runs its own fits, for one parameter.
    TrainingCurveDisplay : The course of each fit, at several learning rates.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_classic import LogisticClassifier
    >>> from sklearn_classic.plotting import SearchDisplay
    >>> search = GridSearchCV(LogisticClassifier(), {"k": [0.001, 0.1, 10]})
    >>> SearchDisplay.from_estimator(search.fit(*load_iris(return_X_y=True))).levels
    {'k': [0.001, 0.1, 10]}
    """

    def __init__(
        self,
        *,
        levels: Mapping[str, list[Any]],
        mean: Floats,
        std: Floats,
        score_name: str = "score",
        spread_name: str = "sd",
        scattered: bool = False,
    ) -> None:
        self.levels = levels
        self.mean = mean
        self.std = std
        self.score_name = score_name
        self.spread_name = spread_name
        self.scattered = scattered

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        params: str | Sequence[str] | None = None,
        metric: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted search.

        Parameters
        ----------
        estimator : estimator
            Anything fitted that has ``cv_results_``, or a Pipeline that ends in it.
        params : str or sequence of str, default=None
            One or two parameters to show; by default, those that varied. Each point is the best
            over any others. Of a halving search, a candidate's last round is shown.
        metric : str, default=None
            Which scorer of several to show; by default, the one that the search refitted by.
        ax : matplotlib Axes, default=None

        Returns
        -------
        display : SearchDisplay
        """
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        check_is_fitted(estimator)
        if not hasattr(estimator, "cv_results_"):
            raise TypeError(
                f"SearchDisplay needs cv_results_, and {type(estimator).__name__} has none."
            )
        results = estimator.cv_results_
        metric = metric or ("score" if "mean_test_score" in results else estimator.refit)
        if f"mean_test_{metric}" not in results:
            known = [key.removeprefix("mean_test_") for key in results if "mean_test_" in key]
            raise ValueError(f"metric must be one of {known}; got {metric!r}.")

        candidates = _candidates(results)
        levels = _levels(candidates, [params] if isinstance(params, str) else params)
        spreads, spread_name = _spreads(estimator, metric)
        mean, std = _best_by_level(candidates, levels, results[f"mean_test_{metric}"], spreads)
        scoring = getattr(estimator, "scoring", None)
        name = scoring if isinstance(scoring, str) else metric
        return cls(
            levels=levels,
            mean=mean,
            std=std,
            score_name=name,
            spread_name=spread_name,
            scattered=hasattr(estimator, "param_distributions"),
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        self : SearchDisplay
        """
        names = [_without_step(name) for name in self.levels]
        if len(set(names)) < len(names):
            names = list(self.levels)
        score = f"cross-validated {self.score_name}"
        self.line_: Artist | None = None
        self.band_: Artist | None = None
        self.image_: Artist | None = None
        if len(names) == 1:
            self._draw_curve(self._set_up_axes(ax, names[0], score))
        elif self.scattered:
            self._draw_points(self._set_up_axes(ax, names[0], names[1]), score)
        else:
            self._draw_heat_map(self._set_up_axes(ax, names[0], names[1]), score)
        return self

    def _draw_curve(self, ax: Axes) -> None:
        (values,) = self.levels.values()
        is_joined = all(map(_is_number, values)) and not self.scattered
        x = _positions(values)
        (self.line_,) = ax.plot(
            x,
            self.mean,
            marker="o" if len(x) <= 2 * _MAX_LABELS else ".",
            color=colour(0),
            ls="-" if is_joined else "",
        )
        lower = self.mean - self.std
        upper = self.mean + self.std
        style: dict[str, Any] = {"color": colour(0), "alpha": 0.25}
        if is_joined:
            self.band_ = ax.fill_between(x, lower, upper, lw=0, **style)
        else:
            self.band_ = ax.vlines(x, lower, upper, lw=2 if self.scattered else 8, **style)
        best = np.nanargmax(self.mean)
        (star,) = ax.plot(x[best], self.mean[best], "*", color=ACCENT, markersize=16)
        _scale_axis(ax, "x", values)
        entries: list[Entry] = [(self.line_, "mean")]
        if np.isfinite(self.std).any():
            entries.append((self.band_, f"± 1 {self.spread_name}"))
        self._legend([*entries, (star, f"best: {_format(values[best])}")])

    def _draw_points(self, ax: Axes, score: str) -> None:
        across, up = self.levels.values()
        columns, rows = np.nonzero(~np.isnan(self.mean))
        x = _positions(across)[columns]
        y = _positions(up)[rows]
        means = self.mean[columns, rows]
        points = ax.scatter(x, y, c=means, cmap="cividis", edgecolors="black")
        self.image_ = points
        ax.figure.colorbar(points, ax=ax).set_label(score, **PLAIN_TEXT)
        best = means.argmax()
        ax.plot(x[best], y[best], "*", color=ACCENT, markersize=16)
        _scale_axis(ax, "x", across)
        _scale_axis(ax, "y", up)
        ax.set_title(
            f"best: {ax.get_xlabel()} = {_format(across[columns[best]])}, "
            f"{ax.get_ylabel()} = {_format(up[rows[best]])}",
            **PLAIN_TEXT,
        )

    def _draw_heat_map(self, ax: Axes, score: str) -> None:
        image = ax.imshow(self.mean.T, origin="lower", aspect="auto", cmap="cividis")
        self.image_ = image
        ax.figure.colorbar(image, ax=ax).set_label(score, **PLAIN_TEXT)
        for axis, values in zip((ax.xaxis, ax.yaxis), self.levels.values(), strict=True):
            _label_ticks(axis, values)
        if max(self.mean.shape) <= _MAX_LABELS:
            for x, y in np.argwhere(~np.isnan(self.mean)):
                value = self.mean[x, y]
                ax.text(
                    x,
                    y,
                    f"{value:.3g}",
                    ha="center",
                    va="center",
                    color="black" if np.asarray(image.norm(value)) > 0.5 else "white",
                    weight="bold" if value == np.nanmax(self.mean) else "normal",
                )


def _best_by_level(
    candidates: list[dict[str, Any]], levels: dict[str, list[Any]], scores: Floats, spreads: Floats
) -> tuple[Floats, Floats]:
    """For each combination of levels, the best score and its spread; NaN where none was tried."""
    shape = [len(values) for values in levels.values()]
    mean = np.full(shape, np.nan)
    std = np.full(shape, np.nan)
    # A halving search lists a candidate once for each round, and the last one stays in the dict.
    last_rounds = {tuple(candidate.items()): row for row, candidate in enumerate(candidates)}
    for row in last_rounds.values():
        candidate = candidates[row]
        cell = tuple(values.index(candidate.get(name, _UNSET)) for name, values in levels.items())
        is_better = np.isnan(mean[cell]) or scores[row] > mean[cell]
        if np.isfinite(scores[row]) and is_better:
            mean[cell] = scores[row]
            std[cell] = spreads[row]
    return mean, std


def _without_step(name: str) -> str:
    """A parameter's name without a Pipeline's prefix, such as "svm__"."""
    return name.rpartition("__")[-1]


def _spreads(search: Any, metric: str) -> tuple[Floats, str]:
    """The sd over the folds or, under leave-one-out, the standard error of the mean."""
    results = search.cv_results_
    if f"sem_test_{metric}" in results:
        return results[f"sem_test_{metric}"], "standard error"
    if isinstance(getattr(search, "cv", None), LeaveOneOut):
        count = sum(key.startswith("split") and key.endswith(f"_test_{metric}") for key in results)
        return results[f"std_test_{metric}"] / np.sqrt(count), "standard error"
    return results[f"std_test_{metric}"], "sd"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _candidates(results: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each candidate's parameters as levels. An SVM's gamma for each column gets a short name."""
    candidates = []
    numbers: dict[tuple[float, ...], int] = {}
    for row, params in enumerate(results["params"]):
        candidate = {name: _level(value) for name, value in params.items()}
        for name, value in params.items():
            if _without_step(name) != "gamma" or np.ndim(value) != 1:
                continue
            if "gamma_multiple" in results:
                candidate[name] = f"{results['gamma_multiple'][row]:g} × default"
            else:
                number = numbers.setdefault(tuple(value), len(numbers) + 1)
                candidate[name] = f"array {number}"
        candidates.append(candidate)
    return candidates


def _level(value: Any) -> Any:
    """A parameter's value as a number, or else as text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.item() if value.size == 1 else value.tolist()
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_format, value))})"
    return value if _is_number(value) else str(value)


def _format(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _levels(candidates: list[dict[str, Any]], shown: Sequence[str] | None) -> dict[str, list[Any]]:
    """The values tried for each parameter that is `shown`; by default, for each that varied."""
    tried = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        values = list(dict.fromkeys(candidate.get(name, _UNSET) for candidate in candidates))
        tried[name] = sorted(values) if all(map(_is_number, values)) else values
    if shown is None:
        varied = [name for name, values in tried.items() if len(values) > 1]
        shown = varied or list(tried)[:1]
    if not 1 <= len(shown) <= 2 or not set(shown) <= set(tried):
        raise ValueError(f"params must name one or two of {list(tried)}; got {list(shown)}.")
    return {name: tried[name] for name in shown}


def _positions(values: list[Any]) -> Floats:
    """Numbers are drawn at their values, and other levels one apart."""
    return np.array(values if all(map(_is_number, values)) else range(len(values)), dtype=float)


def _scale_axis(ax: Axes, name: str, values: list[Any]) -> None:
    """Label the levels on the axis "x" or "y", or give widely spread numbers a log scale."""
    set_scale = getattr(ax, f"set_{name}scale")
    if not all(map(_is_number, values)):
        _label_ticks(getattr(ax, f"{name}axis"), values)
    elif 0 < LOG_SPAN * values[0] <= values[-1]:
        set_scale("log")
    elif values[0] == 0 and len(values) > 2 and LOG_SPAN * values[1] <= values[-1]:
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(values[1])))


def _label_ticks(axis: Axis, values: list[Any]) -> None:
    ticks = range(0, len(values), math.ceil(len(values) / _MAX_LABELS))
    axis.set_ticks(ticks, [_format(values[tick]) for tick in ticks], **PLAIN_TEXT)
    labels = axis.get_ticklabels()
    widest = max(label.get_window_extent().width for label in labels)
    if axis is axis.axes.xaxis and widest * len(labels) > axis.axes.bbox.width:
        for label in labels:  # Side by side, they would overlap.
            label.set(rotation=30, ha="right")
