"""Many classes as binary problems: one-vs-one as in SVC, or one-vs-rest as in LinearSVC."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arrays import Floats, Indices
from ..core.validation.labels import Labels


class BinaryProblems(NamedTuple):
    """Each problem's number of rows; and end to end, their `rows` of X and their `signs`."""

    sizes: Indices
    rows: Indices
    signs: Floats


# Building these tables takes longer than predicting one row does.
@lru_cache(maxsize=2)
def class_pairs(n_classes: int) -> tuple[Indices, Indices]:
    """The earlier and the later class of each pair, in the order (0, 1), (0, 2), ..., (1, 2)."""
    earlier, later = np.triu_indices(n_classes, k=1)
    return earlier, later


def pair_sign(n_classes: int) -> float:
    """In SVC a score above 0 means the later of two classes, but the earlier of a pair of more."""
    return 1.0 if n_classes == 2 else -1.0


def dual_coef_row(own_class: Indices, other_class: Indices) -> Indices:
    """The row of `dual_coef_` that holds a support vector's multiplier against another class.

    As in LIBSVM, a vector has a row for each class but its own, in the order of those classes.
    """
    return other_class - (other_class > own_class)


@lru_cache(maxsize=2)
def pairs_of_classes(n_classes: int) -> tuple[Indices, Indices]:
    """For each class, its pairs; and its sign in each, which is +1 where it is the earlier one."""
    earlier, later = class_pairs(n_classes)
    pairs = np.empty((n_classes, n_classes - 1), dtype=np.intp)
    pairs[earlier, dual_coef_row(earlier, later)] = np.arange(len(earlier))
    pairs[later, dual_coef_row(later, earlier)] = np.arange(len(earlier))
    signs = np.where(earlier[pairs] == np.arange(n_classes)[:, None], 1, -1)
    return pairs, signs


def one_vs_one(labels: Labels) -> BinaryProblems:
    """A problem for each of `class_pairs`, with signs that are +1 in the later class."""
    n_classes = len(labels.classes)
    earlier, later = class_pairs(n_classes)
    pair_of = np.zeros((n_classes, n_classes), dtype=np.intp)
    pair_of[earlier, later] = np.arange(len(earlier))
    pair_of[later, earlier] = np.arange(len(earlier))

    # Each row that has weight gets a variable against each other class.
    used = np.flatnonzero(labels.weights)
    among_used, other_class = np.nonzero(labels.codes[used, None] != np.arange(n_classes))
    rows = used[among_used]
    own_class = labels.codes[rows]
    pairs = pair_of[own_class, other_class]
    signs = np.where(own_class > other_class, 1.0, -1.0)

    by_pair = pairs.argsort(kind="stable")
    return BinaryProblems(np.bincount(pairs), rows[by_pair], signs[by_pair])


def one_vs_rest(labels: Labels) -> BinaryProblems:
    """A problem for each class against all others, with signs that are +1 in that class."""
    n_classes = len(labels.classes)
    used = np.flatnonzero(labels.weights)
    signs = np.where(labels.codes[used] == np.arange(n_classes)[:, None], 1.0, -1.0)
    return BinaryProblems(np.full(n_classes, len(used)), np.tile(used, n_classes), signs.ravel())


@lru_cache(maxsize=2)
def _incidence(n_classes: int) -> sparse.csc_array:
    """A column for each pair: 1 at its earlier class, and −1 at its later one."""
    classes = np.column_stack(class_pairs(n_classes))
    n_pairs = len(classes)
    signs = np.tile([1.0, -1.0], n_pairs)
    column_starts = 2 * np.arange(n_pairs + 1)
    return sparse.csc_array((signs, classes.ravel(), column_starts), shape=(n_classes, n_pairs))


def votes(pair_scores: Floats, n_classes: int) -> Floats:
    """Each class's wins over the others, plus under a third of a vote to break ties."""
    incidence = _incidence(n_classes)
    earlier_wins = pair_scores >= 0
    # Class c starts with a win over each of the c earlier ones, and gives back those that it lost.
    wins = (incidence @ earlier_wins.T).T + np.arange(n_classes)
    sums = (incidence @ pair_scores.T).T
    return wins + sums / (3 * (np.abs(sums) + 1))
