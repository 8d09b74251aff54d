"""How a family offers a search one function that fits many candidates together.

The function is a generator, `fit_candidates(candidates, folds)`, registered by `fits_together`.

- The candidates are unfitted, have valid parameters, and differ only in the shared ones. They are
  templates: `Fold.new_model` makes the copy that is to be fitted.
- It yields a `Fitted` for each pair of a fold and a candidate, in any order. The model is the one
  that `fit` gives on that fold, to the solver's tolerance, with every attribute and every warning.
- Each model is scored and dropped before the generator resumes, so one that is finished just before
  its `yield` holds no memory for long, and its warnings are its own.
- A pair that it does not yield is fitted the usual way. So it may return at once for settings that
  have nothing to share, and it need catch no error: the candidates that are left then each raise,
  or succeed, on their own. If none of them raises the same error, the search warns of it.
"""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

from .arrays import Data, Floats, Matrix
from .estimator import Estimator

Model = TypeVar("Model", bound=Estimator)


@dataclass(frozen=True)
class Fold:
    """Training rows and held-out rows, in memory, and both as `check_features` returns them.

    `y` and `sample_weight` belong to the training rows. They are unchecked, as `fit` gets them.
    Under leave-one-out, `X_test` has no rows.
    """

    X: Matrix
    y: Data
    sample_weight: Data
    X_test: Matrix
    feature_names: NDArray[Any] | None = None

    def new_model(self, candidate: Model) -> Model:
        """A copy of `candidate` in the state that `check_features` leaves at the start of a fit."""
        model = object.__new__(type(candidate))
        model.__dict__.update(copy.deepcopy(vars(candidate)), n_features_in_=self.X.shape[1])
        if self.feature_names is not None:
            model.feature_names_in_ = self.feature_names
        return model


@dataclass(frozen=True)
class Fitted:
    """A finished model, with the indices of its fold and its candidate in the lists given.

    `held_out` is for a family that can share the work of predicting `X_test`. It gives what a
    classifier's `decision_function` would, or a regressor's `predict`. If the scores need it, it is
    called once, before the generator resumes. `left_out` is likewise, for a family that can share
    the work of the model's `_leave_one_out_scores`.
    """

    fold: int
    candidate: int
    model: Estimator
    held_out: Callable[[], Floats] | None = None
    left_out: Callable[[], Floats] | None = None


FitCandidates = Callable[[Sequence[Any], Sequence[Fold]], Iterator[Fitted]]


@dataclass(frozen=True)
class SharedFit:
    """A family's function, and the parameters in which its candidates may differ."""

    fit_candidates: FitCandidates
    parameters: frozenset[str]


# By exact class: a subclass may fit or predict in its own way, so it is fitted the usual way.
SHARED_FITS: dict[type, SharedFit] = {}


def fits_together(
    classes: Collection[type[Estimator]], parameters: Collection[str]
) -> Callable[[FitCandidates], FitCandidates]:
    """Register a function for candidates of one of `classes` that differ only in `parameters`."""

    def register(function: FitCandidates) -> FitCandidates:
        SHARED_FITS.update(dict.fromkeys(classes, SharedFit(function, frozenset(parameters))))
        return function

    return register
