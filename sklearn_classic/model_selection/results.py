"""The table `cv_results_`, with the keys that scikit-learn's `GridSearchCV` gives it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from ..core.arrays import Floats
from ..core.reporting import warn
from .groups import Candidates
from .records import Outcome, Search


def cv_results(
    candidates: Candidates, means: Floats, deviations: Floats, count: float | None = None
) -> dict[str, Any]:
    """The table for each candidate's mean score.

    Under leave-one-out, `count` is how many rows or groups were left out in turn. The table then
    has the standard error of each mean, since the spread over single rows says little about it.
    """
    return {
        "params": list(candidates),
        **{f"param_{name}": _column(candidates, name) for name in candidates[0]},
        "mean_test_score": means,
        "std_test_score": deviations,
        **({} if count is None else {"sem_test_score": deviations / np.sqrt(count)}),
        "rank_test_score": _ranks(means),
    }


def cv_results_of_splits(candidates: Candidates, scores: Floats) -> dict[str, Any]:
    """The table for scores of shape (n_candidates, n_splits), with a column for each split."""
    columns = _split_columns("test_score", scores)
    return cv_results(candidates, columns["mean_test_score"], columns["std_test_score"]) | columns


def search_results(
    search: Search,
    candidates: Candidates,
    outcomes: Sequence[Sequence[Outcome]],
    extra_columns: Mapping[str, Sequence[Any]],
) -> dict[str, Any]:
    """The table of a search, with its times and all its metrics, in `GridSearchCV`'s order."""
    table: dict[str, Any] = {key: np.asarray(values) for key, values in extra_columns.items()}
    for key in ("fit_time", "score_time"):
        seconds = [[getattr(outcome, key) for outcome in row] for row in outcomes]
        table |= _mean_and_spread(key, np.array(seconds))
    table |= {**_masked_parameter_columns(candidates), "params": list(candidates)}
    names: Sequence[str | None] = metric_names(search, outcomes)
    for name, part in product(names or [None], search.parts):
        key = f"{part}_{name or 'score'}"
        scores = [[o.scores.get((part, name), search.error_score) for o in row] for row in outcomes]
        table |= _split_columns(key, np.array(scores, dtype=np.float64))
        means = table[f"mean_{key}"]
        if part == "test":
            table[f"rank_{key}"] = _ranks(means)
        if not np.isfinite(means).all():
            warn(f"One or more of the {part} scores are non-finite: {means}")
    return table


def metric_names(search: Search, outcomes: Sequence[Sequence[Outcome]]) -> list[str]:
    """Empty for a lone metric. A callable's names are known only from what it has returned."""
    returned = (name for row in outcomes for outcome in row for _, name in outcome.scores)
    names = returned if None in search.metrics else search.metrics
    return [name for name in dict.fromkeys(names) if name is not None]


def report_failures(outcomes: Sequence[Sequence[Outcome]], error_score: float | str) -> None:
    """Warn of the fits that failed, or raise if all did."""
    n_fits = sum(map(len, outcomes))
    errors = Counter(outcome.error for row in outcomes for outcome in row if outcome.error)
    details = "Set error_score='raise' to stop at the first.\n" + "\n".join(
        f"\n{count} of them with this error:\n{error}" for error, count in errors.items()
    )
    if errors.total() == n_fits:
        raise ValueError(f"All the {n_fits} fits failed. {details}")
    if errors:
        warn(
            f"{errors.total()} fits failed out of a total of {n_fits}, and their scores "
            f"are set to {error_score}. {details}",
            FitFailedWarning,
        )


def _split_columns(key: str, scores: Floats) -> dict[str, Floats]:
    """Each split's column of `scores`, and then their mean and spread."""
    splits = {f"split{split}_{key}": column.copy() for split, column in enumerate(scores.T)}
    return splits | _mean_and_spread(key, scores)


def _mean_and_spread(key: str, values: Floats) -> dict[str, Floats]:
    """The columns that sum up each candidate's row of `values`."""
    with np.errstate(invalid="ignore"):  # An infinite score has no spread.
        return {f"mean_{key}": values.mean(axis=1), f"std_{key}": values.std(axis=1)}


def _ranks(means: Floats) -> NDArray[np.int32]:
    """1 for the highest. Ties share the best rank, and NaN ranks last."""
    return rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)


def _masked_parameter_columns(candidates: Candidates) -> dict[str, Any]:
    """Each parameter's values, masked for the candidates whose grid lacks it."""
    columns = {}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        indices = [index for index, candidate in enumerate(candidates) if name in candidate]
        values = np.fromiter((candidates[index][name] for index in indices), dtype=object)
        if all(isinstance(value, Real | np.bool_) for value in values):
            values = np.array(values.tolist())
        column = np.ma.masked_all(len(candidates), values.dtype)
        column[indices] = values
        columns[f"param_{name}"] = column
    return columns


def _column(candidates: Candidates, name: str) -> NDArray[Any]:
    """One parameter's values: floats if they are all numbers, and otherwise objects."""
    values = np.fromiter((candidate[name] for candidate in candidates), dtype=object)
    return values.astype(float) if all(isinstance(value, Real) for value in values) else values
