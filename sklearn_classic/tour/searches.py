"""Run the tour's searches, and tabulate the results."""

import sys
import time
import warnings
from dataclasses import dataclass

from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, train_test_split

from .. import FastGridSearchCV
from ..core.reporting import ProgressBar
from .comparisons import Comparison, SearchSpec


@dataclass(frozen=True)
class SearchResult:
    """A finished search, with its score on rows that it never saw."""

    comparison: Comparison
    spec: SearchSpec
    search: GridSearchCV
    score: float
    seconds: float
    converged: bool


def run_searches(comparisons: list[Comparison]) -> list[SearchResult]:
    entries = [(comparison, spec) for comparison in comparisons for spec in comparison.specs]
    results = []
    with ProgressBar(sys.stderr.isatty(), "searching", len(entries), leave=False) as progress:
        for comparison, spec in entries:
            progress.set_postfix_str(f"{spec.name} on {comparison.title}")
            results.append(_search(comparison, spec))
            progress.update()
    return results


def _search(comparison: Comparison, spec: SearchSpec) -> SearchResult:
    is_classification = is_classifier(spec.pipeline)
    X, y = comparison.data
    classes = y if is_classification else None
    X, X_test, y, y_test = train_test_split(X, y, stratify=classes, random_state=0)
    splitter_class = StratifiedKFold if is_classification else KFold
    folds = splitter_class(n_splits=5, shuffle=True, random_state=0)
    search_class = FastGridSearchCV if spec is comparison.ours else GridSearchCV
    search = search_class(spec.pipeline, {spec.key: spec.values}, cv=folds)
    # The report has a column for warnings of this kind.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        start = time.perf_counter()
        search.fit(X, y)
        seconds = time.perf_counter() - start
    converged = not any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    return SearchResult(comparison, spec, search, search.score(X_test, y_test), seconds, converged)


def report(results: list[SearchResult]) -> str:
    line = "{:<17}{:<27}{:<27}{:<16}{:>7}{:>11}".format
    lines = [line("data", "model", "chosen", "held-out score", "seconds", "converged")]
    for result in results:
        spec = result.spec
        search = result.search
        is_ours = spec is result.comparison.ours
        if is_ours:
            lines.append("")
        lines.append(
            line(
                result.comparison.title if is_ours else "",
                spec.name,
                f"{spec.parameter} = {search.best_params_[spec.key]}",
                f"{result.score:.3f} {'accuracy' if is_classifier(search) else 'R2'}",
                f"{result.seconds:.2f}",
                "all" if result.converged else "not all",
            )
        )
    return "\n".join(lines) + (
        "\n\nOurs is the first of each pair, under FastGridSearchCV; scikit-learn's is under"
        "\nGridSearchCV. Both follow a StandardScaler, try as many values on the same five folds,"
        '\nand are scored on the same held-out quarter of the rows. "not all" means that some fit'
        "\nof the search gave a ConvergenceWarning."
    )
