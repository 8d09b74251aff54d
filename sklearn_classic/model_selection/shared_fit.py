"""Handing a group's last steps to their family's shared fit, which `core.candidates` describes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from sklearn.base import clone

from ..core.arrays import is_lazy
from ..core.candidates import Fold
from ..core.validation.features import check_features
from .earlier_steps import Prepared
from .groups import Group
from .records import Cell, Outcomes, Search
from .scorer import ModelScorer


@dataclass(frozen=True)
class SharedResult:
    """The outcomes of the fits that were finished, and the cells of those begun but `unfinished`.

    `error` names the exception that ended the shared fit early, if one did.
    """

    outcomes: Outcomes = field(default_factory=dict)
    unfinished: frozenset[Cell] = frozenset()
    error: str | None = None


def fit_together(group: Group, inputs: Sequence[Prepared], scorer: ModelScorer) -> SharedResult:
    """Fit and score as many of the group's last steps as their family will."""
    if group.shared_fit is None:
        return SharedResult()
    started = time.perf_counter()

    # 1. Check the candidates and the rows. A separate fit will report the fault in any that fail.
    models = _valid_models(group)
    if not models:
        return SharedResult()
    candidates = list(models)
    folds = _valid_folds(models[candidates[0]], inputs, scorer.search)
    if not folds:
        return SharedResult()
    positions = list(folds)

    # 2. Score each model as the family finishes it.
    outcomes: Outcomes = {}
    error = None
    try:
        for fitted in group.shared_fit.fit_candidates(list(models.values()), list(folds.values())):
            candidate = candidates[fitted.candidate]
            prepared = inputs[positions[fitted.fold]]
            name = group.last[candidate].name
            held_out = fitted.left_out if scorer.search.leaves_one_out else fitted.held_out
            outcome = scorer.score(name, fitted.model, prepared.stage, held_out)
            outcomes[prepared.cell(candidate)] = outcome
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"

    # 3. Divide the time.
    outcomes = _with_equal_times(outcomes, time.perf_counter() - started)
    begun = {inputs[position].cell(candidate) for position, candidate in product(folds, models)}
    return SharedResult(outcomes, frozenset(begun - outcomes.keys()), error)


def _valid_models(group: Group) -> dict[int, Any]:
    """The unfitted last steps whose parameters pass their checks, by the candidate's index."""
    models = {}
    for candidate, model in group.build_last().items():
        try:
            model._check_params()
        except (ValueError, TypeError):
            continue
        model._use_python_numbers()
        models[candidate] = model
    return models


def _valid_folds(model: Any, inputs: Sequence[Prepared], search: Search) -> dict[int, Fold]:
    """The folds that a shared fit can take, by their position in `inputs`."""
    folds = {}
    for position, prepared in enumerate(inputs):
        if set(prepared.fit_params) - {"sample_weight"}:
            continue
        try:
            fold = _checked_fold(clone(model), prepared, search)
        except Exception:  # An earlier step's `transform` may raise anything.
            continue
        if not is_lazy(fold.X):
            folds[position] = fold
    return folds


def _checked_fold(model: Any, prepared: Prepared, search: Search) -> Fold:
    """The rows as `model` would check them. That writes the columns' names into it."""
    stage = prepared.stage
    X = check_features(model, stage.rows("fit", writable=False), reset=True)
    if search.leaves_one_out:
        X_test = X[:0]
    else:
        X_test = check_features(model, stage.rows("test", writable=False), reset=False)
    metadata = stage.split.metadata("train", prepared.fit_params)
    return Fold(
        X=X,
        y=stage.split.targets("train"),
        sample_weight=metadata.get("sample_weight"),
        X_test=X_test,
        feature_names=getattr(model, "feature_names_in_", None),
    )


def _with_equal_times(outcomes: Outcomes, seconds: float) -> Outcomes:
    """The outcomes, each with an equal share of the `seconds` that fitting and scoring all took."""
    if not outcomes:
        return outcomes
    scoring_seconds = sum(outcome.score_time for outcome in outcomes.values())
    fit_time = (seconds - scoring_seconds) / len(outcomes)
    score_time = scoring_seconds / len(outcomes)
    return {
        cell: replace(outcome, fit_time=fit_time, score_time=score_time)
        for cell, outcome in outcomes.items()
    }
