"""What the installed `GridSearchCV` does, where releases of scikit-learn differ."""

import sklearn

_RELEASE = tuple(int(number) for number in sklearn.__version__.split(".")[:2])

# Whether it passes `sample_weight` to its scorers without metadata routing.
WEIGHS_SCORES = _RELEASE >= (1, 7)
HAS_CALLBACKS = _RELEASE >= (1, 9)
# The arguments of `fit` that it never cuts into folds, even if they are as long as X.
UNCUT_METADATA = frozenset(["X_val", "y_val", "sample_weight_val"] if _RELEASE >= (1, 10) else [])
