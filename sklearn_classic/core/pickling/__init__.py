"""The format version that a pickle carries, and the migration of older states.

Format 0 is release 0.1.0, whose pickles carry no version. Format 1 is release 0.2. There,
a subclass whose `__getstate__` skipped ours wrote format 1 with no version either. So the
migrations from format 0 must leave a state of format 1 as it is. Later ones need no such care.

A state is the estimator's attributes by name, as arrays and built-in types. A migration rewrites
a state in place, and imports none of the estimators' code.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..validation.parameters import our_bases, our_defaults
from .format_0 import FROM_FORMAT_0
from .format_2 import FROM_FORMAT_2

FORMAT_VERSION = 3
VERSION_KEY = "_format_version"

# Item i takes a state from format i to format i + 1, by the name of the estimator's class.
_MIGRATIONS: Sequence[Mapping[str, Callable[[dict[str, Any]], None]]] = [
    FROM_FORMAT_0,
    {},  # Format 2 only adds parameters.
    FROM_FORMAT_2,
]


def versioned(state: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `state` that is marked with today's format."""
    return {**state, VERSION_KEY: FORMAT_VERSION}


def migrated(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """A pickled state of `cls`, or of a user's subclass, in today's format. Changes `state`."""
    version = state.pop(VERSION_KEY, 0)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {cls.__name__} was saved in format {version} by a newer sklearn_classic, and "
            f"the installed one reads formats up to {FORMAT_VERSION}. Upgrade sklearn_classic."
        )
    if version == FORMAT_VERSION:
        return state
    for migrations in _MIGRATIONS[version:]:
        for base in our_bases(cls):
            if base.__name__ in migrations:
                migrations[base.__name__](state)
    # A parameter that was added since gets its default, unless a migration gave it a value.
    return {**our_defaults(cls), **state}
