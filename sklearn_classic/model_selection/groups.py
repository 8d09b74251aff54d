"""Which candidates share what: a Pipeline's earlier steps, and the fit of the last one."""

import copy
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import gen_batches
from sklearn.utils.metadata_routing import process_routing

from ..core.candidates import SHARED_FITS, SharedFit
from .callbacks import holds_callbacks
from .release import UNCUT_METADATA

# For each candidate, the parameters to set on the estimator.
Candidates = Sequence[Mapping[str, Any]]

# A number for the setting of each step, from the first step on.
Path = tuple[int, ...]

# The most fits, candidates times splits, that a family is given at once. It bounds the family's
# memory for any grid, and lets a 10 × 10 grid on five folds go in one call.
MOST_TOGETHER = 512


@dataclass(frozen=True)
class Step:
    """An estimator with a candidate's parameters for it. Outside a Pipeline `name` is None."""

    name: str | None
    estimator: Any
    params: Mapping[str, Any]

    def build(self) -> Any:
        """A new, unfitted estimator. A parameter may be an estimator too, so each is cloned."""
        estimator = clone(self.estimator, safe=False)
        if not self.params:
            return estimator
        return estimator.set_params(**clone(dict(self.params), safe=False))


@dataclass(frozen=True)
class Group:
    """Candidates with the same earlier steps, whose last steps can be fitted together.

    Groups whose paths begin alike share those steps.
    """

    path: Path
    earlier: tuple[Step, ...]
    last: Mapping[int, Step]  # By the index of the candidate.

    @property
    def prefixes(self) -> list[Path]:
        """The path up to and including each earlier step."""
        return [self.path[:depth] for depth in range(1, len(self.path))]

    @property
    def any_last(self) -> Step:
        """One of the last steps. They all have the same name and the same class."""
        return next(iter(self.last.values()))

    @property
    def shared_fit(self) -> SharedFit | None:
        """The function that fits the last steps together, if their family has one."""
        return SHARED_FITS.get(type(self.any_last.estimator))

    def build_last(self) -> dict[int, Any]:
        """The last steps for the shared fit, as `Step.build` gives them.

        Cloning takes longer than a small fit, so those that set the same names are copies of one.
        """
        assert self.shared_fit is not None
        built = {}
        models = {}
        for candidate, step in self.last.items():
            names = frozenset(step.params)
            if names not in built:
                built[names] = step.build()
            model = copy.copy(built[names])
            for name in names & self.shared_fit.parameters:
                setattr(model, name, step.params[name])
            models[candidate] = model
        return models


def is_passthrough(step: Any) -> bool:
    """Whether a Pipeline skips this step."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def group_candidates(
    estimator: Any, candidates: Candidates, fit_params: Mapping[str, Any]
) -> list[Group]:
    """The groups, in an order in which those that share earlier steps are adjacent."""
    numbers: dict[Hashable, int] = {}
    members: dict[Path, list[tuple[int, list[Step]]]] = defaultdict(list)
    by_step = _has_independent_steps(estimator, fit_params)
    for index, params in enumerate(candidates):
        steps = _pipeline_steps(estimator, params, fit_params) if by_step else None
        steps = steps or [Step(None, estimator, params)]
        shared = SHARED_FITS.get(type(steps[-1].estimator))
        keys = [_key(step, frozenset()) for step in steps[:-1]]
        # With no shared fit, each candidate is a group of its own.
        keys.append(_key(steps[-1], shared.parameters) if shared else index)
        path = tuple(numbers.setdefault(key, len(numbers)) for key in keys)
        members[path].append((index, steps))

    groups = []
    for path, alike in sorted(members.items()):
        _, first_steps = alike[0]
        earlier = tuple(first_steps[:-1])
        for batch in gen_batches(len(alike), MOST_TOGETHER):
            last = {index: steps[-1] for index, steps in alike[batch]}
            groups.append(Group(path, earlier, last))
    return groups


def _pipeline_steps(
    pipeline: Any, params: Mapping[str, Any], fit_params: Mapping[str, Any]
) -> list[Step] | None:
    """A candidate's steps, or None if only the estimator's own `fit` knows what to do with them."""
    if holds_callbacks(params):
        return None
    own: dict[str, dict[str, Any]] = {name: {} for name, _ in pipeline.steps}
    if len(own) < len(pipeline.steps):  # Two steps have one name.
        return None
    addressed = list(params)
    if not get_config()["enable_metadata_routing"]:
        addressed += fit_params
    if any(key.split("__")[0] not in own for key in addressed):
        return None
    for key, value in params.items():
        name, nested, parameter = key.partition("__")
        if nested:
            own[name][parameter] = value
    steps = [Step(name, params.get(name, step), own[name]) for name, step in pipeline.steps]
    transforms = all(
        is_passthrough(step.estimator) or hasattr(step.estimator, "transform")
        for step in steps[:-1]
    )
    return steps if steps and transforms and hasattr(steps[-1].estimator, "fit") else None


def _has_independent_steps(estimator: Any, fit_params: Mapping[str, Any]) -> bool:
    """Whether this is a Pipeline whose steps get no validation set and no transformed metadata."""
    if type(estimator) is not Pipeline:
        return False
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", **fit_params) if fit_params else {}
        # The names under which the steps receive the metadata, which differ from any aliases.
        names = {name for step in routed.values() for params in step.values() for name in params}
    elif estimator.transform_input in (None, Pipeline([]).transform_input):
        names = {key.partition("__")[2] for key in fit_params}
    else:
        return False  # The Pipeline's own `fit` raises the error that asks for routing.
    # A validation set is known by its name, which may change on the way to a step.
    has_validation_set = not UNCUT_METADATA.isdisjoint([*fit_params, *names])
    return not has_validation_set and names.isdisjoint(estimator.transform_input or ())


def _key(step: Step, ignored: frozenset[str]) -> Hashable:
    params = {(name, _identity(v)) for name, v in step.params.items() if name not in ignored}
    return step.name, _identity(step.estimator), frozenset(params)


def _identity(value: Any) -> Any:
    """Equal for equal values of one type. A list or an array equals only itself."""
    try:
        hash(value)
    except TypeError:
        return id(value)
    return type(value), value
