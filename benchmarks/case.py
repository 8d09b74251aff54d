"""A case is one job, done in turn by us and by our peers."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .trial import Judge, Prepare, Trial, run_forked

# A table of measurements that has no peer's time in it. Its first row is the header.
Rows = list[list[Any]]

# A contender is run again only if its runs so far took less than this many seconds.
_PATIENCE = 3.0


@dataclass(frozen=True)
class Job:
    """The contenders by name: ours, then the peer that a user would pick, then any others."""

    contenders: Mapping[str, Prepare]
    judge: Judge = lambda result: None
    cap: float = 300.0
    # Whether the judge gives an objective, to report as its relative excess over the lowest.
    relative: bool = False


@dataclass(frozen=True)
class Case:
    """`kind` heads its part of a table. A `quick` case needs no file and no extra."""

    kind: str
    name: str
    job: Callable[[], Job]
    quick: bool = False

    @property
    def title(self) -> str:
        return f"{self.kind}: {self.name}"


def fitting(make: Callable[[], Any], X: Any, y: Any) -> Prepare:
    """A contender that builds a model outside the clock, and fits it inside."""

    def prepare() -> Callable[[], Any]:
        model = make()
        return lambda: model.fit(X, y)

    return prepare


def race(job: Job, run: Callable[..., Trial] = run_forked, rounds: int = 3) -> dict[str, Trial]:
    """Alternate the contenders, and keep each one's first trial with its median time."""
    first = {name: run(prepare, job.judge, job.cap) for name, prepare in job.contenders.items()}
    times = {name: [trial.seconds] for name, trial in first.items() if not trial.failure}
    for _ in range(rounds - 1):
        for name, seconds in times.items():
            if sum(seconds) < _PATIENCE:
                seconds.append(run(job.contenders[name], lambda result: None, job.cap).seconds)
    for name, seconds in times.items():
        first[name] = replace(first[name], seconds=statistics.median(seconds))
    if job.relative:
        lowest = min(first[name].answer for name in times)
        for name in times:
            first[name] = replace(first[name], answer=first[name].answer / lowest - 1)
    return first
