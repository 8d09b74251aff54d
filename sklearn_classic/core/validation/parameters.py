"""Rules for constructor parameters, and the ones that mean the same in every estimator."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from .spellings import hint


def our_bases(cls: type) -> list[type]:
    """The classes of this package behind `cls`, which may be a user's subclass, nearest first."""
    return [base for base in cls.__mro__ if base.__module__.startswith("sklearn_classic.")]


def our_defaults(cls: type) -> Mapping[str, Any]:
    """The default of each parameter that our code reads, whatever a subclass adds or hides."""
    return _defaults(our_bases(cls)[0])


@cache
def _defaults(cls: type) -> Mapping[str, Any]:
    parameters = inspect.signature(cls).parameters
    return {name: parameters[name].default for name in sorted(parameters)}


def as_python(value: Any) -> Any:
    """A parameter with Python's numbers in place of NumPy's.

    NumPy's keep their narrow type through arithmetic, so they overflow or lose digits, and cvxopt
    refuses them.
    """
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    if type(value) in (list, tuple):
        return type(value)(map(as_python, value))
    if type(value) is dict:
        return {key: as_python(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iuf":
        return np.array(value.tolist())
    return value


@dataclass(frozen=True)
class Rule:
    """A test of one value, with a description of the values that pass. Rules join with `|`."""

    expected: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.expected}, or {other.expected}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            refusal = f"{name} must be {self.expected}; got {value!r}. {hint(name, value)}"
            raise ValueError(refusal.rstrip())


def number(
    *,
    above: float | None = None,
    least: float | None = None,
    below: float | None = None,
    most: float | None = None,
) -> Rule:
    """A finite number: `above` and `below` are open bounds, `least` and `most` closed ones."""
    bounds = {">": above, ">=": least, "<": below, "<=": most}
    words = " and ".join(f"{sign} {bound:g}" for sign, bound in bounds.items() if bound is not None)

    def accepts(value: Any) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool):
            return False
        value = float(value)
        return (
            math.isfinite(value)
            and (above is None or value > above)
            and (least is None or value >= least)
            and (below is None or value < below)
            and (most is None or value <= most)
        )

    return Rule(f"a finite number {words}".rstrip(), accepts)


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def integer(least: int, most: float = math.inf) -> Rule:
    """A whole number within closed bounds."""
    words = f">= {least}" if most == math.inf else f"from {least} to {most}"
    return Rule(f"an integer {words}", lambda value: _is_integer(value) and least <= value <= most)


def one_of(*options: str) -> Rule:
    """One of a few strings."""
    return Rule(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


def sequence_of(item: Rule, *, allow_empty: bool = False) -> Rule:
    """A list, tuple, range, array or series whose items all pass `item`."""

    def accepts(value: Any) -> bool:
        listed = isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) > 0
        return listed and (allow_empty or len(value) > 0) and all(map(item.accepts, value))

    return Rule(f"a sequence in which each item is {item.expected}", accepts)


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Rule("a callable", callable)
POSITIVE = number(above=0)
NON_NEGATIVE = number(least=0)
FRACTION = number(above=0, below=1)

SHARED_RULES: Mapping[str, Rule] = {
    "k": NON_NEGATIVE,
    "eta": POSITIVE,
    "tol": POSITIVE,
    "max_iter": integer(1),
    "batch_size": integer(1) | NONE,
    "fit_intercept": BOOLEAN,
    "standardize": BOOLEAN,
    "warm_start": BOOLEAN,
    "verbose": BOOLEAN | integer(0),
    "n_jobs": Rule("an integer other than 0", lambda value: _is_integer(value) and value != 0)
    | NONE,
    "random_state": integer(0, 2**32 - 1)
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
    | NONE,
    "class_weight": Rule(
        "a dict from labels to finite weights >= 0",
        lambda value: isinstance(value, Mapping) and all(map(NON_NEGATIVE.accepts, value.values())),
    )
    | one_of("balanced")
    | NONE,
}
