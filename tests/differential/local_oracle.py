"""Local regression by its definition: one weighted least-squares fit for each query.

Near a singular local problem the answer jumps with the last digit of X, and no value is the right
one. So each query is solved twice: exactly, and without its faintest rows and directions. Where
the two agree the model must agree with them, and elsewhere it must only be finite.

Local classification has the same neighbourhoods, and a ridge that makes each optimum unique.
"""

import warnings
from itertools import combinations_with_replacement

import numpy as np

from ..local.twin import local_probability
from .arithmetic import exp, floats, mean_and_variance, solve
from .verdict import require

# The error allowed, as a share of the range of y, or of the prediction's distance from it.
_TOLERANCE = 1e-6
# A ridge that only picks the shortest of equally good slopes.
_VANISHING = 1e-60
# Distances that differ by this share are tied.
_TIE = 1e-12
# A row is faint this near the span's edge, or with the cube of this as its kernel weight. So is a
# direction with this share of the variance.
_FAINT, _FAINT_DIRECTION = 1e-6, 1e-15


def queries(table):
    """Two of the rows, two points between rows, and one beyond them."""
    a, b, c, d = table.X[np.random.default_rng(table.seed).choice(table.rows, 4)]
    return np.array([a, b, 0.6 * a + 0.4 * c, 0.5 * b + 0.5 * d, 2 * c - d])


def local_regression(model, table):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        predictions = model.predict(queries(table))
    assert np.isfinite(predictions).all()
    for prediction, query in zip(predictions, queries(table), strict=True):
        value, slack = local_fit(model, table, query)
        # Many bandwidths from every row, even the query's last digit can move the value.
        nudged = query + np.spacing(abs(table.X).max(axis=0))
        if abs(prediction - value) > slack and model.span_ is None:
            slack += 4 * abs(local_fit(model, table, nudged)[0] - value)
        message = f"At {query} it predicts {prediction:.12g}, not {value:.12g}."
        require(abs(prediction - value) <= slack, message)


def local_fit(model, table, query):
    """The value at the query, and the error to allow: infinite where it is not determined."""
    precise, kept = table.precise, table.weights > 0
    y, counts = precise(table.y[kept]), precise(table.weights[kept])
    terms, kernel, clear = _neighbourhood(model, table, query)

    def fitted(weights, blur, towards=0):
        """The fit's constant. `blur` gives a further ridge, and `towards` moves the least norm."""
        shares = weights / weights.sum()
        mean, spread = mean_and_variance(terms, shares)
        if not terms.size:
            return float(shares @ y)
        vanishing = precise(_VANISHING) * (spread.sum() or 1)
        ridge = precise(model.k_) + vanishing + precise(_FAINT_DIRECTION) * blur(spread)
        weighted = (terms - mean).T * shares
        matrix = weighted @ (terms - mean) + np.diag(ridge + 0 * spread)
        slopes = solve(matrix, weighted @ (y - shares @ y) + vanishing * towards)
        return float(shares @ y - mean @ slopes)

    value = fitted(counts * kernel, lambda spread: 0)
    size = np.ptp(table.y[kept]) + abs(value - np.median(table.y[kept]))
    slack = _TOLERANCE * size + 1e-14 * abs(table.y[kept]).max()
    if model.degree == 2:  # The least norm would depend on the origin, which is not stated.
        others = [(lambda spread: spread, precise(size * np.sqrt(1 + np.arange(terms.shape[1]))))]
    else:
        others = [(lambda spread: spread, 0), (np.sum, 0)]
    agreed = (abs(fitted(counts * clear, *other) - value) <= slack / 10 for other in others)
    return value, slack if any(agreed) else np.inf


def local_classification(model, table):
    with warnings.catch_warnings(action="error"):
        probabilities = model.predict_proba(queries(table))
    assert ((probabilities > 0) & (probabilities < 1)).all()
    kept = table.weights > 0
    for found, query in zip(probabilities, queries(table), strict=True):
        terms, kernel, _ = _neighbourhood(model, table, query)
        weights = floats(kernel) * table.weights[kept]
        expected = [
            local_probability(floats(terms), table.labels[kept] == label, weights, model.k_)
            for label in model.classes_
        ]
        expected = np.divide(expected, sum(expected))
        message = f"At {query} it predicts {found}, not {expected}."
        # A Gaussian weight r bandwidths away has the rounding error of r² in its exponent.
        offsets = (table.X[kept] - query) / (np.inf if model.tau_ is None else model.tau_)
        slack = _TOLERANCE + np.spacing((offsets**2).sum(axis=1).min())
        require(abs(found - expected).max() <= slack, message)


def _neighbourhood(model, table, query):
    """The rows' terms about the query, and their kernel weights with and without the faint ones."""
    precise, kept = table.precise, table.weights > 0
    X, counts = precise(table.X[kept]), precise(table.weights[kept])
    sizes = (
        table.weights[kept] if getattr(model, "weights", None) != "precision" else np.ones(len(X))
    )
    variance = mean_and_variance(X, precise(sizes))[1]
    varying = variance > 0
    offsets = (X - precise(query))[:, varying]
    if model.span_ is None:
        offsets = offsets / precise(np.broadcast_to(model.tau_, table.columns)[varying])
        squares = (offsets**2).sum(axis=1) + 0 * counts
        kernel = exp((squares.min() - squares) / 2)
        clear = kernel * (floats(kernel) > _FAINT**3)
    else:
        if model.span is None:
            offsets = offsets / precise(model.scale_[varying])
        elif model.scaling == "std":
            offsets = offsets / np.sqrt(variance[varying])
        distances = np.sqrt((offsets**2).sum(axis=1) + 0 * counts)
        radius = _radius(distances, sizes, min(model.span_, 1)) * precise(
            max(model.span_, 1) ** 0.5
        )
        kernel, clear = (_tricube(distances, radius, tie, precise) for tie in (_TIE, _FAINT))
        offsets = offsets / (radius or 1)
    return _monomials(offsets, model.degree), kernel, clear


def _radius(distances, counts, span):
    """The distance that holds the span's share of the weight, rounded down if weights are whole."""
    amount = span * counts.sum() * (1 + _TIE)
    amount = np.floor(amount) if np.all(counts % 1 == 0) else amount
    order = np.argsort(distances)
    return distances[order][np.cumsum(counts[order]) >= amount * (1 - 2 * _TIE)][0]


def _tricube(distances, radius, tie, precise):
    """Rows within `tie` of the edge weigh 0, unless all do: then those rows weigh alike."""
    inside = floats(distances) < float(radius) * (1 - tie)
    if not inside.any():
        return precise(floats(distances) <= float(radius) * (1 + tie))
    return inside * (1 - (distances / radius) ** 3) ** 3


def _monomials(offsets, degree):
    """Every product of one to `degree` columns."""
    columns = range(offsets.shape[1])
    products = [
        offsets[:, list(factors)].prod(axis=1)
        for count in range(1, degree + 1)
        for factors in combinations_with_replacement(columns, count)
    ]
    return np.column_stack(products) if products else offsets[:, :0]
