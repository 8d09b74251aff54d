"""The base of every estimator: checks and rollback around `fit`, predictions and pickling."""

import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, SupportsIndex, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, metadata_routing
from sklearn.utils.validation import check_is_fitted

from .arrays import BUFFER_BYTES, Data, Matrix, is_lazy, row_slices
from .pickling import VERSION_KEY, migrated, versioned
from .shuffles import in_one_row_order, warn_if_shuffled
from .validation.features import check_features
from .validation.parameters import SHARED_RULES, Rule, as_python, our_bases, our_defaults
from .validation.spellings import with_parameter_hints
from .validation.targets import ZeroWeightsError, in_memory

Fit = TypeVar("Fit", bound=Callable[..., Any])

# From scikit-learn 1.10, routing gives its own estimators sample_weight unasked. Ours opt in too.
_AutoRequestMixin: Any = getattr(metadata_routing, "AutoRequestMixin", type("_NoMixin", (), {}))


class Estimator(_AutoRequestMixin, BaseEstimator):
    """An estimator whose fitted attributes, private ones too, all end in an underscore."""

    # A rule for each parameter that SHARED_RULES lacks, or that has another range here.
    _rules: ClassVar[Mapping[str, Rule]] = {}
    _takes_sparse: ClassVar[bool] = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls) and our_bases(cls)[0] is cls:
            cls.__init__ = with_parameter_hints(cls.__init__)  # type: ignore[method-assign]

    @property
    def _takes_dask(self) -> bool:
        return False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return versioned(self._plain_state(dict(super().__getstate__())))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Version a fitted state even if a subclass's `__getstate__` does not call ours."""
        reduced = super().__reduce_ex__(protocol)
        state = reduced[2] if len(reduced) > 2 else None
        if not isinstance(state, dict) or "n_features_in_" not in state or VERSION_KEY in state:
            return reduced
        # A subclass's `__setstate__` may skip ours too, and then nothing rebuilds the objects.
        if type(self).__setstate__.__module__.startswith("sklearn_classic."):
            state = self._plain_state(dict(state))
        return (*reduced[:2], versioned(state), *reduced[3:])

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A subclass's `__getstate__` may have left objects in the state.
        super().__setstate__(migrated(type(self), self._plain_state(dict(state))))
        if "n_features_in_" in state and "_fitted_names_" not in state:
            self._list_fitted_attributes()  # Release 0.1.0 kept no such list.

    def _list_fitted_attributes(self) -> Self:
        """Tell a subclass's next `fit` to clear all the fitted attributes that it has now."""
        if _is_subclass(self):
            self._fitted_names_ = sorted(_fitted_attributes(self))
        return self

    def _plain_state(self, state: dict[str, Any]) -> dict[str, Any]:
        """Reduce `state` to arrays and built-in types. A plain one, of any format, is unchanged."""
        return state

    def _check_params(self) -> None:
        """Check each parameter alone. Subclasses extend this to check them against each other."""
        rules = {**SHARED_RULES, **self._rules}
        for name in our_defaults(type(self)):
            rules[name].check(name, getattr(self, name))

    def _use_python_numbers(self) -> dict[str, Any]:
        """Replace NumPy's numbers in the parameters, and return the parameters as they were."""
        given = {name: vars(self)[name] for name in our_defaults(type(self)) if name in vars(self)}
        self.__dict__.update({name: as_python(value) for name, value in given.items()})
        return given

    def _checked_rows(self, X: Data) -> Matrix:
        """Check rows that are to be predicted against what the fit saw."""
        check_is_fitted(self)
        return check_features(self, X, reset=False)

    def _map_rows(self, function: Callable[[Any, Matrix], Any], X: Data) -> Data:
        """Check X, and apply `function(model, rows)` in bounded memory; lazily for a Dask array."""
        X = self._checked_rows(X)
        if is_lazy(X):
            warn_if_shuffled(X)
            # The copy keeps a later refit from changing predictions that are not yet computed.
            return _map_lazily(functools.partial(_map_blocks, function, copy.copy(self)), X)
        return _map_blocks(function, self, X)

    @in_one_row_order
    def _score_by(
        self, metric: Callable[..., float], X: Data, y: Data, sample_weight: Data, **options: Data
    ) -> float:
        """A metric of `predict(X, **options)`. A metric cannot take chunks of unknown size."""
        y = in_memory(y, "y")
        predicted = in_memory(self.predict(X, **options), "X")
        return float(metric(y, predicted, sample_weight=in_memory(sample_weight, "sample_weight")))


def _map_blocks(function: Callable[[Any, Matrix], Any], model: Estimator, X: Matrix) -> Any:
    if sparse.issparse(X):
        return function(model, X)
    if X.shape[0] == 0:
        return function(model, np.zeros((1, X.shape[1])))[:0]
    slices = row_slices(len(X), X.shape[1], BUFFER_BYTES)
    return np.concatenate([function(model, X[rows]) for rows in slices])


def _map_lazily(function: Callable[[Matrix], Any], X: Matrix) -> Data:
    empty = function(np.zeros((0, X.shape[1])))
    if empty.ndim == 1:
        return X.map_blocks(function, drop_axis=1, meta=empty)
    chunks = (X.chunks[0], *((size,) for size in empty.shape[1:]))
    return X.map_blocks(function, chunks=chunks, new_axis=range(2, empty.ndim), meta=empty)


def fitting(method: Fit) -> Fit:
    """Wrap `fit` or `partial_fit`: check the parameters, and restore the model on any failure.

    `fit` starts with no fitted attributes, unless `warm_start` is set. The old ones are kept by
    reference, so a fit that resumes must replace its arrays, never write into them. A later chunk
    of `partial_fit` that has no weight changes nothing.
    """
    fit = in_one_row_order(method)

    @functools.wraps(method)
    def wrapper(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        try:
            self._check_params()
            if method.__name__ == "fit" and not getattr(self, "warm_start", False):
                for name in _fitted_by_us(self):
                    self.__dict__.pop(name, None)
            foreign = set(vars(self)) - _fitted_by_us(self)
            given = self._use_python_numbers()
            fit(self, *args, **kwargs)
            self.__dict__.update(given)
            if _is_subclass(self):
                self._fitted_names_ = sorted(set(vars(self)) - foreign)
        except BaseException as error:
            self.__dict__ = before
            resumes = method.__name__ == "partial_fit" and "n_features_in_" in before
            if not (resumes and isinstance(error, ZeroWeightsError)):
                raise
        return self

    return cast(Fit, wrapper)


def _is_subclass(model: Estimator) -> bool:
    return our_bases(type(model))[0] is not type(model)


def _fitted_by_us(model: Estimator) -> set[str]:
    """The attributes that the last fit set. A user's subclass may have set others beside them."""
    if _is_subclass(model):
        return set(getattr(model, "_fitted_names_", ()))
    return _fitted_attributes(model)


def _fitted_attributes(model: Estimator) -> set[str]:
    return {name for name in vars(model) if name.endswith("_") and not name.startswith("__")}
