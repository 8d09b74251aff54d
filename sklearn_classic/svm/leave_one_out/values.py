"""The values of f in all the problems of a fit, each at a row that has been left out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import Data, Floats, Indices, Matrix
from ...core.duplicates import unique_rows
from ...core.leave_one_out import check_active, shares_left_out
from ...core.threads import single_threaded_blas
from ...core.validation.limits import check_size
from ..dual.duplicates import Merged, merge
from ..dual.problem import Problems
from ..dual.training_set import TrainingSet
from .moves import LeftOut, score_moves, suits_features
from .optimum import Optimum, are_free
from .same_rows import require_optimum


def values_of_model(
    model: Any, X: Matrix, weights: Floats, sample_weight: Data, problems: Problems, beta: Floats
) -> Floats:
    """`left_out_values` for a finished `model`, whose β must be the optimum of these `problems`."""

    def fitted_values() -> Floats:
        values = model._fitted_values(X)
        require_optimum(model, problems, beta, values)
        return values

    training = model._fitted_training_set(X, weights)
    shares = shares_left_out(sample_weight, X.shape[0])
    return left_out_values(training, problems, beta, shares, fitted_values)


def left_out_values(
    training: TrainingSet,
    problems: Problems,
    beta: Floats,
    shares: Floats,
    fitted_values: Callable[[], Floats],
    in_search: bool = False,
) -> Floats:
    """f at each row of X once it has lost its share of its weight, with a column for each problem.

    `fitted_values` gives the same for the model itself, as a new array. It takes long, so it is
    called only after the sizes have been checked. Less time is spent on a candidate `in_search`.
    """
    # 1. Join repeated rows: as one of them is left out, the others stand in for it.
    merged = merge(problems, training.copies)
    joined = merged.problems
    joined_beta = merged.gather(beta)
    _check_sizes(training, joined, joined_beta)

    # 2. List what is to be left out. Only a support vector's absence moves the model.
    groups = _groups(merged)
    support = np.flatnonzero(joined_beta[groups])
    lost_costs = shares[problems.rows[support]] * problems.costs[support]
    shares_kept = 1 - lost_costs / joined.costs[groups[support]]
    cases, case_of = _distinct(LeftOut(groups[support], shares_kept))

    # 3. Find the moves, one problem at a time.
    values = fitted_values()
    moves = np.zeros(len(cases.variables))
    owners = joined.owners[cases.variables]
    with single_threaded_blas():
        for index in np.unique(owners).tolist():
            problem = joined.part(slice(index, index + 1))
            first = joined.starts[index]
            own_beta = joined_beta[first : first + len(problem.rows)]
            optimum = Optimum.of(problem, own_beta, values[problem.rows, index])
            own = slice(*owners.searchsorted([index, index + 1]))
            own_cases = LeftOut(cases.variables[own] - first, cases.shares_kept[own])
            moves[own] = score_moves(training, optimum, own_cases, in_search)

    np.add.at(values, (problems.rows[support], problems.owners[support]), moves[case_of])
    return values


def _check_sizes(training: TrainingSet, problems: Problems, beta: Floats) -> None:
    n_free = int(problems.each(np.add, are_free(problems, beta).astype(np.intp)).max())
    if suits_features(training, n_free):
        check_active(training.n_coefficients, "features")
    else:
        check_active(n_free, "free support vectors")
    n_rows = training.X.shape[0]
    what = f"The scores of {n_rows:,} rows in {len(problems):,} binary problems"
    check_size(8 * n_rows * len(problems), what, "Use multi_class='ovr', or folds.")


def _groups(merged: Merged) -> Indices:
    """The joined variable of which each original one is a part."""
    return np.arange(len(merged.original.rows)) if merged.groups is None else merged.groups


def _distinct(cases: LeftOut) -> tuple[LeftOut, Indices]:
    """The different cases, in the order of their variables, and the index of each among them."""
    firsts, case_of = unique_rows(np.column_stack(cases))
    return LeftOut(cases.variables[firsts], cases.shares_kept[firsts]), case_of
