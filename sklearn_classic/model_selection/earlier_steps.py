"""Fitting a Pipeline's earlier steps once for all the candidates that have them in common."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .groups import Group, Path
from .records import Cell, Outcome, Search
from .splits import Split
from .stages import NamedSteps, Stage, params_by_step

# By the index of the split.
Failures = dict[int, Outcome]


@dataclass(frozen=True)
class Prepared:
    """The input of a group's last steps on one split.

    `fit_params` are for their `fit`, and not yet cut down to the training rows. `seconds_each` is
    one candidate's share of the time that the earlier steps took.
    """

    stage: Stage
    fit_params: Mapping[str, Any]
    seconds_each: float

    def cell(self, candidate: int) -> Cell:
        return Cell(candidate, self.stage.split.index)


class EarlierSteps:
    """A cache of fitted steps, for groups in the order that `group_candidates` gives them."""

    def __init__(self, search: Search, groups: Sequence[Group]) -> None:
        self._search = search
        self._n_candidates: Counter[Path] = Counter()
        for group in groups:
            self._n_candidates.update(dict.fromkeys(group.prefixes, len(group.last)))
        # For each path, the stage that it leads to on each split, by the split's index.
        self._stages: dict[Path, dict[int, Stage]] = {}

    def fit(self, group: Group, splits: Sequence[Split]) -> tuple[list[Prepared], Failures]:
        """The splits on which the group's earlier steps could be fitted, and those that failed."""
        # No later group can use a path that this one has left.
        self._stages = {path: self._stages.get(path, {}) for path in group.prefixes}
        unfitted = [(step.name, step.build()) for step in (*group.earlier, group.any_last)]
        _, first_step = unfitted[0]
        inputs = []
        failures = {}
        for split in splits:
            stage = Stage.first(split, first_step)
            try:
                inputs.append(self._prepare(group, unfitted, stage))
            except Exception as error:
                failures[split.index] = self._search.failure(error)
        return inputs, failures

    def _prepare(self, group: Group, unfitted: NamedSteps, stage: Stage) -> Prepared:
        """Take the rows of `stage` through the earlier steps, fitting those that are new."""
        params = params_by_step(self._search.estimator, unfitted, self._search.fit_params)
        index = stage.split.index
        seconds_each = 0.0
        for path, step in zip(group.prefixes, group.earlier, strict=True):
            cached = self._stages[path]
            if index not in cached:
                cached[index] = stage.after(step.name, step.build(), params)
            stage = cached[index]
            seconds_each += stage.seconds / self._n_candidates[path]
        return Prepared(stage, params[group.any_last.name]["fit"], seconds_each)
