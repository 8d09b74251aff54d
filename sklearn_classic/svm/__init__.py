"""Support vector machines."""

from .regressor import SVMRegressor
from .soft_margin import SoftMarginSVM

__all__ = ["SVMRegressor", "SoftMarginSVM"]
