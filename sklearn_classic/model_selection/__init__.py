"""The one search driver, and the searches that are built on it.

A search (`search.py`) or a CV estimator (`cross_validated.py`) makes its `splits`, and calls
`driver.run_search`. That puts the candidates in `groups`, and divides those into tasks.
`evaluation.py` takes each group of a task through its `earlier_steps` and its family's
`shared_fit`, and fits what is left one at a time. `scorer.py` turns each model into an `Outcome`
(`records.py`), from which `results.py` builds `cv_results_`.
"""

from .search import FastGridSearchCV, FastRandomizedSearchCV

__all__ = ["FastGridSearchCV", "FastRandomizedSearchCV"]
