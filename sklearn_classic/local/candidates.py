"""Fitting candidates together, for a search over `tau`, `span` or `k`.

The candidates share a fold's sorted rows. Where their distances are proportional, their predictions
of the held-out rows share the neighbour search; and where they differ only in `k`, the weights and
moments too.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..core.arrays import Floats
from ..core.candidates import Fitted, Fold, fits_together
from .classifier import LocallyWeightedClassifier
from .regressor import LocallyWeightedRegressor
from .smoother.fits import Fits
from .smoother.sample import Units
from .smoother.tolerances import MAX_SCALE_RATIO
from .smoother.weights import LocalModel

Model = LocallyWeightedRegressor | LocallyWeightedClassifier

# Bandwidths whose logarithms differ by one constant, to this many decimals, are proportional.
_DECIMALS = 12


@dataclass(frozen=True)
class _Member:
    """The candidate with this `index`, and the units of its neighbourhood."""

    index: int
    model: Model
    units: Units


@fits_together([LocallyWeightedRegressor, LocallyWeightedClassifier], ["tau", "span", "k"])
def fit_candidates(candidates: Sequence[Model], folds: Sequence[Fold]) -> Iterator[Fitted]:
    for fold_index, fold in enumerate(folds):
        models = [fold.new_model(candidate) for candidate in candidates]
        models[0]._keep_rows(fold.X, fold.y, fold.sample_weight)
        shared = {name: value for name, value in vars(models[0]).items() if name.endswith("_")}
        families: dict[Hashable, list[_Member]] = defaultdict(list)
        for index, model in enumerate(models):
            model.__dict__.update(shared)
            model._choose_neighbourhood()
            member = _Member(index, model, model._units_for(model.tau_, model.span_))
            families[_family_key(member)].append(member)
        models.clear()  # So that a model is freed once it is scored.
        for family in families.values():
            yield from _fit_family(fold_index, fold, family)


def _family_key(member: _Member) -> Hashable:
    """A key that is equal for models which can predict together. Any other has its own index."""
    model = member.model
    units = member.units
    if not model._predicts_directly or units.is_constant:
        return member.index
    # Bandwidths that share a sample must lie within MAX_SCALE_RATIO of each other.
    ratios = units.length / units.scale
    limit = np.sqrt(MAX_SCALE_RATIO)
    if not (ratios.min() > 1 / limit and ratios.max() < limit):
        return member.index
    proportions = tuple(np.round(np.log(ratios / ratios[0]), _DECIMALS))
    return model.span_ is None, model.k_ > 0, proportions


def _fit_family(fold_index: int, fold: Fold, family: list[_Member]) -> Iterator[Fitted]:
    """Finish each model. The first held-out prediction makes all, in the first model's units."""
    first = family[0]
    local_models = [_local_model(member, first.units) for member in family]
    is_shared = len(family) > 1

    @cache
    def fits() -> Fits:
        return first.model._fits_of(local_models, first.units, fold.X_test)

    def held_out(model: Model, position: int) -> Floats:
        return model._response(fits()[position])

    for position in range(len(family)):
        member = family.pop(0)  # So that a model is freed once it is scored.
        member.model._finish_fit()
        predict = partial(held_out, member.model, position) if is_shared else None
        yield Fitted(fold_index, member.index, member.model, predict)


def _local_model(member: _Member, units: Units) -> LocalModel:
    """The member's local model, for a sample in other, proportional, units."""
    bandwidth = float(member.units.length[0] / units.length[0])
    return replace(member.model._model(member.model.span_), bandwidth=bandwidth)
