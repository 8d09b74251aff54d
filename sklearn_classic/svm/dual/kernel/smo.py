"""The screen for small kernel problems: a rough run of sequential minimal optimisation (SMO).

Each step moves the maximal violating pair, which is WSS 1 in R.-E. Fan, P.-H. Chen and C.-J. Lin,
"Working Set Selection Using Second Order Information for Training Support Vector Machines",
JMLR 6 (2005). Their second-order rule saves few steps in a run this rough, and doubles the cost of
each. A step on all problems of a stack costs the same few NumPy calls as a step on one.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from ..problem import Machine
from ..stack import Stack

# The screen ends at this violation of the KKT conditions, as a share of the margin. SMO converges
# slowly from there, and the working set is already little more than the support vectors.
_VIOLATION = 0.18
# While SMO is efficient, a step moves one or two new variables. Once it has taken a step for each,
# and some spare ones, it is only shuffling them, and an interior-point method is quicker.
_SPARE_STEPS = 30
# Several problems share the cost of a step, and can afford more. These grow with the problem, as do
# the violators that a rough end leaves in the working set.
_SPARE_FOR_EACH_VARIABLE = 0.1
# Steps between two looks at the violations.
_BURST = 4
# Dropping finished problems copies the others, so it waits for this share of all, and for this many
# variables. Until then they go on improving.
_DROPPED_SHARE = 0.25
_DROPPED_VARIABLES = 1000

# To halve the NumPy calls of a step, what concerns the two directions is held in one array. These
# index its first axis.
_RISE = 0
_FALL = 1
# A step takes from the room of a variable's own direction, and adds to that of the other.
_USED = 0
_GAINED = 1


class RowSource(Protocol):
    """What SMO reads of a stack's kernel matrices. See `KernelStack`."""

    @property
    def row_type(self) -> Any: ...

    @property
    def diagonal(self) -> Floats: ...

    def row_reader(self, problems: Indices) -> Callable[[Indices], Floats]: ...


def smo(
    stack: Stack, kernels: RowSource, beta: Floats, gradient: Floats, is_running: Mask
) -> Floats:
    """Improve each running problem's feasible β, whose gradient (K + D)β + q is given."""
    n_problems, n_variables = beta.shape
    spare_steps = _SPARE_STEPS + (_SPARE_FOR_EACH_VARIABLE * n_variables if n_problems > 1 else 0)
    goals = _VIOLATION * _margins(stack, gradient)
    first_rooms = stack.upper - beta
    rooms = np.array([first_rooms, beta - stack.lower])
    gradient = gradient.copy()
    problems = np.flatnonzero(is_running)
    n_steps = 0
    while len(problems):
        # 1. Gather the problems that are left.
        diagonal = None if stack.diagonal is None else stack.diagonal[problems]
        run = _Run(kernels, problems, rooms.take(problems, axis=1), diagonal, gradient[problems])
        n_to_drop = max(_DROPPED_SHARE * len(problems), _DROPPED_VARIABLES / n_variables)
        most_kept = max(len(problems) - n_to_drop, 0)

        # 2. Step until enough of them have finished.
        goes_on = np.ones(len(problems), dtype=bool)
        while np.count_nonzero(goes_on) > most_kept:
            for _ in range(_BURST):
                violations = run.step()
            n_steps += _BURST
            goes_on = violations > goals[problems]
            if n_steps > spare_steps:
                n_moved = (run.rooms[_RISE] != first_rooms[problems]).sum(axis=1)
                goes_on &= n_steps < spare_steps + n_moved

        # 3. Drop those.
        rooms[:, problems] = run.rooms
        gradient[problems] = run.gradient
        problems = problems[goes_on]
    return _multipliers(stack, rooms, beta)


def _margins(stack: Stack, gradient: Floats) -> Floats:
    """The scale of each problem's violations.

    The mean |q| is the margin of 1 in classification, and the spread of the centred targets in
    regression.
    """
    if stack.machine is Machine.ONE_CLASS:
        return gradient.std(axis=1)
    return np.abs(stack.linear).mean(axis=1, where=stack.is_real)


def _multipliers(stack: Stack, rooms: Floats, first: Floats) -> Floats:
    """β from its `rooms`. A variable that has overflowed keeps its `first` value."""
    # Where one bound is 0, the room towards it is the size of β, with all its digits.
    beta = np.where(stack.upper > 0, stack.lower + rooms[_FALL], -rooms[_RISE])
    is_finite = np.isfinite(beta)
    beta = np.where(rooms[_FALL] == 0, stack.lower, beta)
    beta = np.where(rooms[_RISE] == 0, stack.upper, beta)
    return np.where(is_finite, beta.clip(stack.lower, stack.upper), first)


class _Run:
    """SMO on some `problems`. `rooms` is how far each variable can move in each direction."""

    def __init__(
        self,
        kernels: RowSource,
        problems: Indices,
        rooms: Floats,
        diagonal: Floats | None,
        gradient: Floats,
    ) -> None:
        dtype = kernels.row_type
        self.rooms = rooms
        self.gradient = gradient.astype(dtype)
        self._diagonal = diagonal
        self._kernel_rows = kernels.row_reader(problems)
        # The least curvature along a pair is above the rounding of float32.
        largest = kernels.diagonal[problems].max(axis=1)
        self._least_curvature = 8 * np.finfo(np.float32).eps * largest + np.finfo(dtype).tiny
        # Added to a slope, infinity hides a variable that cannot move in that direction.
        self._hidden = np.where(rooms > 0, 0, np.inf).astype(dtype)
        self._slopes = np.empty_like(self._hidden)
        # The flat index of each problem's first variable.
        self._firsts = np.arange(len(gradient)) * gradient.shape[1]
        # Where each table starts in `rooms`, along the axes (used or gained, rise or fall, 1).
        used_tables = [[_RISE], [_FALL]]
        gained_tables = [[_FALL], [_RISE]]
        self._tables = gradient.size * np.array([used_tables, gained_tables])

    def step(self) -> Floats:
        """In each problem raise one variable and lower another. Gives their violation before."""
        # 1. Find the pair: the steepest descent in each direction.
        slopes = self._slopes
        np.add(self._hidden[_RISE], self.gradient, out=slopes[_RISE])
        np.subtract(self._hidden[_FALL], self.gradient, out=slopes[_FALL])
        pair = slopes.argmin(axis=2) + self._firsts
        # Flat indices into `rooms`, along the axes (used or gained, rise or fall, problem).
        entries = pair + self._tables
        steepest = slopes.take(entries[_USED])
        violations = -steepest[_RISE] - steepest[_FALL]

        # 2. Find the gradient's change for a unit step, and so the curvature along the pair.
        rows = self._kernel_rows(pair)
        change = rows[_RISE] - rows[_FALL]
        if self._diagonal is not None:
            change.put(pair, change.take(pair) + [[1], [-1]] * self._diagonal.take(pair))
        at_pair = change.take(pair)
        curvatures = np.maximum(at_pair[_RISE] - at_pair[_FALL], self._least_curvature)

        # 3. Take Newton's step, or as much of it as both variables have room for.
        rooms = self.rooms.take(entries)
        lengths = np.fmax(violations / curvatures, 0)
        lengths = np.minimum(lengths, np.minimum(rooms[_USED, _RISE], rooms[_USED, _FALL]))
        rooms[_USED] -= lengths
        rooms[_GAINED] += lengths
        self.rooms.put(entries, rooms)
        self._hidden.put(entries, np.where(rooms, 0, np.inf))
        change *= lengths.astype(change.dtype, copy=False)[:, None]
        self.gradient += change
        return violations
