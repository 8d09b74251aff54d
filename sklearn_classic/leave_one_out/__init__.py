"""Held-out predictions from one fit, and the estimators that stand on them.

Each family computes its own, through the protocol in `core.leave_one_out`.

- `predict` has `leave_one_out_predict`, for a model that is fitted already.
- `base` is what the two estimators share, and `composite` fits a Pipeline or a search for them.
- `calibrated` is the classifier. `class_scores` gives its inputs, and `platt` fits the map.
- `conformal` is the regressor, and `jackknife` finds the width of its interval.
"""

from .calibrated import CalibratedClassifierLOO
from .conformal import ConformalRegressorLOO
from .predict import leave_one_out_predict

__all__ = ["CalibratedClassifierLOO", "ConformalRegressorLOO", "leave_one_out_predict"]
