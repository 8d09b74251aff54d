"""A split's rows on their way through a Pipeline's earlier steps, each of which is fitted once."""

import copy
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import tee
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing

from ..core.arrays import Data
from .groups import is_passthrough
from .splits import Part, Split

NamedSteps = list[tuple[str | None, Any]]
# For each step's name, and each of its methods, the keyword arguments to pass.
StepParams = Mapping[str | None, Mapping[str, Mapping[str, Any]]]


@dataclass
class Stage:
    """A split's rows after the fitted `steps`, of which the last took `seconds` to fit.

    `pairwise` says that X is a kernel matrix. `previous` is the stage before the last step.
    """

    split: Split
    pairwise: bool
    steps: NamedSteps = field(default_factory=list)
    previous: "Stage | None" = None
    seconds: float = 0.0
    _outputs: dict[str, Data] = field(default_factory=dict)
    _targets: dict[Part, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def first(cls, split: Split, first_step: Any) -> "Stage":
        """The rows before any step."""
        has_tags = hasattr(first_step, "__sklearn_tags__")
        pairwise = has_tags and get_tags(first_step).input_tags.pairwise
        shape: Any = getattr(split.X, "shape", ())
        if pairwise and (len(shape) != 2 or shape[0] != shape[1]):
            raise ValueError("X should be a square kernel matrix, as an array or a sparse matrix.")
        return cls(split, pairwise)

    def after(self, name: str | None, step: Any, params: StepParams) -> "Stage":
        """Fit one more step to the training rows, and return the stage that follows it."""

        def metadata(method: str) -> dict[str, Any]:
            return self.split.metadata("train", params[name].get(method, {}))

        started = time.perf_counter()
        X = self.rows("fit")
        y = self.split.targets("train")
        if hasattr(step, "fit_transform"):
            X = step.fit_transform(X, y, **metadata("fit_transform"))
        elif not is_passthrough(step):
            X = step.fit(X, y, **metadata("fit")).transform(X, **metadata("transform"))
        return Stage(
            self.split,
            self.pairwise,
            steps=[*self.steps, (name, step)],
            previous=self,
            seconds=time.perf_counter() - started,
            _outputs={"fit": X},
        )

    def rows(self, part: Part | Literal["fit"], *, writable: bool = True) -> Data:
        """The input of the next step: a copy, unless the reader is known not to write into it.

        "fit" gives the training rows from `fit_transform`, and "train" gives them from `transform`.
        The two differ for a TargetEncoder.
        """
        if self.previous is None:
            return self.split.features("train" if part == "fit" else part, self.pairwise)
        if part not in self._outputs:
            X = self.previous.rows(part)
            _, step = self.steps[-1]
            self._outputs[part] = X if is_passthrough(step) else step.transform(X)
        X = self._outputs[part]
        if isinstance(X, Iterator):  # Reading uses it up, so each reader gets its own.
            self._outputs[part], X = tee(X)
        if not writable or not hasattr(X, "copy"):  # polars and pyarrow are never written into.
            return X
        return X.copy(order="K") if isinstance(X, np.ndarray) else X.copy()

    def targets(self, part: Part) -> NDArray[Any]:
        """y as one array for all candidates, so it must not be written into."""
        if part not in self._targets:
            self._targets[part] = np.asarray(self.split.targets(part))
        return self._targets[part]


def assembled(pipeline: Any, steps: NamedSteps) -> Any:
    """A copy of `pipeline` with these steps. A step named None is a whole estimator already."""
    last_name, last_step = steps[-1]
    if last_name is None:
        return last_step
    pipeline = copy.copy(pipeline)
    pipeline.steps = steps
    return pipeline


def params_by_step(pipeline: Any, steps: NamedSteps, params: Mapping[str, Any]) -> StepParams:
    """Route the parameters of `fit` to the steps, as the Pipeline would."""
    routed: dict[str | None, Any] = defaultdict(lambda: defaultdict(dict))
    last_name, _ = steps[-1]
    if last_name is None:
        routed[None]["fit"] = params
    elif params and get_config()["enable_metadata_routing"]:
        routed.update(process_routing(assembled(pipeline, steps), "fit", **params))
    else:
        for key, value in params.items():
            name, _, parameter = key.partition("__")
            routed[name]["fit"][parameter] = value
            routed[name]["fit_transform"][parameter] = value
    return routed
