"""Finding scikit-learn's callbacks, which expect each candidate to have a fit of its own."""

import copy
from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator

from .release import HAS_CALLBACKS

if HAS_CALLBACKS:
    from sklearn.callback import CallbackSupportMixin


def holds_callbacks(value: Any) -> bool:
    """Whether this value, or any estimator within its parameters or items, has a callback."""
    if not HAS_CALLBACKS:
        return False
    if isinstance(value, CallbackSupportMixin) and _has_own_callbacks(value):
        return True
    if isinstance(value, BaseEstimator):
        return holds_callbacks(value.get_params(deep=False))
    if isinstance(value, Mapping):
        return any(map(holds_callbacks, value.values()))
    return isinstance(value, list | tuple) and any(map(holds_callbacks, value))


def _has_own_callbacks(estimator: Any) -> bool:
    """There is no public way to read callbacks, so this sees whether a copy has any to remove."""
    probe = copy.copy(estimator)
    n_attributes = len(vars(probe))
    probe.set_callbacks()
    return len(vars(probe)) < n_attributes
