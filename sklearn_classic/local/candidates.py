"""Fitting candidates together, for a search over `tau`, `span` or `k`.

The candidates share a fold's sorted rows. Where their distances are proportional, their predictions
of the held-out rows share the neighbour search; and where they differ only in `k`, the weights and
moments too.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ..core.arrays import Floats
from ..core.candidates import Fitted, Fold, fits_together
from .classifier import LocallyWeightedClassifier
from .regressor import LocallyWeightedRegressor
from .smoother import RANGE
from .smoother.block import Fits
from .smoother.sample import Units

Model = LocallyWeightedRegressor | LocallyWeightedClassifier
Member = tuple[int, Model, Units]


@fits_together([LocallyWeightedRegressor, LocallyWeightedClassifier], ["tau", "span", "k"])
def fit_candidates(candidates: Sequence[Model], folds: Sequence[Fold]) -> Iterator[Fitted]:
    for fold_index, fold in enumerate(folds):
        models = [fold.new_model(candidate) for candidate in candidates]
        models[0]._keep_rows(fold.X, fold.y, fold.sample_weight)
        shared = {name: value for name, value in vars(models[0]).items() if name.endswith("_")}
        families = defaultdict(list)
        for index, model in enumerate(models):
            model.__dict__.update(shared)
            model._choose_neighbourhood()
            units = model._units_for(model.tau_, model.span_)
            families[_family(model, units) or index].append((index, model, units))
        models.clear()
        for family in families.values():
            yield from _fit_family(fold_index, fold, family)


def _family(model: Model, units: Units) -> Hashable:
    """A key that is equal for models which can predict together; None for one that cannot."""
    ratios = units.length / units.scale if np.isfinite(units.scale).all() else np.zeros(1)
    # Bandwidths that share a sample must lie within RANGE of each other.
    is_in_range = ratios.min() > 1 / np.sqrt(RANGE) and ratios.max() < np.sqrt(RANGE)
    if not (model._predicts_directly and is_in_range):
        return None
    shape = tuple(np.round(np.log(ratios / ratios[0]), 12))
    return model.span_ is None, model.k_ > 0, shape


def _fit_family(fold_index: int, fold: Fold, family: list[Member]) -> Iterator[Fitted]:
    """Finish each model. The first held-out prediction makes all, in the first model's units."""
    _, first, units = family[0]
    local_models = [
        replace(model._model(model.span_), bandwidth=float(own.length[0] / units.length[0]))
        for _, model, own in family
    ]

    @cache
    def fits() -> Fits:
        return first._fits_of(local_models, units, fold.X_test)

    def held_out(model: Model, position: int) -> Floats:
        return model._response(fits()[position])

    for position in range(len(family)):
        index, model, _ = family.pop(0)  # So that a model is freed once it is scored.
        model._finish_fit()
        is_shared = len(local_models) > 1
        yield Fitted(
            fold_index, index, model, partial(held_out, model, position) if is_shared else None
        )
