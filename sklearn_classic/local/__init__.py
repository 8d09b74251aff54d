"""Locally weighted regression and classification."""

import sys

from . import candidates  # noqa: F401  (registers its function with the search)
from .classifier import LocallyWeightedClassifier
from .cv import LocallyWeightedRegressorCV
from .regressor import LocallyWeightedRegressor
from .smoother import sample, weights

__all__ = ["LocallyWeightedClassifier", "LocallyWeightedRegressor", "LocallyWeightedRegressorCV"]

# A subclass with its own `__getstate__` pickled our private classes, under their modules of 0.2.0.
sys.modules[f"{__name__}.smoother.rows"] = sample
sys.modules[f"{__name__}.smoother.units"] = sample
sys.modules[f"{__name__}.smoother.model"] = weights
