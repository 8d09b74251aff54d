"""Effects on the mean response, averaged within groups, with gradients by the coefficients."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, Mask
from ..fits.protocol import Fit
from .design import Terms
from .groups import Group


@dataclass(frozen=True)
class Average:
    group: Group
    value: float
    gradient: Floats


@dataclass(frozen=True)
class _Part:
    """Terms, and the factor that each row multiplies them by."""

    factors: Floats
    terms: Terms


@dataclass(frozen=True)
class _RowEffects:
    """Each row's effect, and its gradient by the coefficients.

    For the variable's own terms the gradient is the sum of the parts in `own`. For every other
    term it is `others` times that term.
    """

    values: Floats
    own: list[_Part]
    others: Floats


class Averager:
    """Averages effects over the rows of the design Z, within each of the `groups`."""

    def __init__(
        self, fit: Fit, Z: Floats, weights: Floats, offset: Floats, groups: list[Group]
    ) -> None:
        self._fit = fit
        self._coef = fit.terms
        self._Z = Z
        self._weights = weights
        self.groups = groups
        self._designs = [Z[group.rows] for group in groups] if len(groups) > 1 else [Z]
        self._scores = Z @ self._coef + offset
        self._response = fit.response(self._scores)
        self._is_separated = fit.separated_side(Z) != 0

    def slopes(self, derivative: Terms, is_known: Mask) -> list[Average]:
        """The mean slope over the rows that have a value. A group with none is left out."""
        score_slopes = derivative.scores(self._coef)
        bend = self._response.second * score_slopes
        terms = Terms(derivative.columns, self._Z[:, derivative.columns])
        own = [_Part(self._response.first, derivative), _Part(bend, terms)]
        effects = _RowEffects(self._response.first * score_slopes, own, bend)
        return self._averages(effects, self._weights * is_known, self._is_separated)

    def changes(self, baseline: Terms, levels: Iterable[Terms]) -> Iterator[list[Average]]:
        """For each level, the mean change when every row goes to it from the baseline."""
        present = Terms(baseline.columns, self._Z[:, baseline.columns])
        other_scores = self._scores - present.scores(self._coef)
        before = self._fit.response(other_scores + baseline.scores(self._coef))
        side_before = self._separated_side(baseline)
        for level in levels:
            after = self._fit.response(other_scores + level.scores(self._coef))
            own = [_Part(after.first, level), _Part(-before.first, baseline)]
            effects = _RowEffects(after.mean - before.mean, own, after.first - before.first)
            stays_separated = side_before * self._separated_side(level) > 0
            yield self._averages(effects, self._weights, stays_separated)

    def _separated_side(self, terms: Terms) -> Floats:
        if not self._fit.is_separated:
            return np.zeros(len(self._Z))
        Z = self._Z.copy()
        Z[:, terms.columns] = terms.values
        return self._fit.separated_side(Z)

    def _averages(self, effects: _RowEffects, weights: Floats, is_certain: Mask) -> list[Average]:
        """A row whose probability `is_certain` counts in the average, with an effect of 0."""
        averages = []
        for group, Z in zip(self.groups, self._designs, strict=True):
            rows = group.rows
            total = weights[rows].sum()
            if total == 0:
                continue
            shares = np.where(is_certain[rows], 0, weights[rows] / total)
            factors = shares * effects.others[rows]
            # Under least squares they are all 0, and the pass over Z would be most of the work.
            gradient = factors @ Z if factors.any() else np.zeros(Z.shape[1])
            gradient[effects.own[0].terms.columns] = sum(
                part.terms.weighted_sum(rows, shares * part.factors[rows]) for part in effects.own
            )
            averages.append(Average(group, float(shares @ effects.values[rows]), gradient))
        return averages
