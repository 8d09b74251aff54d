"""Searches over SVMs: many candidates fitted together, and the SVMs that choose their own.

- `estimator` and `regressor` are those SVMs, on one `base`. `grid` has the values that they try.
- `candidates` fits the candidates of any search, along paths of growing C.
- `kernel_matrices` shares the RBF kernel among a fold's candidates, and scores its held-out rows.
- `seeding` starts each fit from an earlier one.
"""

from . import candidates  # noqa: F401  Registers its function with the search driver.
from .estimator import SoftMarginSVMCV
from .regressor import SVMRegressorCV

__all__ = ["SVMRegressorCV", "SoftMarginSVMCV"]
