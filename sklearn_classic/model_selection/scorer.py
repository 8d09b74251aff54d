"""The outcome of one fit of a search: the model's scores under every metric."""

import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from ..core.arrays import Floats
from ..core.candidates import SHARED_FITS
from ..core.reporting import warn
from .records import Nonconvergence, Outcome, Scores, Search
from .scoring import Responses, as_number
from .splits import Part, Split
from .stages import Stage, assembled


class ModelScorer:
    """Scores the fitted models of one task, and calls `progress` after each."""

    def __init__(self, search: Search, progress: Callable[[], object]) -> None:
        self.search = search
        self.progress = progress
        self._convergence_warning: str | None = None
        self._has_warned = False

    def keep_warning(self, message: str, category: type[Warning]) -> None:
        """A quiet search's handler. It keeps a ConvergenceWarning for the next outcome."""
        self._has_warned = True
        if issubclass(category, ConvergenceWarning):
            self._convergence_warning = message

    def score(
        self,
        name: str | None,
        model: Any,
        stage: Stage,
        held_out: Callable[[], Floats] | None = None,
    ) -> Outcome:
        """The outcome of the fitted last step `name`, but for the time of its fit.

        `held_out` is as in `core.candidates.Fitted`.
        """
        nonconvergence = self._take_nonconvergence(model)
        kept = model if self.search.keeps_models and not self._has_warned else None
        self._has_warned = False
        if self.search.leaves_one_out and held_out is None:
            held_out = partial(self._leave_one_out_scores, model, stage.split)
        started = time.perf_counter()
        scores = self._scores("test", name, model, stage, held_out)
        score_time = time.perf_counter() - started
        if "train" in self.search.parts:
            scores |= self._scores("train", name, model, stage, None)
        self.progress()
        return Outcome(
            score_time=score_time, scores=scores, nonconvergence=nonconvergence, model=kept
        )

    def _leave_one_out_scores(self, model: Any, split: Split) -> Floats:
        sample_weight = self.search.fit_params["sample_weight"]
        return model._leave_one_out_scores(model._checked_rows(split.X), split.y, sample_weight)

    def _take_nonconvergence(self, model: Any) -> Nonconvergence | None:
        message = self._convergence_warning
        if message is None:
            return None
        self._convergence_warning = None
        return Nonconvergence(getattr(model, "stop_reason_", "max_iter"), message)

    def _scores(
        self,
        part: Part,
        name: str | None,
        model: Any,
        stage: Stage,
        held_out: Callable[[], Floats] | None,
    ) -> Scores:
        """Every metric on one part of the split. One that fails is left out, with a warning."""
        search = self.search
        # Our own models never write into their input, so they need no copy of it.
        rows = partial(stage.rows, part, writable=type(model) not in SHARED_FITS)
        responses = Responses(model, rows, held_out)
        pipeline = partial(assembled, search.estimator, [*stage.steps, (name, model)])
        scores: Scores = {}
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
            # A lone callable may return several metrics, by name.
            by_name = score if key is None and isinstance(score, dict) else {key: score}
            for metric_name, value in by_name.items():
                scores[part, metric_name] = as_number(value, metric)
        return scores
