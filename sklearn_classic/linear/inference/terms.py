"""The names of a table's terms, and finding terms by name."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np

from ...core.arrays import Indices

# What comes before a term's own name: its class, or the step of a ColumnTransformer that made it.
_PREFIX_END = re.compile(": |__")
# More names than this would bury the rest of a message.
_MOST_NAMES = 10


def column_names(given: Sequence[str] | None, n_columns: int) -> list[str]:
    """The names that were given, checked and as text; or else x0, x1, ..."""
    if given is None:
        return [f"x{i}" for i in range(n_columns)]
    if isinstance(given, str) or len(given) != n_columns:
        raise ValueError(f"feature_names must list one name for each of the {n_columns} columns.")
    return [str(name) for name in given]


def listed(items: Iterable[object]) -> str:
    """Names for a message, cut short if there are many."""
    names = list(map(str, items))
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def matching_terms(names: Sequence[str], terms: str | Sequence[str]) -> Indices:
    """The indices of the terms that `Summary.test` is asked for."""
    patterns = list(terms) if np.iterable(terms) and not isinstance(terms, str) else [terms]
    if not patterns or not all(isinstance(pattern, str) for pattern in patterns):
        raise ValueError(
            f"terms must be a name, a pattern such as 'rank_*', or a list of them; got {terms!r}."
        )
    return np.unique(np.concatenate([_matches(names, str(pattern)) for pattern in patterns]))


def _matches(names: Sequence[str], pattern: str) -> list[int]:
    """The literal name comes first, then the pattern; then both again, on names without prefix.

    Brackets are first read as text, as in "rank[T.*]", and then as a set of characters.
    """
    whole = [[name] for name in names]
    tails = [[name[end.end() :] for end in _PREFIX_END.finditer(name)] for name in names]
    for forms in (whole, tails):
        for agrees in (str.__eq__, _matches_with_plain_brackets, fnmatchcase):
            found = [i for i, each in enumerate(forms) if any(agrees(f, pattern) for f in each)]
            if found:
                return found
    raise ValueError(f"No term matches {pattern!r}. The terms are {listed(map(repr, names))}.")


def _matches_with_plain_brackets(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]"))
