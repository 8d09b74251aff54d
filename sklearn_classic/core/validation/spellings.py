"""Hints for parameters and values that scikit-learn's estimators accept and ours do not."""

import functools
import inspect
import math
from collections.abc import Callable, Hashable
from typing import Any

_NEWTON = "Our solver='newton' does that job, on dense or sparse rows and under any regularisation."

_HINTS: dict[tuple[str, Any], str] = {
    ("activation", "logistic"): "scikit-learn's 'logistic' is our 'sigmoid'.",
    ("activation", "identity"): "Such a network is linear: pass hidden_layer_sizes=().",
    ("batch_size", "auto"): "scikit-learn's 'auto' is batch_size=200, and None is the full batch.",
    ("C", math.inf): "For no regularisation, use HardMarginSVM, or LogisticClassifier with k=0.",
    ("kernel", "sigmoid"): (
        "The sigmoid kernel is not positive semidefinite, so its dual is not convex and no optimum "
        "can be certified. Use 'rbf'."
    ),
    ("l1_ratio", None): "For L2 regularisation alone, pass l1_ratio=0.",
    ("loss", "log_loss"): (
        "A network's log loss is 'cross_entropy', and a linear model with it is LogisticClassifier."
    ),
    ("max_iter", -1): (
        "scikit-learn's -1, for no limit, is max_iter=None in our SVMs. Elsewhere pass a large one."
    ),
    ("multi_class", "crammer_singer"): "We fit binary machines only: use 'ovr'.",
    ("n_iter_no_change", math.inf): "To run all max_iter epochs, pass tol=None.",
    ("optimizer", "lbfgs"): "Our networks are trained by minibatch backpropagation: use 'adam'.",
    ("schedule", "adaptive"): "For a falling rate, use 'cosine'.",
    ("schedule", "invscaling"): "For a falling rate, use 'cosine'.",
    **{
        ("solver", solver): _NEWTON
        for solver in ("auto", "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
    },
}

_STRENGTH = "Our strength of regularisation is k, in mean loss + k·‖w‖²."
_STRENGTHS = "Our CV estimators take ks, the values of k in mean loss + k·‖w‖²."
_LEARNING_RATE = "Our learning rate is eta."
_PARAMETER_HINTS = {
    "alpha": _STRENGTH,
    "alphas": _STRENGTHS,
    "Cs": _STRENGTHS,
    "eta0": _LEARNING_RATE,
    "learning_rate_init": _LEARNING_RATE,
    "n_neighbors": "For the m nearest of n rows, our local models take span=m / n.",
    "probability": "For an SVM's probabilities, wrap it in CalibratedClassifierLOO.",
}
_CONVERSIONS = "The manual converts scikit-learn's settings in docs/choosing.md."


def with_parameter_hints(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap an estimator's `__init__`, so that an unknown keyword gets our name for it."""
    known = inspect.signature(init).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        return init

    @functools.wraps(init)
    def checked_init(self: Any, *args: Any, **kwargs: Any) -> None:
        for name in kwargs:
            if name not in known:
                refusal = f"{type(self).__name__} has no parameter {name!r}."
                sentences = [refusal, _PARAMETER_HINTS.get(name), _CONVERSIONS]
                raise TypeError(" ".join(filter(None, sentences)))
        init(self, *args, **kwargs)

    return checked_init


def hint(name: str, value: Any) -> str:
    """What to add to the refusal of this value. It is empty unless scikit-learn takes the value."""
    is_scalar = isinstance(value, Hashable) and not isinstance(value, tuple)
    return _HINTS.get((name, value), "") if is_scalar else ""
