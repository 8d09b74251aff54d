"""Held-out predictions from one fit, and the estimators that stand on them.

Each family computes its own, through the protocol in `core.leave_one_out`.
"""

from .predict import leave_one_out_predict

__all__ = ["leave_one_out_predict"]
