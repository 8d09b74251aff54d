"""The coefficients of a penalised linear model, and its held-out loss, along a path of k."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from ..core.arrays import Floats, Indices
from ..core.composition import names_out, unwrap
from ..linear.cv import one_se_index, path_indices, standard_errors
from .style import Display, Entry, colour, dash

# The legend names at most this many columns. The others are drawn in grey.
_MAX_NAMED = 12


class PathDisplay(Display):
    """Show the coefficients and the cross-validated loss against k, with each rule's choice.

    The legend names the columns that enter the path first. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    ks : ndarray of shape (n_ks,)
        The largest first.
    coef : ndarray of shape (n_ks, n_features)
    names : sequence of str
        Of the columns.
    loss, standard_error : ndarray of shape (n_ks,)
    choices : dict from str to float
        The k of each rule.
    ylabel : str
        Of the loss.

    Attributes
    ----------
    ax_, loss_ax_ : matplotlib Axes
        Of the coefficients, and of the loss.
    figure_ : matplotlib Figure
    lines_ : list of matplotlib Line2D
        One for each column that is not 0 all along the path, in the order in which they enter.

    See Also
    --------
    SearchDisplay : The scores of any search, over `l1_ratio` too.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_classic import LeastSquaresRegressorCV
    >>> from sklearn_classic.plotting import PathDisplay
    >>> model = LeastSquaresRegressorCV(l1_ratio=1, store_path=True)
    >>> list(PathDisplay.from_estimator(model.fit(*load_diabetes(return_X_y=True))).choices)
    ['best', 'one_se']
    """

    def __init__(
        self,
        *,
        ks: Floats,
        coef: Floats,
        names: Sequence[str],
        loss: Floats,
        standard_error: Floats,
        choices: Mapping[str, float],
        ylabel: str = "held-out loss",
    ) -> None:
        self.ks = ks
        self.coef = coef
        self.names = names
        self.loss = loss
        self.standard_error = standard_error
        self.choices = choices
        self.ylabel = ylabel

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, output: int | None = None, ax: Sequence[Axes] | None = None
    ) -> Self:
        """Draw the path of a fitted model.

        Parameters
        ----------
        estimator : estimator
            A `LeastSquaresRegressorCV` or `LogisticClassifierCV` with ``store_path=True``, or a
            Pipeline that ends in one.
        output : int, default=None
            The row of `coef_` to draw, where it has one for each of several classes or targets.
        ax : pair of matplotlib Axes, default=None

        Returns
        -------
        display : PathDisplay
        """
        preprocessing, model = unwrap(estimator)
        if not hasattr(model, "path_coef_"):
            raise ValueError(
                "PathDisplay needs a LeastSquaresRegressorCV or LogisticClassifierCV that was "
                f"fitted with store_path=True; this {type(model).__name__} has no path_coef_."
            )
        coef = model.path_coef_.reshape(len(model.path_ks_), -1, model.n_features_in_)
        if output is None and coef.shape[1] == 1:
            output = 0
        if output not in range(coef.shape[1]):
            raise ValueError(
                f"output must be a row of coef_, 0 to {coef.shape[1] - 1}; got {output!r}."
            )
        results = model.cv_results_
        ks = results["param_k"]
        path = path_indices(results)
        # Each k once, the largest first, as in `path_ks_`.
        _, firsts = np.unique(-ks[path], return_index=True)
        path = path[firsts]
        chosen = {"best": results["rank_test_score"].argmin(), "one_se": one_se_index(results)}
        return cls(
            ks=model.path_ks_,
            coef=coef[:, output],
            names=_column_names(preprocessing, model),
            loss=-results["mean_test_score"][path],
            standard_error=standard_errors(results)[path],
            choices={rule: float(ks[index]) for rule, index in chosen.items() if index is not None},
            ylabel="held-out loss" if model.scoring is None else "minus the held-out score",
        ).plot(ax)

    def plot(self, ax: Sequence[Axes] | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : pair of matplotlib Axes, default=None
            For the coefficients and for the loss. None makes a new figure.

        Returns
        -------
        self : PathDisplay
        """
        if ax is None:
            _, ax = pyplot.subplots(2, sharex=True, figsize=(7.5, 7), layout="constrained")
        upper, lower = ax
        self._draw_loss(lower)
        self._mark_choices(upper)
        self._legend(self._mark_choices(lower))
        self._draw_coefficients(upper)
        return self

    def _draw_loss(self, ax: Axes) -> None:
        self.loss_ax_: Axes = self._set_up_axes(ax, "k", self.ylabel)
        ax.errorbar(
            self.ks, self.loss, self.standard_error, fmt=".-", elinewidth=0.7, color=colour(0)
        )

    def _mark_choices(self, ax: Axes) -> list[Entry]:
        """Give k a logarithmic axis, with room for 0 if need be, and draw each rule's choice."""
        if (self.ks > 0).all():
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=self.ks[self.ks > 0].min(initial=1))
        entries: list[Entry] = []
        for index, (rule, k) in enumerate(self.choices.items()):
            line = ax.axvline(k, color="black", linewidth=1, ls=dash(index + 1))
            entries.append((line, f"{rule}: k = {k:.3g}"))
        return entries

    def _draw_coefficients(self, ax: Axes) -> None:
        self._set_up_axes(ax, "", "coefficient")
        order = _order_of_entry(self.coef)
        self.lines_ = ax.plot(self.ks, self.coef[:, order], color="lightgrey", zorder=1)
        entries: list[Entry] = []
        for index, column in enumerate(order[:_MAX_NAMED]):
            line = self.lines_[index]
            line.set(color=colour(index), linestyle=dash(index), zorder=2)
            entries.append((line, self.names[column]))
        if entries:
            self._legend(entries)


def _order_of_entry(coef: Floats) -> Indices:
    """The columns that enter the path, in that order. In a tie, as in a ridge, the larger first."""
    is_active = coef != 0
    first_active = is_active.argmax(axis=0)
    largest = np.abs(coef).max(axis=0)
    order = np.lexsort([-largest, first_active])
    return order[is_active.any(axis=0)[order]]


def _column_names(preprocessing: list[Any], model: Any) -> list[str]:
    """The names that the model saw, or else those that the steps before it give their output."""
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        names = names_out(preprocessing)
    return [f"x{index}" for index in range(model.n_features_in_)] if names is None else list(names)
