"""The scores from which probabilities are made, as an array of shape (rows, classes, kinds).

Most models have one kind, which is their `decision_function`. Two classes have only the second
one's score. A one-vs-one SVM's `decision_function` counts votes, which hide by how much each was
won. So its classes get two other kinds: the least and the mean of their scores against the others.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.arrays import Data, Floats, Matrix, row_slices
from ..svm.multiclass import pairs_of_classes
from ..svm.soft_margin import SoftMarginClassifier
from .predict import scores_left_out, warn_if_unconverged


def has_pairs(model: Any) -> bool:
    """Whether this is a one-vs-one SVM of more than two classes."""
    is_svm = isinstance(model, SoftMarginClassifier)
    return is_svm and len(model.classes_) > 2 and not model._one_vs_rest_


def class_scores(model: Any, X: Data) -> Floats:
    """The scores of new rows."""
    if has_pairs(model):
        return model._map_rows(_from_pairs_of_new_rows, X)
    return _of_one_kind(model.decision_function(X))


def left_out_class_scores(model: Any, X: Matrix, y: Data, sample_weight: Data) -> Floats:
    """The leave-one-out scores of the checked training rows."""
    if not has_pairs(model):
        return _of_one_kind(scores_left_out(model, X, y, sample_weight))
    scores = model._leave_one_out_binary_scores(X, y, sample_weight)
    warn_if_unconverged(model)
    return _from_pairs((scores[rows] for rows in row_slices(*scores.shape)), len(model.classes_))


def _of_one_kind(scores: Floats) -> Floats:
    return scores.reshape(len(scores), -1, 1)


def _from_pairs_of_new_rows(model: Any, X: Matrix) -> Floats:
    return _from_pairs(model._binary_scores(X), len(model.classes_))


def _from_pairs(blocks: Iterable[Floats], n_classes: int) -> Floats:
    """Each class's least and mean score, from blocks of rows with a column for each pair."""
    pairs, signs = pairs_of_classes(n_classes)
    parts = []
    for block in blocks:
        against_others = block[:, pairs] * signs
        parts.append(np.stack([against_others.min(axis=2), against_others.mean(axis=2)], axis=-1))
    return np.concatenate(parts)
