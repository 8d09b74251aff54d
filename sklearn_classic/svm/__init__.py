"""Support vector machines for classification, regression and outlier detection."""

from .hard_margin import HardMarginSVM
from .outlier_detector import SVMOutlierDetector
from .regressor import SVMRegressor
from .search import SoftMarginSVMCV, SVMRegressorCV
from .soft_margin import SoftMarginSVM

__all__ = [
    "HardMarginSVM",
    "SVMOutlierDetector",
    "SVMRegressor",
    "SVMRegressorCV",
    "SoftMarginSVM",
    "SoftMarginSVMCV",
]
