"""Fitting many candidates of a linear model together, for a search over k, C and l1_ratio."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

import numpy as np

from ..core.arrays import Floats
from ..core.candidates import Fitted, Fold, fits_together
from ..core.design import Design
from ..core.threads import single_threaded_blas
from ..core.validation.labels import check_labels
from .base import design_for, penalty_options
from .least_squares.estimators import LeastSquaresClassifier, LeastSquaresRegressor
from .least_squares.lasso import Lasso
from .least_squares.ridge_path import bases
from .least_squares.solver import Solution, can_factor, solve
from .leave_one_out.pair_products import PairProducts
from .leave_one_out.record import Fingerprint
from .leave_one_out.refits import Refits
from .logistic.estimator import LogisticClassifier, fingerprint_of
from .logistic.solver import solve_path
from .newton.penalty import PenaltyOptions


@fits_together([LeastSquaresRegressor, LeastSquaresClassifier], ["k", "l1_ratio"])
def fit_least_squares(
    candidates: Sequence[LeastSquaresRegressor | LeastSquaresClassifier], folds: Sequence[Fold]
) -> Iterator[Fitted]:
    """One factorisation of each fold serves every ridge, and a path each lasso."""
    ks = np.array([candidate.k for candidate in candidates], dtype=float)
    ratios = np.array([candidate.l1_ratio for candidate in candidates], dtype=float)
    for number, fold in enumerate(folds):
        first = fold.new_model(candidates[0])
        targets = first._targets(fold.X, fold.y, fold.sample_weight)
        with single_threaded_blas():
            design = design_for(first, fold.X, targets.weights)
            options = penalty_options(first, design)
            fingerprint = Fingerprint.of(design, targets.values)
            pairs = _pair_products(fold, design) if ratios.any() or options.positive else None
            refits = Refits(ks[ratios == 1].tolist())
            solutions = chain(
                _ridge_solutions(design, targets.values, ks, ratios, options),
                _lasso_solutions(design, targets.values, ks, ratios, options),
            )
            for index, solution in solutions:
                model = fold.new_model(candidates[index])
                model._store(solution, ks[index], options, fingerprint)
                model._finish(targets)
                predict = (
                    model._values if isinstance(model, LeastSquaresRegressor) else model._scores
                )
                held_out = partial(predict, fold.X_test)
                left_out = partial(
                    model._left_out, design, targets.values, fold.sample_weight, refits, pairs
                )
                yield Fitted(number, index, model, held_out, left_out)


def _ridge_solutions(
    design: Design, targets: Floats, ks: Floats, ratios: Floats, options: PenaltyOptions
) -> Iterator[tuple[int, Solution]]:
    """Solutions with their indices. k = 0 is left to `fit`, which refines it against the rows."""
    indices = np.flatnonzero((ks > 0) & (ratios == 0))
    if len(indices) == 0 or options.positive or not can_factor(design):
        return
    weakest = solve(design, targets, ks[indices].min() * options.l2)
    # Columns that are dependent up to rounding are left to `fit`, which warns for each k.
    if len(weakest.rounded_columns) > 0:
        return
    statistics = weakest.statistics
    assert statistics is not None
    for basis, served in bases(statistics.factor, ks[indices], options.l2):
        for index in indices[served].tolist():
            coef, intercept = design.scaling.to_caller(basis.theta(ks[index]))
            yield index, replace(weakest, coef=coef, intercept=intercept + statistics.y_center)


def _lasso_solutions(
    design: Design, targets: Floats, ks: Floats, ratios: Floats, options: PenaltyOptions
) -> Iterator[tuple[int, Solution]]:
    """The same for the candidates with an L1 penalty or a bound, by a path for each l1_ratio."""
    lasso = None
    for ratio, path in _paths(ks, ratios):
        if ratio > 0 or options.positive:
            lasso = lasso or Lasso.of(design, targets, for_path=True)
            yield from zip(path, lasso.path(ks[path], ratio, options), strict=True)


@fits_together([LogisticClassifier], ["k", "C", "l1_ratio"])
def fit_logistic(
    candidates: Sequence[LogisticClassifier], folds: Sequence[Fold]
) -> Iterator[Fitted]:
    """A path from the largest k, on each fold and for each l1_ratio."""
    if candidates[0].firth or candidates[0].solver != "newton":
        return
    ratios = np.array([candidate.l1_ratio for candidate in candidates], dtype=float)
    for number, fold in enumerate(folds):
        first = fold.new_model(candidates[0])
        labels = check_labels(fold.y, fold.X.shape[0], fold.sample_weight, first.class_weight)
        with single_threaded_blas():
            design = design_for(first, fold.X, labels.weights)
            options = penalty_options(first, design)
            fingerprint = fingerprint_of(design, labels)
            pairs = _pair_products(fold, design) if len(labels.classes) == 2 else None
            quick_gram = pairs.design_gram if pairs else None
            settings = [each._settings(each._given_k(labels), options) for each in candidates]
            ks = np.array([each.k for each in settings], dtype=float)
            for _, path in _paths(ks, ratios):
                on_path = [settings[index] for index in path]
                solutions = solve_path(
                    design, labels.codes, len(labels.classes), on_path, quick_gram
                )
                for index, solution in zip(path, solutions, strict=True):
                    # A fit that stops short depends on its start, so it is left to `fit`.
                    if solution.result.reason == "tol":
                        model = fold.new_model(candidates[index])
                        model._store(solution, labels, ks[index], options, fingerprint)
                        held_out = partial(model._scores, fold.X_test)
                        left_out = partial(
                            model._left_out, design, labels.codes, fold.sample_weight, pairs
                        )
                        yield Fitted(number, index, model, held_out, left_out)


def _pair_products(fold: Fold, design: Design) -> PairProducts | None:
    """Only for a fold of all the rows, as under leave-one-out, where each fit needs its Hessian."""
    has_all_rows = fold.X_test.shape[0] == 0
    return PairProducts.of(design) if has_all_rows else None


def _paths(ks: Floats, ratios: Floats) -> Iterator[tuple[float, list[int]]]:
    """For each l1_ratio, the indices of its values of k above 0, the largest first."""
    order = [index for index in np.lexsort([-ks, ratios]).tolist() if ks[index] > 0]
    for ratio, indices in groupby(order, key=lambda index: float(ratios[index])):
        yield ratio, list(indices)
