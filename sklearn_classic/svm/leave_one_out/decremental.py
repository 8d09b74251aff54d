"""Decremental learning: the exact path of the optimum while one multiplier is taken away.

The path is piecewise linear in a time that runs from 0 to 1. Each piece ends where one variable
changes role, and a pivot on the tableau gives the next. Many rows' paths advance side by side. Each
keeps its pivots as terms of rank one, as the revised simplex method does, and so needs no tableau
of its own.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...core.arrays import EPSILON, TILE_BYTES, Floats, Indices, Mask, row_slices
from .tableau import Tableau

# With no free vector, any intercept in an interval is optimal, and a fit takes its middle. A path
# crosses that interval in an instant, so its end is read this much early and late, and averaged.
_EITHER_SIDE = 1e-5
# A path seldom has a hundred pieces. Past this many it may be cycling among tied variables.
_MOST_PIECES = 500
# Room for this many pivots is added at a time.
_PIVOTS_AT_A_TIME = 16
# The paths that have ended are dropped once the others are down to this share.
_SHARE_KEPT = 0.7
# In place of a room of 0, which is divided by.
_LEAST_ROOM = 1e-150


@dataclass
class _Paths:
    """The state of some paths, a line for each. `indices` gives their places among the results.

    `rates` and `slopes` are the speeds of the responses and of the row's own score. The path's
    tableau is the shared one on the variables that are `unpivoted`, less uuᵀ/h for each of its
    `pivots` u and their `divisors` h.
    """

    indices: Indices
    is_running: Mask
    times: Floats
    moves: Floats
    slopes: Floats
    rates: Floats
    room_above: Floats
    room_below: Floats
    is_free: Mask
    unpivoted: Mask
    pivots: Floats
    divisors: Floats

    @classmethod
    def start(cls, tableau: Tableau, variables: Indices, changes: Floats) -> Self:
        """A further multiplier on each variable's row grows from 0 to its entry of `changes`."""
        count = len(variables)
        rates = tableau.rates(variables)
        room_above = np.tile(tableau.room_above, (count, 1))
        room_below = np.tile(tableau.room_below, (count, 1))

        # A free variable must not make up for its own change, so it has no room to grow.
        optimum = tableau.optimum
        own = optimum.free.searchsorted(variables)
        falls = optimum.is_free[variables] & (changes < 0)
        rises = optimum.is_free[variables] & (changes > 0)
        room_below[falls, own[falls]] = 0
        room_above[rises, own[rises]] = 0

        return cls(
            indices=np.arange(count),
            is_running=np.ones(count, dtype=bool),
            times=np.zeros(count),
            moves=np.zeros(count),
            slopes=rates.own * changes,
            rates=rates.responses * changes[:, None],
            room_above=room_above,
            room_below=room_below,
            is_free=np.tile(np.arange(len(tableau)) < tableau.n_free, (count, 1)),
            unpivoted=np.ones((count, len(tableau)), dtype=bool),
            pivots=np.empty((count, 0, len(tableau))),
            divisors=np.empty((count, 0)),
        )

    def running(self) -> "_Paths":
        return _Paths(*(getattr(self, field.name)[self.is_running] for field in fields(self)))


