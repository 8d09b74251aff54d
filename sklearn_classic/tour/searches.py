"""Run the tour's searches, and set out the results."""

import time
import warnings
from dataclasses import dataclass

from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, train_test_split

from ..core.reporting import ProgressBar
from .contests import Contest, Entrant


@dataclass(frozen=True)
class Outcome:
    """A finished search, with its score on rows that it never saw."""

    contest: Contest
    entrant: Entrant
    search: GridSearchCV
    score: float
    seconds: float
    stopped_short: int


def run_searches(contests: list[Contest]) -> list[Outcome]:
    entries = [(contest, entrant) for contest in contests for entrant in contest.entrants]
    outcomes = []
    with ProgressBar(True, "searching", len(entries), leave=False) as progress:
        for contest, entrant in entries:
            progress.set_postfix_str(f"{entrant.name} on {contest.title}")
            outcomes.append(_search(contest, entrant))
            progress.update()
    return outcomes


def _search(contest: Contest, entrant: Entrant) -> Outcome:
    classes = is_classifier(entrant.pipeline)
    X, X_test, y, y_test = train_test_split(
        contest.X, contest.y, stratify=contest.y if classes else None, random_state=0
    )
    folds = (StratifiedKFold if classes else KFold)(5, shuffle=True, random_state=0)
    search = GridSearchCV(entrant.pipeline, {entrant.key: entrant.values}, cv=folds)
    # A grid of rates holds some that are too small to finish. They are counted, not printed.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        start = time.perf_counter()
        search.fit(X, y)
        seconds = time.perf_counter() - start
    short = sum(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    return Outcome(contest, entrant, search, search.score(X_test, y_test), seconds, short)


def report(outcomes: list[Outcome]) -> str:
    line = "{:<17}{:<26}{:<27}{:<16}{:>7}{:>7}".format
    lines = [line("data", "model", "chosen", "held-out score", "seconds", "short")]
    for outcome in outcomes:
        entrant, search = outcome.entrant, outcome.search
        ours = entrant is outcome.contest.entrants[0]
        lines += [""] if ours else []
        lines.append(
            line(
                outcome.contest.title if ours else "",
                entrant.name,
                f"{entrant.knob} = {search.best_params_[entrant.key]}",
                f"{outcome.score:.3f} {'accuracy' if is_classifier(search) else 'R2'}",
                f"{outcome.seconds:.2f}",
                outcome.stopped_short,
            )
        )
    return "\n".join(lines) + (
        "\n\nOurs is the first of each pair. Both follow a StandardScaler, try as many values on"
        "\nthe same five folds, and are scored on the same held-out quarter of the rows."
        '\n"short" counts the fits that stopped before they converged.'
    )
