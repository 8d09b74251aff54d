"""The one dual problem of every SVM, and the reduction of each SVM to it.

    minimise ½βᵀ(K + D)β + qᵀβ   subject to   lower ≤ β ≤ upper,  Σβ = total

β are the Lagrange multipliers of the primal's constraints, with their signs, and D is diagonal.
The model is f(x) = Σ βᵢ·K(xᵢ, x) + b. With the residual rᵢ = f(xᵢ) + qᵢ, its primal objective is

    ½‖w‖² + b·total + Σ lossᵢ,   where lossᵢ is the largest −t·rᵢ − ½Dᵢt² for t in the box of βᵢ

and the dual objective, which is never above it, is −(½βᵀ(K + D)β + qᵀβ).

A new SVM that one of the `Machine`s describes needs only a function here that states its
`Problems`: a quantile regression, for one, is a `REGRESSOR` with the box [C·(τ − 1), C·τ]. The
solver derives the loss and the certificate from the box, D and q. A new `Machine` also needs a
choice wherever the solver tests for one: in `solve`, `jobs`, `loop/goal`, `kernel/smo` and
`final_model`. A dual with two equalities, such as the ν-SVM's, is outside the form.

LIBSVM also reduces all its machines to one QP: C.-C. Chang and C.-J. Lin, "LIBSVM: a Library for
Support Vector Machines", https://www.csie.ntu.edu.tw/~cjlin/libsvm/.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.arrays import Floats, Indices

# The one-class objective is −½‖w‖², and is 0 where the rows surround the origin. Below this share
# of its largest size, rounding leaves it too few digits for a relative gap.
_LEAST_ONE_CLASS = 1e-8

# The fields of `Problems`, and of a `Stack`, that have a value for each variable.
_BY_VARIABLE = ("rows", "linear", "lower", "upper", "diagonal")


class Machine(Enum):
    """What the solver may assume of a problem."""

    # Σβ = 0, and each q is ±1.
    CLASSIFIER = auto()
    # Σβ = 0, and q holds the targets, which may be far from 0 and in any units.
    REGRESSOR = auto()
    # Σβ is above 0, so β = 0 is not feasible. q and D are 0, and the optimum is not above 0.
    ONE_CLASS = auto()


@dataclass(frozen=True, eq=False)
class Problems:
    """Dual problems of one `machine` and of the given `sizes`, with their variables end to end.

    Variable i belongs to row `rows[i]` of X, and has the linear term `linear[i]`, or qᵢ. A row may
    have no variable, one or two. Every box holds 0. `diagonal` is D, above 0 throughout, or None
    for 0; only with a diagonal may a bound be infinite. A gap is relative to the primal objective,
    or to `least_objective` if that is larger. `score_unit` is the size of a typical f: 1 for a
    margin, and the spread of y in a regression.
    """

    machine: Machine
    sizes: Indices
    rows: Indices
    linear: Floats
    lower: Floats
    upper: Floats
    diagonal: Floats | None = None
    total: float = 0.0
    least_objective: float = 0.0
    score_unit: float = 1.0

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        """The first variable of each problem."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def owners(self) -> Indices:
        """The problem of each variable."""
        return np.arange(len(self)).repeat(self.sizes)

    @property
    def costs(self) -> Floats:
        """Each variable's C·weight, but for a factor: the width of its box, or else 1 / D."""
        return self.upper - self.lower if self.diagonal is None else 1 / self.diagonal

    def each(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce one value for each variable to one for each problem."""
        return reduction.reduceat(values, self.starts)

    def part(self, which: slice) -> Self:
        """Some consecutive problems."""
        sizes = self.sizes[which]
        first = self.starts[which][0]
        variables = slice(first, first + sizes.sum())
        return replace(self, sizes=sizes, **variables_at(self, variables))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The problems of all `parts`, which have one machine, one loss and one total."""
        arrays: dict[str, Any] = {}
        for name in ("sizes", *_BY_VARIABLE):
            if getattr(parts[0], name) is not None:
                arrays[name] = np.concatenate([getattr(part, name) for part in parts])
        return replace(parts[0], **arrays)


def variables_at(problems: Any, index: Any) -> dict[str, Any]:
    """Each field of `Problems` or a `Stack` that has a value for each variable, at `index`."""
    arrays = {name: getattr(problems, name) for name in _BY_VARIABLE}
    return {name: array[index] for name, array in arrays.items() if array is not None}


def classification_problems(
    sizes: Indices, rows: Indices, signs: Floats, costs: Floats, loss: str = "hinge"
) -> Problems:
    """The duals of ½‖w‖² + Σ cost·max(0, 1 − sign·f), or of that with the "squared_hinge".

    β is sign·α. `signs` and `costs` have an entry for each of `rows`, and the costs are above 0.
    """
    diagonal: Floats | None
    if loss == "hinge":
        bounds: Floats = signs * costs
        diagonal = None
    else:
        bounds = signs * np.inf
        diagonal = 0.5 / costs
    return Problems(
        Machine.CLASSIFIER,
        sizes,
        rows,
        linear=-signs,
        lower=np.minimum(bounds, 0),
        upper=np.maximum(bounds, 0),
        diagonal=diagonal,
    )


def regression_problem(
    targets: Floats, costs: Floats, epsilon: float, spread: float = 1.0
) -> Problems:
    """The dual of ½‖w‖² + Σ cost·max(0, |target − f| − epsilon), on the rows that have a cost.

    Each row has one variable that raises f and one that lowers it. With epsilon = 0 only their sum
    would be determined, so they are a single variable.
    """
    rows = np.flatnonzero(costs > 0)
    targets = targets[rows]
    costs = costs[rows]
    if epsilon == 0:
        linear = -targets
        lower = -costs
        upper = costs
    else:
        zeros = np.zeros(len(rows))
        rows = np.concatenate([rows, rows])
        linear = np.concatenate([epsilon - targets, -epsilon - targets])
        lower = np.concatenate([zeros, -costs])
        upper = np.concatenate([costs, zeros])
    sizes = np.array([len(rows)])
    return Problems(Machine.REGRESSOR, sizes, rows, linear, lower, upper, score_unit=spread)


def one_class_problem(weights: Floats, nu: float, kernel_size: float) -> Problems:
    """The dual of ½‖w‖² + b·nu·Σ weight + Σ weight·max(0, −f), the one-class SVM.

    `kernel_size` is a typical value of K's diagonal.
    """
    rows = np.flatnonzero(weights > 0)
    total = nu * float(weights[rows].sum())
    return Problems(
        Machine.ONE_CLASS,
        np.array([len(rows)]),
        rows,
        linear=np.zeros(len(rows)),
        lower=np.zeros(len(rows)),
        upper=weights[rows],
        total=total,
        least_objective=_LEAST_ONE_CLASS * total**2 * kernel_size,
    )
