"""Checking class labels, and the weights of their classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..arrays import Data, Floats, Indices
from ..reporting import warn
from ..threads import WARNING_FILTERS_LOCK
from .limits import MOST_CLASSES
from .targets import ZeroWeightsError, check_length, check_weights, in_memory, required

# Numbers look like a quantity, and not like labels, if there are over this many distinct ones
# and fewer than this many rows for each.
_MANY_CLASSES = 20
_FEW_ROWS = 3
_USE_A_REGRESSOR = (
    "If y is a quantity, use a regressor: LeastSquaresRegressor, SVMRegressor, "
    "LocallyWeightedRegressor or NeuralNetRegressor."
)


@dataclass(frozen=True)
class Labels:
    """Class labels as indices into `classes`, with sample weight times class weight.

    A class with no weight is left out of `classes`, as if its rows had been deleted. Those rows
    stay, with weight 0 and code 0.
    """

    classes: NDArray[Any]
    codes: Indices
    weights: Floats


def check_labels(
    y: Data,
    n_rows: int,
    sample_weight: Data = None,
    class_weight: Mapping[Any, float] | str | None = None,
    classes: Data = None,
    most_classes: int = MOST_CLASSES,
) -> Labels:
    """Encode labels of any type. `classes` fixes the list of them, as `partial_fit` needs."""
    found, codes = _encode(required(y), n_rows)
    counts = check_weights(sample_weight, n_rows)
    if classes is not None:
        classes = np.unique(classes)
        if not np.isin(found, classes).all():
            unknown = found[~np.isin(found, classes)].tolist()
            raise ValueError(f"y has the labels {unknown}, not among classes {classes.tolist()}.")
        codes = np.searchsorted(classes, found)[codes]
        found = classes

    weights = counts
    if class_weight is not None:
        totals = np.bincount(codes, counts, len(found)).astype(float)
        weights = counts * _class_factors(class_weight, found, totals)[codes]
    if classes is None:
        kept = np.bincount(codes, weights) > 0
        new_codes = np.where(kept, np.cumsum(kept) - 1, 0)
        codes = new_codes[codes]
        found = found[kept]

    if len(found) > most_classes:
        raise ValueError(
            f"y has {len(found):,} classes, and the limit is {most_classes:,}. {_USE_A_REGRESSOR}"
        )
    if classes is None:
        _warn_if_regression_target(found, counts)
    if len(found) < 2:
        raise ValueError(
            "A classifier needs rows of at least two classes with a weight above 0; "
            f"y has {len(found)} class: {found.tolist()}."
        )
    if not weights.any():
        raise ZeroWeightsError("class_weight leaves every row with a weight of zero.")
    return Labels(found, codes, weights)


def check_groups(groups: Data, n_rows: int) -> Indices:
    """Each row's group as an index, from labels of any type."""
    labels = np.asarray(in_memory(groups, "groups"))
    if labels.shape != (n_rows,):
        raise ValueError(
            f"groups needs one label for each of the {n_rows} rows of X; "
            f"its shape is {labels.shape}."
        )
    try:
        distinct, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise ValueError("groups must be labels of one type, with no missing labels.") from None
    if (distinct != distinct).any():
        raise ValueError("groups contains NaN. Drop the rows with missing labels, or label them.")
    return codes


def classes_for_partial_fit(estimator: Any, classes: Data) -> NDArray[Any]:
    """The classes of a model fitted in chunks: given on the first call, and unchanged later."""
    if estimator.class_weight == "balanced":
        raise ValueError(
            "class_weight='balanced' needs all the labels at once, so partial_fit cannot use it. "
            "Pass a dict, such as one made with sklearn.utils.compute_class_weight."
        )
    known = getattr(estimator, "classes_", None)
    if known is None and classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    if known is None:
        return np.unique(classes)
    if classes is not None and not np.array_equal(np.unique(classes), known):
        raise ValueError(f"classes={classes!r} is not the same as on the last call: {known!r}.")
    return known


def _warn_if_regression_target(classes: NDArray[Any], weights: Floats) -> None:
    if classes.dtype.kind in "iuf" and len(classes) > _MANY_CLASSES:
        # A weight above 1 counts rows. One below it still needs a row of its own.
        n_rows = np.maximum(weights, weights > 0).sum()
        if n_rows < _FEW_ROWS * len(classes):
            warn(
                f"y has {len(classes):,} distinct numbers in {n_rows:,.0f} rows, and each becomes "
                f"a class. {_USE_A_REGRESSOR}"
            )


def _encode(y: Data, n_rows: int) -> tuple[NDArray[Any], Indices]:
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind not in "biuU":
        y = _checked_vector(in_memory(y, "y"))
    check_length(y, n_rows)
    classes = np.unique(y)
    return classes, np.asarray(np.searchsorted(classes, y))


def _checked_vector(y: Data) -> NDArray[Any]:
    """Labels in any container as a vector, with none that is missing or is not a label."""
    if hasattr(y, "isna"):
        if np.asarray(y.isna()).any():
            raise ValueError("y contains NaN or NaT (a missing label). Drop those rows.")
        # scikit-learn would turn pandas' nullable integers and booleans into floats.
        y = y.to_numpy()
    with WARNING_FILTERS_LOCK:
        y = column_or_1d(y, warn=True)
        if y.dtype == object:
            y = _plain_labels(y)
        if y.dtype.kind in "fmM" and not np.isfinite(y).all():
            raise ValueError(
                "y contains NaN or NaT (a missing label) or infinity. Drop those rows."
            )
        # scikit-learn can tell their type from one label: a fraction, if there is any.
        fractions = y[y % 1 != 0] if y.dtype.kind == "f" else y
        check_classification_targets((fractions if len(fractions) else y)[:1])
    return y


def _plain_labels(y: NDArray[Any]) -> NDArray[Any]:
    """Labels held as Python objects: text stays as it is, and numbers get their own type."""
    distinct = set(y.tolist())
    if any(label is None or label != label for label in distinct):
        raise ValueError("y contains NaN or None (a missing label). Drop those rows.")
    is_text = {isinstance(label, str) for label in distinct}
    if len(is_text) > 1:
        raise ValueError("y mixes text labels with other kinds. Give them all one type.")
    return y if is_text == {True} else np.array(y.tolist())


def _class_factors(
    class_weight: Mapping[Any, float] | str, classes: NDArray[Any], totals: Floats
) -> Floats:
    if isinstance(class_weight, str):
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros_like(totals), where=totals > 0)
    labels = classes.tolist()
    # A fold may lack a class, so an unknown key is a mistake only if some class has no key.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes of y are {labels}.")
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=float)
