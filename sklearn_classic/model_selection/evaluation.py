"""One task of a search: some groups of candidates, fitted and scored on some splits.

For each group, the earlier steps are fitted on every split. The family's shared fit then takes the
last steps, and any that it leaves are fitted one at a time. Each model is scored, and dropped.
"""

import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from ..core.arrays import Floats, is_lazy
from ..core.candidates import SHARED_FITS, Fold
from ..core.reporting import WARNING_HANDLER, warn
from ..core.validation.features import check_features
from .groups import Group, Step
from .relay import context_value
from .scoring import Metric, Responses, as_number, warn_always
from .splits import Part, Split
from .stages import Stage, assembled, params_by_step


@dataclass(frozen=True)
class Search:
    """What all fits of a search have in common. A lone metric has the key None.

    A `quiet` search does not show the warnings of our estimators.
    """

    estimator: Any
    fit_params: Mapping[str, Any]
    metrics: Mapping[str | None, Metric]
    error_score: float | str = "raise"
    parts: tuple[Part, ...] = ("test",)
    quiet: bool = False


@dataclass
class Outcome:
    """How one candidate did on one split. A score that is absent has failed.

    `error` is the traceback of a failed fit. `nonconvergence` is the model's `stop_reason_`, with
    the ConvergenceWarning that a quiet search did not show.
    """

    fit_time: float = 0.0
    score_time: float = 0.0
    scores: dict[tuple[Part, str | None], float] = field(default_factory=dict)
    error: str | None = None
    nonconvergence: tuple[str, str] | None = None


# By the index of the candidate, and that of the split.
Outcomes = dict[tuple[int, int], Outcome]


def _no_progress() -> None:
    """The default for a task that goes to a worker. Unlike a lambda, it can be pickled."""


