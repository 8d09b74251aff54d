"""Working set selection for the decomposition method, where the undecided variables are many."""

import math
from typing import NamedTuple

import numpy as np

from ....core.arrays import Floats, Indices, Mask
from .conditions import Conditions

# Working sets: the usual one, and the most that slow progress doubles it to.
USUAL_SIZE = 256
GROWN_SIZE = 1024
# The limit on a wide one lies between these, as memory allows. The larger takes a second a step.
_WIDEST_SIZES = (3000, 6000)
# A wide set has a new variable for every so many free ones.
_FREE_PER_NEW = 8
# Above this gap, hardly any of the active set is settled.
_UNSETTLED_GAP = 0.2
# The time of a step's QP grows about as this power of its size, in units of one kernel value.
_COST_POWER = 2.5
# Progress is slow after this many steps without any, and two sweeps over the variables more.
_SLOW_STEPS = 20
# A fit has stalled once its progress has been slow this many times in a row.
_SLOW_SPELLS = 4


class _Shape(NamedTuple):
    """The `size` of a working set, and how many free variables it keeps from the earlier ones."""

    size: int
    n_kept: int


class Selector:
    """Chooses one problem's working sets: the free variables that joined last, and violators.

    Where kernel columns are cheap it `keeps_free` variables, all of them, so long as they are few.
    """

    def __init__(self, n_variables: int, room_bytes: int, keeps_free: bool) -> None:
        self.size = USUAL_SIZE
        self._keeps_free = keeps_free
        # A working set holds its block of K and a factor of that: 16 bytes for each entry.
        self._widest = int(np.clip(math.isqrt(room_bytes // 16), *_WIDEST_SIZES))
        # The number of the set that each variable last joined.
        self._joined = np.zeros(n_variables, dtype=int)
        self._n_sets = 0
        # The cost of the small steps that a wide one might have spared.
        self._spent = 0.0
        self._random = np.random.default_rng(0)

    def grow(self, patience_used: float) -> None:
        """Double the sets for each spell of slow progress."""
        n_spells = int(_SLOW_SPELLS * patience_used)
        self.size = max(self.size, min(USUAL_SIZE * 2**n_spells, GROWN_SIZE))

    def patience_cost(self, n_variables: int) -> float:
        """The share of the patience that one step uses up."""
        return 1 / (_SLOW_SPELLS * (_SLOW_STEPS + 2 * n_variables // self.size))

    def select(self, kkt: Conditions, gap: float) -> Mask:
        """The next set. Half of its new variables should rise, and half should fall."""
        free = np.flatnonzero(kkt.is_free)
        shape = self._next_shape(len(free), gap)
        taken = np.zeros(len(self._joined), dtype=bool)
        taken[_largest(free, self._joined[free], shape.n_kept)] = True

        n_new = shape.size - int(np.count_nonzero(taken))
        rising = self._violators(-kkt.gradient, kkt.room_to_rise, taken, n_new // 2, gap)
        taken[rising] = True
        falling = self._violators(kkt.gradient, kkt.room_to_fall, taken, n_new - len(rising), gap)
        taken[falling] = True

        self._n_sets += 1
        self._joined[rising] = self._n_sets
        self._joined[falling] = self._n_sets
        return taken

    def _violators(
        self, descent: Floats, room: Floats, taken: Mask, count: int, gap: float
    ) -> Indices:
        """Of the variables that have `room` to move one way, some of steepest `descent`."""
        movable = np.flatnonzero((room > 0) & ~taken)
        scores = descent[movable]
        if gap > _UNSETTLED_GAP:
            # The very worst rows are outliers that a small β mends. A draw in proportion to each
            # one's part of the gap finds more of those that end at their bound.
            draws = scores * room[movable] / self._random.exponential(1, len(movable))
            scores = np.where(scores > 0, draws, scores)
        return _largest(movable, scores, count)

    def _next_shape(self, n_free: int, gap: float) -> _Shape:
        """Small steps close in slowly on many free variables, which one wide step settles together.

        That is taken once the small ones have cost as much, so at worst it doubles the time.
        """
        with_all_free = n_free + USUAL_SIZE // 2
        if self._keeps_free and with_all_free <= 2 * USUAL_SIZE:
            return _Shape(max(with_all_free, self.size), n_free)

        usual = _Shape(self.size, self.size // 2)
        # Under a large C the gap stays near 1 to the end, and slow progress is the only sign.
        is_slow = self.size > USUAL_SIZE
        if not (gap < _UNSETTLED_GAP or is_slow):
            return usual

        n_variables = len(self._joined)
        self._spent += self.size**_COST_POWER + self.size * n_variables
        n_new = max(self.size, n_free // _FREE_PER_NEW)
        wide = min(n_free + n_new, n_variables, self._widest)
        if wide <= self.size or self._spent < wide**_COST_POWER:
            return usual

        # If small steps were slow, and a wide set can hold all the free variables, the next step is
        # wide too. Otherwise small steps must first cost as much again.
        stays_wide = is_slow and n_free < self._widest
        if not stays_wide:
            self._spent = 0.0
        # Keep all the free variables if that leaves room for a usual set of new ones.
        n_kept = max(wide - n_new, min(n_free, wide - self.size))
        return _Shape(wide, n_kept)


def _largest(indices: Indices, scores: Floats, count: int) -> Indices:
    """The `count` of `indices` that have the largest `scores`."""
    if len(indices) <= count:
        return indices
    return indices[np.argpartition(-scores, count)[:count]]
