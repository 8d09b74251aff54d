"""The search over k and gamma by cross-validation."""

from .estimator import SoftMarginSVMCV

__all__ = ["SoftMarginSVMCV"]
