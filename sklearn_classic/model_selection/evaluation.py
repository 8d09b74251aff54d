"""One task of a search: some groups of candidates, fitted and scored on some splits."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..core.reporting import WARNING_HANDLER, context_value
from .earlier_steps import EarlierSteps, Prepared
from .groups import Group, Step
from .records import Cell, Outcome, Outcomes, Search
from .scorer import ModelScorer
from .scoring import warn_always
from .shared_fit import SharedResult, fit_together
from .splits import Split


@dataclass(frozen=True)
class Task:
    """The work that one worker does at a time."""

    search: Search
    splits: Sequence[Split]
    groups: Sequence[Group]


def run_task(task: Task, progress: Callable[[], object] = lambda: None) -> Outcomes:
    """The outcome of each candidate on each split. `progress` is called once for each."""
    earlier_steps = EarlierSteps(task.search, task.groups)
    scorer = ModelScorer(task.search, progress)
    handler = scorer.keep_warning if task.search.quiet else WARNING_HANDLER.get()
    outcomes: Outcomes = {}
    with context_value(WARNING_HANDLER, handler):
        for group in task.groups:
            outcomes |= _evaluate(group, task.splits, earlier_steps, scorer)
    return outcomes


def _evaluate(
    group: Group, splits: Sequence[Split], earlier_steps: EarlierSteps, scorer: ModelScorer
) -> Outcomes:
    """The outcomes of one group. Each model is dropped as soon as it has been scored."""
    outcomes: Outcomes = {}

    # 1. Fit a Pipeline's earlier steps on each split. If they fail, so does every candidate.
    inputs, failures = earlier_steps.fit(group, splits)
    for split, failure in failures.items():
        for candidate in group.last:
            outcomes[Cell(candidate, split)] = failure
            scorer.progress()

    # 2. Fit the last steps together, if their class has a shared fit.
    shared = fit_together(group, inputs, scorer)
    outcomes |= shared.outcomes

    # 3. Fit the rest one at a time.
    for prepared in inputs:
        for candidate, step in group.last.items():
            cell = prepared.cell(candidate)
            if cell not in outcomes:
                outcomes[cell] = fit_alone(step, prepared, scorer)
    _report_shared_error(group, shared, outcomes)

    # 4. Charge each candidate its share of the earlier steps' time.
    for prepared in inputs:
        for candidate in group.last:
            cell = prepared.cell(candidate)
            fit_time = outcomes[cell].fit_time + prepared.seconds_each
            outcomes[cell] = replace(outcomes[cell], fit_time=fit_time)
    return outcomes


def fit_alone(step: Step, prepared: Prepared, scorer: ModelScorer) -> Outcome:
    """The outcome of a last step that is fitted the usual way, by its own `fit`."""
    model = step.build()
    stage = prepared.stage
    split = stage.split
    started = time.perf_counter()
    try:
        # A Pipeline passes y on even when it is None.
        omits_y = split.y is None and step.name is None
        targets = [] if omits_y else [split.targets("train")]
        X = stage.rows("fit")  # The training rows, as the earlier steps' `fit_transform` left them.
        model.fit(X, *targets, **split.metadata("train", prepared.fit_params))
    except Exception as error:
        failure = scorer.search.failure(error)
        scorer.progress()
        return replace(failure, fit_time=time.perf_counter() - started)
    fit_time = time.perf_counter() - started
    return replace(scorer.score(step.name, model, stage), fit_time=fit_time)


def _report_shared_error(group: Group, shared: SharedResult, outcomes: Outcomes) -> None:
    """Warn of an error that ended the shared fit, unless one of its fits fails on its own too."""
    if shared.error is None:
        return
    if any(outcomes[cell].error for cell in shared.unfinished):
        return
    name = type(group.any_last.estimator).__name__
    warn_always(
        f"The search could not share work among candidates of {name}, and fitted them one at a "
        f"time, which is slower. The shared fit raised {shared.error}"
    )
