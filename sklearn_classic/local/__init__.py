"""Locally weighted regression."""

from .cv import LocallyWeightedRegressorCV
from .regressor import LocallyWeightedRegressor

__all__ = ["LocallyWeightedRegressor", "LocallyWeightedRegressorCV"]
