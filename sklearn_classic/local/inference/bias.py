"""A second fit with much less smoothing bias, on which a band for the mean can be built.

At the bandwidth that predicts best, a local line's bias is of the size of its standard error, so a
band around it covers too seldom. That bias comes from the curvature, which a parabola in the same
neighbourhood fits. The parabola's larger standard error is the price of estimating it.
"""

from dataclasses import replace

from ..smoother.polynomial import count_terms
from ..smoother.sample import Sample
from ..smoother.weights import LocalModel

# A parabola on 15 columns. Its sums cost about 70 times as much as the line's.
_MOST_TERMS = 136
# With fewer rows for each coefficient, even one parabola for all rows says little of the noise.
_ROWS_PER_TERM = 3
# A ridge is a bias too. This share of it still keeps the equations regular.
_RIDGE_SHARE = 0.03
# Each step in the bandwidth doubles a line's bias, and quadruples a parabola's.
_STEP = 2**0.5
# Four times the bandwidth is no longer the same neighbourhood.
_MOST_STEPS = 4


def less_biased_models(model: LocalModel, sample: Sample) -> list[LocalModel]:
    """The least biased model first, and then ever wider ones in case it has too few rows.

    The first is a parabola in the same neighbourhood. If the model is one already, or the columns
    are too many for one, it is the model's own polynomial in a narrower neighbourhood.
    """
    n_columns = sample.points.shape[1]
    is_affordable = count_terms(n_columns, 2) <= min(_MOST_TERMS, len(sample) / _ROWS_PER_TERM)
    model = replace(model, k=model.k * _RIDGE_SHARE)
    if model.degree < 2 and is_affordable:
        model = replace(model, degree=2)
        first_step = 0
    else:
        first_step = -1
    return [_widened(model, _STEP**step, n_columns) for step in range(first_step, _MOST_STEPS + 1)]


def _widened(model: LocalModel, factor: float, n_columns: int) -> LocalModel:
    if model.span is None:
        return replace(model, bandwidth=model.bandwidth * factor)
    # A span is a volume. On many columns its true power would go from a few rows to all in a step.
    return replace(model, span=model.span * factor ** min(n_columns, 2))
