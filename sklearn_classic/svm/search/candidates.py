"""Many soft-margin SVMs together: a path of growing C for each fold, gamma and epsilon.

Each fit starts from the multipliers of the one before it on its path, which is alpha seeding. The
first fit of an RBF path starts from the nearest one solved, since random candidates have a path
each. The paths of small problems advance side by side: one call of the solver takes a step of all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from ...core.arrays import Floats
from ...core.candidates import Fitted, Fold, fits_together
from ...core.leave_one_out import shares_left_out
from ...core.validation.labels import Labels
from ..dual.jobs import Task
from ..dual.problem import Problems
from ..dual.solutions import Solutions
from ..dual.solve import solve_tasks
from ..dual.training_set import TrainingSet
from ..gamma import Gamma
from ..leave_one_out.values import left_out_values
from ..regressor import SVMRegressor
from ..soft_margin import SoftMarginSVM
from ..targets import Targets, checked_targets
from .kernel_matrices import FoldKernels, values_from_kernel
from .seeding import Seed, start_from_nearest, start_from_smaller_c

# Paths advance together while their kernel matrices take no more than this. Past it, a path's own
# problems are large or many enough to hide the fixed cost of a call of the solver.
_BYTES_TOGETHER = 2**25


@dataclass
class _FoldState:
    """What the paths of one fold share.

    `unfitted` has the models that are yet to be fitted, by the index of their candidate. `seeds`
    has the first fit of each RBF path so far.
    """

    index: int
    fold: Fold
    targets: Labels | Targets
    unfitted: dict[int, Any]
    seeds: list[Seed] = field(default_factory=list)


class _Solved(NamedTuple):
    """The problems of one fit, with their solutions."""

    problems: Problems
    solutions: Solutions


@dataclass
class _Path:
    """The fits of one fold, gamma and epsilon: the indices of their `candidates`, by growing C.

    `test_kernel` is the kernel of the training rows against the held-out ones, if it is shared.
    """

    state: _FoldState
    training: TrainingSet
    test_kernel: Floats | None
    candidates: list[int]
    last: _Solved | None = None


@fits_together([SoftMarginSVM, SVMRegressor], ["k", "C", "gamma", "epsilon"])
def fit_candidates(candidates: Sequence[Any], folds: Sequence[Fold]) -> Iterator[Fitted]:
    """Fit candidates that differ in k or C, gamma and epsilon. See `core.candidates`."""
    template = candidates[0]
    room_bytes = min(_BYTES_TOGETHER, template._cache_bytes)
    waiting: list[_Path] = []
    waiting_bytes = 0
    for index, fold in enumerate(folds):
        # 1. Make the fold's models, and sort them into paths.
        state = _fold_state(index, fold, candidates)
        if _has_wild_targets(state):
            continue  # These may need several solves, which the regressor's own fit gives them.
        paths_by_gamma = _paths_by_gamma(state.unfitted)
        kernels = _fold_kernels(template, fold, n_gammas=len(paths_by_gamma))
        kernel_bytes = 8 * fold.X.shape[0] * (fold.X.shape[0] + fold.X_test.shape[0])

        for gamma, paths in paths_by_gamma.items():
            # 2. Give this gamma's paths their kernel. Those that wait still need the last one.
            training = _training_set(template, gamma, state)
            test_kernel = None
            if kernels and (matrices := kernels.at(training.kernel, overwrite=not waiting)):
                training = replace(training, kernel_matrix=matrices.train, confirm=False)
                test_kernel = matrices.test
            waiting += [_Path(state, training, test_kernel, indices) for indices in paths]
            waiting_bytes += kernel_bytes

            # 3. Follow the paths that wait, once there is no room for another kernel.
            if waiting_bytes + kernel_bytes > room_bytes:
                yield from _follow(waiting)
                waiting = []
                waiting_bytes = 0
    yield from _follow(waiting)


def _fold_state(index: int, fold: Fold, candidates: Sequence[Any]) -> _FoldState:
    """Check the fold's y, and make a model for each candidate, with its `C_` set."""
    models = [fold.new_model(candidate) for candidate in candidates]
    n_rows = fold.X.shape[0]
    if isinstance(models[0], SVMRegressor):
        targets = checked_targets(fold.y, fold.sample_weight, n_rows)
    else:
        targets = models[0]._check_labels(fold.y, n_rows, fold.sample_weight)
    for model in models:
        model._choose_settings(targets)
    return _FoldState(index, fold, targets, unfitted=dict(enumerate(models)))


