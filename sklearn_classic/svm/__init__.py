"""Support vector machines."""

from .hard_margin import HardMarginSVM
from .regressor import SVMRegressor
from .soft_margin import SoftMarginSVM

__all__ = ["HardMarginSVM", "SVMRegressor", "SoftMarginSVM"]
