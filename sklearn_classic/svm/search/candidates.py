"""Many soft-margin SVMs together: a path of growing C for each fold, gamma and epsilon.

Each fit starts from the multipliers of the one before it on its path, which is alpha seeding. The
first fit of an RBF path starts from the nearest one solved, since random candidates have a path
each. The paths of small problems advance side by side: one call of the solver takes a step of all.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Floats
from ...core.candidates import Fitted, Fold, fits_together
from ...core.validation.labels import Labels
from ..dual.jobs import Task
from ..dual.problem import Problems, regression_problem
from ..dual.solutions import Solutions
from ..dual.solve import solve_tasks
from ..dual.training_set import TrainingSet
from ..gamma import Gamma
from ..regressor import SVMRegressor
from ..soft_margin import SoftMarginSVM
from ..targets import Targets, checked_targets
from .kernel_matrices import FoldKernels

# Paths advance together while their kernel matrices take no more than this. Past it, a path's own
# problems are large or many enough to hide the fixed cost of a call of the solver.
_BYTES_TOGETHER = 2**25
# Held-out scores may come from a float32 kernel while its rounding is within this multiple of tol,
# beside the targets' spread. A fit's own error in them is of the order of √tol.
_ROUNDING_IN_TOLS = 10


class _Seed(NamedTuple):
    """A solved fit, from which one at another gamma and C can start. See `_gamma_size`."""

    gamma: float
    C: float
    beta: Floats


@dataclass
class _Path:
    """The fits of one fold, gamma and epsilon. `indices` are their candidates, by growing C.

    All paths of a fold share the `models` that are yet to be fitted, by candidate, and one list of
    `seeds`, which holds the first fit of each path.
    """

    fold_index: int
    fold: Fold
    models: dict[int, Any]
    targets: Labels | Targets
    training: TrainingSet
    test_kernel: Floats | None
    seeds: list[_Seed]
    indices: list[int]
    last: tuple[Problems, Solutions] | None = None


@fits_together([SoftMarginSVM, SVMRegressor], ["k", "C", "gamma", "epsilon"])
def fit_candidates(candidates: Sequence[Any], folds: Sequence[Fold]) -> Iterator[Fitted]:
    """Fit candidates that differ in k or C, gamma and epsilon. See `core.candidates`."""
    cache_bytes = int(candidates[0].cache_size * 2**20)
    waiting: list[_Path] = []
    used = 0
    for fold_index, fold in enumerate(folds):
        targets = _checked_targets(candidates[0], fold)
        models = dict(enumerate(map(fold.new_model, candidates)))
        for model in models.values():
            model._choose_settings(targets)
        if isinstance(targets, Targets) and _has_wild_values(targets, models.values()):
            continue  # These may need several solves, which the regressor's own fit gives them.
        indices = _paths_by_gamma(models)
        n_bytes = 8 * fold.X.shape[0] * (fold.X.shape[0] + fold.X_test.shape[0])
        kernels = None
        seeds: list[_Seed] = []
        if candidates[0].kernel == "rbf" and candidates[0].n_landmarks is None:
            kernels = FoldKernels(fold.X, fold.X_test, len(indices), cache_bytes)
        for gamma, by_epsilon in indices.items():
            model = fold.new_model(candidates[0])
            model.gamma, model.verbose = gamma, False
            training, test_kernel = model._training_set(fold.X, targets.weights), None
            if kernels and (matrices := kernels.at(training.kernel, overwrite=not waiting)):
                training = replace(training, kernel_matrix=matrices.train, confirm=False)
                test_kernel = matrices.test
            shared = fold_index, fold, models, targets, training, test_kernel, seeds
            waiting += [_Path(*shared, own) for own in by_epsilon.values()]
            used += n_bytes
            if used + n_bytes > min(_BYTES_TOGETHER, cache_bytes):
                yield from _follow(waiting)
                waiting, used = [], 0
    yield from _follow(waiting)


def _checked_targets(candidate: Any, fold: Fold) -> Labels | Targets:
    n_rows = fold.X.shape[0]
    if isinstance(candidate, SVMRegressor):
        return checked_targets(fold.y, fold.sample_weight, n_rows)
    labels: Labels = fold.new_model(candidate)._check_labels(fold.y, n_rows, fold.sample_weight)
    return labels


def _has_wild_values(targets: Targets, models: Iterable[SVMRegressor]) -> bool:
    return any(targets.has_wild_values(model.C_, model.epsilon_) for model in models)


def _paths_by_gamma(models: dict[int, Any]) -> dict[Any, dict[float, list[int]]]:
    """The indices of each gamma and epsilon, by growing C. Gammas run from the largest down."""
    indices: dict[Any, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, model in sorted(models.items(), key=lambda item: item[1].C_):
        gamma = tuple(model.gamma) if np.ndim(model.gamma) else model.gamma
        indices[gamma][getattr(model, "epsilon_", 0.0)].append(index)
    return {gamma: indices[gamma] for gamma in sorted(indices, key=_gamma_size, reverse=True)}


def _gamma_size(gamma: Gamma) -> float:
    """One number by which to compare gammas, or 0 for one that is yet to be read from X."""
    return 0.0 if gamma is None or isinstance(gamma, str) else float(np.mean(gamma))


def _follow(paths: Sequence[_Path]) -> Iterator[Fitted]:
    for step in range(max((len(path.indices) for path in paths), default=0)):
        active = [path for path in paths if step < len(path.indices)]
        models = [path.models.pop(path.indices[step]) for path in active]
        tasks = [_next_task(model, path) for model, path in zip(models, active, strict=True)]
        for path, task, found in zip(active, tasks, solve_tasks(tasks), strict=True):
            path.last = task.problems, found
            if step == 0 and path.test_kernel is not None:
                gamma = _gamma_size(path.training.kernel.gamma)
                path.seeds.append(_Seed(gamma, models[0].C_, found.beta))
            yield _fitted(models.pop(0), path, path.indices[step])


def _next_task(model: Any, path: _Path) -> Task:
    """The model's problems, to be solved from their solutions at the last, smaller C."""
    targets = path.targets
    if isinstance(targets, Labels):
        problems = model._problems(targets)
    else:
        costs = model.C_ * targets.weights
        problems = regression_problem(targets.values, costs, model.epsilon_, targets.spread)
    if path.last is None:
        return Task(path.training, problems, _nearest_start(path, model.C_, problems))
    last, beta = path.last[0], path.last[1].beta
    if problems.diagonal is not None:
        return Task(path.training, problems, beta)
    # The multiple of β with the best dual objective. If that is nearer to the growth of C than to
    # 1, take the growth itself, so that what was at its bound stays there.
    with np.errstate(all="ignore"):
        best = np.fmax(-last.each(np.add, beta * last.linear) / path.last[1].dual_square, 1)
    grows = (best >= np.sqrt(problems.costs[0] / last.costs[0]))[last.owners]
    grown = beta / last.costs * problems.costs
    return Task(
        path.training,
        problems,
        np.where(grows, grown, beta * np.where(grows, 1, best[last.owners])),
    )


