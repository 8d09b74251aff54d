"""The slow, literal twin of `leave_one_out_predict`."""

import numpy as np
from sklearn.base import clone


def by_refits(model, X, y, method="predict", sample_weight=None, rows=None):
    """Each of `rows` as predicted by a fit in which it has lost one observation.

    `model` must state its penalty as a total, and leave nothing to be chosen from the data. Or it
    is a function from the total weight of a refit to such a model.
    """
    given = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    predictions = []
    for row in range(len(y)) if rows is None else rows:
        weights = given.copy()
        weights[row] -= min(weights[row], 1)
        refit = clone(model) if hasattr(model, "fit") else model(weights.sum())
        refit.fit(X, y, sample_weight=weights)
        predictions.append(getattr(refit, method)(X[[row]])[0])
    return np.array(predictions)


def share_of_error(left_out, in_sample, truth):
    """The distance of `left_out` from the refits, over that of the ordinary predictions."""
    return np.abs(left_out - truth).sum() / np.abs(in_sample - truth).sum()
