"""Classical learning algorithms for scikit-learn that return the true optimum on raw data."""

from .linear import *  # noqa: F403
from .local import *  # noqa: F403
from .neural import *  # noqa: F403
from .svm import *  # noqa: F403