def follow(tableau: Tableau, variables: Indices, changes: Floats) -> Floats:
    """How far the score of each variable's row moves, as its own multiplier alone is changed."""
    parts = row_slices(len(variables), len(tableau), TILE_BYTES // 2)
    with np.errstate(all="ignore"):  # A path that has ended goes on with any numbers.
        moves = [_follow_some(tableau, variables[part], changes[part]) for part in parts]
    return np.concatenate(moves)


def _follow_some(tableau: Tableau, variables: Indices, changes: Floats) -> Floats:
    paths = _Paths.start(tableau, variables, changes)
    moves = np.zeros(len(variables))
    for n_pivots in range(_MOST_PIECES):
        # 1. Go to the next change of role, or to the end.
        blocking, durations = _ratio_test(paths)
        is_adrift = np.isinf(durations) & ~paths.is_free.any(axis=1)  # Nothing holds the intercept.
        durations[is_adrift] = 0
        has_arrived = _advance(paths, durations)

        # 2. Record the paths that still ran, and see which go on.
        running = paths.is_running
        moves[paths.indices[running]] = paths.moves[running]
        paths.is_running = running & ~has_arrived & ~is_adrift
        if not paths.is_running.any():
            break
        if paths.is_running.mean() < _SHARE_KEPT:
            blocking = blocking[paths.is_running]
            paths = paths.running()

        # 3. Change the role.
        _pivot(paths, tableau, blocking, n_pivots, changes[paths.indices])
    return moves


def _ratio_test(paths: _Paths) -> tuple[Indices, Floats]:
    """On each path, the variable that first runs out of room, and the time that this takes."""
    room = np.where(paths.rates > 0, paths.room_above, paths.room_below)
    speeds = np.abs(paths.rates)
    speeds /= np.maximum(room, _LEAST_ROOM, out=room)
    blocking = speeds.argmax(axis=1)
    return blocking, 1 / speeds[np.arange(len(blocking)), blocking]


def _advance(paths: _Paths, durations: Floats) -> Mask:
    """Go along each path for its duration at most, and say which have arrived at their ends."""
    to_late_end = 1 + _EITHER_SIDE - paths.times
    to_early_end = np.maximum(1 - _EITHER_SIDE - paths.times, 0)
    steps = np.minimum(durations, to_late_end)
    paths.moves += paths.slopes * (steps + np.minimum(steps, to_early_end)) / 2
    paths.times += steps
    shifts = steps[:, None] * paths.rates
    paths.room_above -= shifts
    paths.room_below += shifts
    return durations >= to_late_end


def _pivot(
    paths: _Paths, tableau: Tableau, blocking: Indices, n_pivots: int, changes: Floats
) -> None:
    """Exchange what is held and what responds, for the `blocking` variable of each path."""
    every = np.arange(len(blocking))
    own = every, blocking
    was_free = paths.is_free[own]
    rate = paths.rates[own]

    # 1. Find the variable's line of the path's tableau.
    earlier = paths.pivots[:, :n_pivots]
    factors = earlier[every, :, blocking] / paths.divisors[:, :n_pivots]
    line = tableau.lines(blocking) * (paths.unpivoted & paths.unpivoted[own][:, None])
    line -= (factors[:, None, :] @ earlier)[:, 0]
    divisor = line[own]
    # For the last free variable it is 0 but for rounding, and may come out as exactly 0.
    divisor = np.where(divisor == 0, np.where(was_free, -EPSILON, EPSILON), divisor)

    # 2. Keep it as a term of rank one, which takes the place of all that was known of the variable.
    line[own] = np.where(was_free, 1, -1)
    earlier[every, :, blocking] = 0
    paths.unpivoted[own] = False
    _keep(paths, line, divisor, n_pivots)

    # 3. Update the speeds.
    paths.rates[own] = 0
    paths.rates -= line * (rate / divisor)[:, None]
    paths.slopes -= rate * rate / divisor / changes

    # 4. The new response starts at one end of its range, and goes on in the same direction.
    room = np.where(was_free, np.inf, tableau.widths[blocking])
    paths.room_above[own] = np.where(rate > 0, room, 0)
    paths.room_below[own] = np.where(rate > 0, 0, room)
    paths.is_free[own] = ~was_free


def _keep(paths: _Paths, line: Floats, divisor: Floats, n_pivots: int) -> None:
    if n_pivots == paths.divisors.shape[1]:
        more = max(_PIVOTS_AT_A_TIME, n_pivots)
        count, width = line.shape
        paths.pivots = np.concatenate([paths.pivots, np.empty((count, more, width))], axis=1)
        paths.divisors = np.concatenate([paths.divisors, np.empty((count, more))], axis=1)
    paths.pivots[:, n_pivots] = line
    paths.divisors[:, n_pivots] = divisor
