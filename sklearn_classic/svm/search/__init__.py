"""Searches over SVMs: many candidates fitted together, and the classifier that chooses its own.

- `estimator` is that classifier, and `grid` has the values that it tries by default.
- `candidates` fits the candidates of any search, along paths of growing C.
- `kernel_matrices` shares the RBF kernel among a fold's candidates, and scores its held-out rows.
- `seeding` starts each fit from an earlier one.
"""

from . import candidates  # noqa: F401  Registers its function with the search driver.
from .estimator import SoftMarginSVMCV

__all__ = ["SoftMarginSVMCV"]