def _has_wild_targets(state: _FoldState) -> bool:
    if isinstance(state.targets, Labels):
        return False
    models = state.unfitted.values()
    return any(state.targets.has_wild_values(model.C_, model.epsilon_) for model in models)


def _paths_by_gamma(models: dict[int, Any]) -> dict[Any, list[list[int]]]:
    """For each gamma, from the largest down, a path for each epsilon: its indices by growing C."""
    paths: dict[Any, dict[float, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in sorted(models, key=lambda index: models[index].C_):
        model = models[index]
        gamma = tuple(model.gamma) if np.ndim(model.gamma) else model.gamma
        epsilon = getattr(model, "epsilon_", 0.0)
        paths[gamma][epsilon].append(index)
    gammas = sorted(paths, key=_gamma_size, reverse=True)
    return {gamma: list(paths[gamma].values()) for gamma in gammas}


def _gamma_size(gamma: Gamma) -> float:
    """One number by which to compare gammas, or 0 for one that is yet to be read from X."""
    return 0.0 if gamma is None or isinstance(gamma, str) else float(np.mean(gamma))


def _fold_kernels(template: Any, fold: Fold, n_gammas: int) -> FoldKernels | None:
    """The source of the fold's kernel matrices. Only the exact RBF kernel has one."""
    if template.kernel != "rbf" or template.n_landmarks is not None:
        return None
    return FoldKernels(fold.X, fold.X_test, n_gammas, template._cache_bytes)


def _training_set(template: Any, gamma: Gamma, state: _FoldState) -> TrainingSet:
    model = state.fold.new_model(template)
    model.gamma = gamma
    model.verbose = False
    return model._training_set(state.fold.X, state.targets.weights)


def _follow(paths: Sequence[_Path]) -> Iterator[Fitted]:
    """Fit all candidates of the `paths`, with one call of the solver for each step along them."""
    n_steps = max((len(path.candidates) for path in paths), default=0)
    for step in range(n_steps):
        active = [path for path in paths if step < len(path.candidates)]
        tasks = [_task(path, path.candidates[step]) for path in active]
        for path, task, solutions in zip(active, tasks, solve_tasks(tasks), strict=True):
            candidate = path.candidates[step]
            if step == 0 and path.test_kernel is not None:
                gamma = _gamma_size(path.training.kernel.gamma)
                C = path.state.unfitted[candidate].C_
                path.state.seeds.append(Seed(gamma, C, solutions.beta))
            path.last = _Solved(task.problems, solutions)
            yield _fitted(path, candidate, path.last)


def _task(path: _Path, candidate: int) -> Task:
    """The candidate's problems, with the best start that there is."""
    model = path.state.unfitted[candidate]
    targets = path.state.targets
    if isinstance(targets, Labels):
        problems = model._problems(targets, model.C_)
    else:
        problems = model._problem(targets)

    start = None
    if path.last is not None:
        start = start_from_smaller_c(problems, path.last.problems, path.last.solutions)
    elif path.state.seeds:
        gamma = _gamma_size(path.training.kernel.gamma)
        start = start_from_nearest(problems, gamma, model.C_, path.state.seeds)
    return Task(path.training, problems, start)


def _fitted(path: _Path, candidate: int, solved: _Solved) -> Fitted:
    """Finish the candidate's model. The fold lets go of it, so that it is freed once scored."""
    state = path.state
    model = state.unfitted.pop(candidate)
    model._store_fit(path.training, state.targets, solved.problems, solved.solutions)
    held_out = partial(_held_out_scores, model, path, solved)
    left_out = partial(_left_out_scores, model, path, solved)
    return Fitted(state.index, candidate, model, held_out, left_out)


def _held_out_scores(model: Any, path: _Path, solved: _Solved) -> Floats:
    X_test = path.state.fold.X_test
    if path.test_kernel is not None:
        values = values_from_kernel(path.test_kernel, path.training, *solved)
        if values is not None:
            return model._scores_of_values(values)
    return model._scores(X_test) if is_classifier(model) else model._single_values(X_test)


def _left_out_scores(model: Any, path: _Path, solved: _Solved) -> Floats:
    fold = path.state.fold
    training = path.training

    def fitted_values() -> Floats:
        if training.kernel_matrix is not None:
            values = values_from_kernel(training.kernel_matrix, training, *solved)
            if values is not None:
                return values
        return model._fitted_values(fold.X)

    shares = shares_left_out(fold.sample_weight, fold.X.shape[0])
    beta = solved.solutions.beta
    values = left_out_values(training, solved.problems, beta, shares, fitted_values, in_search=True)
    return model._scores_of_values(values)