@dataclass
class Task:
    """The work that one worker does at a time. `progress` is called once for each outcome."""

    search: Search
    splits: Sequence[Split]
    groups: Sequence[Group]
    progress: Callable[[], Any] = _no_progress
    # The fitted earlier steps, by the index of the split and the path that leads to them.
    _stages: dict[tuple[int, tuple[int, ...]], Stage] = field(default_factory=dict)
    _convergence_warning: str | None = None

    def run(self) -> Outcomes:
        """The outcome of each candidate on each split."""
        outcomes: Outcomes = {}
        n_sharing = Counter(path for g in self.groups for path in g.prefixes for _ in g.last)
        handler = self._keep_warning if self.search.quiet else WARNING_HANDLER.get()
        with context_value(WARNING_HANDLER, handler):
            for group in self.groups:
                outcomes |= self._evaluate(group, n_sharing)
        return outcomes

    def _keep_warning(self, message: str, category: type[Warning]) -> None:
        if issubclass(category, ConvergenceWarning):
            self._convergence_warning = message

    def _evaluate(self, group: Group, n_sharing: Mapping[tuple[int, ...], int]) -> Outcomes:
        """`n_sharing` counts the candidates among which each earlier step's time is divided."""
        search, last = self.search, next(iter(group.last.values()))
        unfitted = [(step.name, step.build()) for step in (*group.earlier, last)]
        outcomes = {(c, split.index): Outcome() for split in self.splits for c in group.last}
        self._stages = {key: old for key, old in self._stages.items() if key[1] in group.prefixes}
        inputs = []
        for split in self.splits:
            stage = Stage.first(split, unfitted[0][1])
            on_split = [outcomes[candidate, split.index] for candidate in group.last]
            with self._recording_failure(on_split):
                params = params_by_step(search.estimator, unfitted, search.fit_params)
                for path, step in zip(group.prefixes, group.earlier, strict=True):
                    if (key := (split.index, path)) not in self._stages:
                        self._stages[key] = stage.after(step.name, step.build(), params)
                    stage = self._stages[key]
                    for outcome in on_split:
                        outcome.fit_time += stage.seconds / n_sharing[path]
                inputs.append((stage, params[last.name]["fit"]))
        pending = outcomes.copy()
        error = self._fit_together(group, inputs, pending)
        for stage, fit_params in inputs:
            for candidate, step in group.last.items():
                if outcome_left := pending.get((candidate, stage.split.index)):
                    self._fit_alone(step, stage, fit_params, outcome_left)
        # An error that a separate fit has met too is reported as that fit's failure.
        if error and not any(error in (outcome.error or "") for outcome in outcomes.values()):
            warn_always(
                f"The search could not share work among candidates of "
                f"{type(last.estimator).__name__}, and fitted them one at a time, which is "
                f"slower. The shared fit raised {error}"
            )
        return outcomes

    @contextmanager
    def _recording_failure(self, outcomes: Sequence[Outcome]) -> Iterator[None]:
        """Record an error in the block as the failure of these fits, or raise it, as asked."""
        try:
            yield
        except Exception:
            if self.search.error_score == "raise":
                raise
            for outcome in outcomes:
                outcome.error = traceback.format_exc()
                self.progress()

    def _fit_together(
        self, group: Group, inputs: Sequence[tuple[Stage, Mapping[str, Any]]], pending: Outcomes
    ) -> str | None:
        """Score the models of the family's shared fit, and remove their outcomes from `pending`.

        Returns the error that ended the shared fit early, if there was one.
        """
        if (shared := group.shared_fit) is None:
            return None
        started, done, error = time.perf_counter(), [], None
        models = {candidate: step.build() for candidate, step in group.last.items()}
        try:
            valid = [candidate for candidate, model in models.items() if _is_valid(model)]
            for candidate in valid:
                models[candidate]._use_python_numbers()
            folds = _checked_folds(models[valid[0]], inputs) if valid else []
            arguments = [models[candidate] for candidate in valid], [fold for _, fold in folds]
            for fitted in shared.fit_candidates(*arguments) if folds else ():
                candidate, stage = valid[fitted.candidate], folds[fitted.fold][0]
                key, name = (candidate, stage.split.index), group.last[candidate].name
                self._score(name, fitted.model, stage, pending[key], fitted.held_out)
                done.append(pending.pop(key))
        except Exception as raised:
            error = f"{type(raised).__name__}: {raised}"
        scoring = sum(outcome.score_time for outcome in done)
        fitting = time.perf_counter() - started - scoring
        for outcome in done:
            outcome.fit_time += fitting / len(done)
            outcome.score_time = scoring / len(done)
        return error

    def _fit_alone(
        self, step: Step, stage: Stage, fit_params: Mapping[str, Any], outcome: Outcome
    ) -> None:
        model, split, started = step.build(), stage.split, time.perf_counter()
        with self._recording_failure([outcome]):
            # A Pipeline passes y on even when it is None.
            y = [] if split.y is None and step.name is None else [split.targets("train")]
            model.fit(stage.rows("fit"), *y, **split.metadata("train", fit_params))
        outcome.fit_time += time.perf_counter() - started
        if outcome.error is None:
            self._score(step.name, model, stage, outcome, None)

    def _score(
        self,
        name: str | None,
        model: Any,
        stage: Stage,
        outcome: Outcome,
        held_out: Callable[[], Floats] | None,
    ) -> None:
        search, started = self.search, time.perf_counter()
        if message := self._convergence_warning:
            outcome.nonconvergence = getattr(model, "stop_reason_", "max_iter"), message
            self._convergence_warning = None
        pipeline = partial(assembled, search.estimator, [*stage.steps, (name, model)])
        for part in search.parts:
            rows = partial(stage.rows, part, writable=type(model) not in SHARED_FITS)
            responses = Responses(model, rows, held_out if part == "test" else None)
            for key, metric in search.metrics.items():
                try:
                    score = metric.score(stage, part, responses, pipeline)
                except Exception:
                    if search.error_score == "raise":
                        raise
                    warn(
                        f"Scoring failed, so that score is set to {search.error_score}.\n"
                        f"{traceback.format_exc()}"
                    )
                    continue
                named = score if isinstance(score, dict) and key is None else {key: score}
                outcome.scores |= {(part, k): as_number(v, metric) for k, v in named.items()}
            if part == "test":
                outcome.score_time = time.perf_counter() - started
        self.progress()


def _is_valid(model: Any) -> bool:
    """Whether the parameters pass their checks. If not, a separate fit reports the error."""
    with suppress(ValueError, TypeError):
        model._check_params()
        return True
    return False


def _checked_folds(
    model: Any, inputs: Sequence[tuple[Stage, Mapping[str, Any]]]
) -> list[tuple[Stage, Fold]]:
    """The splits that a shared fit can take. Separate fits report any fault in the others."""
    folds = []
    for stage, fit_params in inputs:
        if set(fit_params) <= {"sample_weight"}:
            probe, split = clone(model), stage.split
            with suppress(ValueError, TypeError):
                fold = Fold(
                    check_features(probe, stage.rows("fit", writable=False), reset=True),
                    split.targets("train"),
                    split.metadata("train", fit_params).get("sample_weight"),
                    check_features(probe, stage.rows("test", writable=False), reset=False),
                    getattr(probe, "feature_names_in_", None),
                )
                folds.append((stage, fold))
    return [(stage, fold) for stage, fold in folds if not is_lazy(fold.X)]