def _nearest_start(path: _Path, C: float, problems: Problems) -> Floats | None:
    """A start from the seed nearest in log gamma and log C. The solver makes it feasible."""
    if not path.seeds:
        return None
    gamma = _gamma_size(path.training.kernel.gamma)
    seed = min(path.seeds, key=lambda seed: np.abs(np.log([seed.gamma / gamma, seed.C / C])).sum())
    # A multiplier at its bound stays there. The others are of the order of 1 / gamma where gamma is
    # small, and of 1 where it is large, so they are scaled by the geometric mean of the two.
    grown = seed.beta * (C / seed.C)
    is_bound = np.isclose(grown, problems.lower + problems.upper, atol=0)
    return np.where(is_bound, grown, seed.beta * np.sqrt(seed.gamma / gamma))


def _fitted(model: Any, path: _Path, index: int) -> Fitted:
    is_classifier = isinstance(path.targets, Labels)
    assert path.last is not None
    model._store_fit(path.training, path.targets, *path.last)

    def held_out() -> Floats:
        values = _held_out_values(path)
        if is_classifier:
            return (
                model._scores(path.fold.X_test) if values is None else model._class_scores(values)
            )
        return model._single_values(path.fold.X_test) if values is None else values[:, 0]

    return Fitted(path.fold_index, index, model, None if path.test_kernel is None else held_out)


def _held_out_values(path: _Path) -> Floats | None:
    """A column of f for each binary problem, or None if that would be too large or too inexact."""
    assert path.test_kernel is not None
    assert path.last is not None
    K, (problems, solutions) = path.test_kernel, path.last
    rounding = np.finfo(K.dtype).eps * np.linalg.norm(solutions.beta) / np.sqrt(len(problems))
    if 8 * len(problems) * K.shape[1] > path.training.cache_bytes:
        return None
    if (
        rounding
        > _ROUNDING_IN_TOLS * path.training.tol * problems.linear[: problems.sizes[0]].std()
    ):
        return None
    used = np.flatnonzero(solutions.beta)
    starts = np.append(used.searchsorted(problems.starts), len(used))
    weights = solutions.beta[used].astype(K.dtype), problems.rows[used], starts
    values = (sparse.csr_array(weights, (len(problems), len(K))) @ K).T + solutions.intercept
    return values if np.isfinite(values).all() else None
