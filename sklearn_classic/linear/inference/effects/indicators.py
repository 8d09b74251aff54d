"""Columns of 0 and 1, and the groups of them that exclude each other, as the fit saw them.

A number x takes only the values 0 and 1 if its variance is m(1 − m), for its mean m. Two such
columns exclude each other if the sum of their products is 0. A fit keeps both for its terms.
"""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, Mask
from ...factorization.limits import BACKWARD_ERROR, NEGLIGIBLE
from ..fits.protocol import Fit
from .design import Design, RefusedValuesError


@dataclass(frozen=True)
class Witness:
    """A term that tells a column's 0 from its 1: it is `off` at the one, and `on` at the other."""

    term: int
    off: float
    on: float

    def share(self, design: Design) -> float:
        """The mean of the column in the fit."""
        return (design.mean[self.term] - self.off) / (self.on - self.off)

    def excess_variance(self, design: Design) -> float:
        """How far the column's variance in the fit is above that of an indicator, as a share."""
        share = self.share(design)
        if not 0 < share < 1:
            return np.inf
        variance = design.variance[self.term] / (self.on - self.off) ** 2
        return variance / (share * (1 - share)) - 1

    def shows_two_values(self, design: Design) -> bool:
        excess = abs(self.excess_variance(design))
        # Rounding to float32 tells most where nearly every row is on.
        return excess < 0.5 and excess * (1 - self.share(design)) <= NEGLIGIBLE


@dataclass(frozen=True)
class Indicator:
    """A column of X that is 0 or 1. It has no `witness` if the fit keeps nothing that shows it."""

    column: int
    witness: Witness | None


@dataclass(frozen=True)
class ExclusiveGroup:
    """Columns of which at most one is on in any row; exactly one, if the group `is_full`."""

    columns: list[int]
    is_full: bool


def indicators_among(design: Design, columns: list[int]) -> list[Indicator]:
    """Which of these columns of numbers held only 0 and 1 in the fit."""
    candidates = {column: _witnesses(design, column) for column in columns}
    terms = [witness.term for witnesses in candidates.values() for witness in witnesses]
    n_movers = np.bincount(np.array(terms, dtype=np.intp), minlength=len(design.traces))
    indicators = []
    for column, witnesses in candidates.items():
        if witness := _first_with_two_values(design, witnesses):
            indicators.append(Indicator(column, witness))
            continue
        # A term that mixes several columns rules out none of them.
        own = [witness for witness in witnesses if n_movers[witness.term] == 1]
        if not _is_ruled_out(design, column, own) and _is_zero_or_one(design, column):
            indicators.append(Indicator(column, None))
    return indicators


def encoded_indicator(design: Design, column: int) -> Indicator:
    """A column that is known to hold 0 and 1, as booleans or an encoder's two categories do."""
    witnesses = _copies(design, column)
    if not witnesses:
        kind = bool if design.table.column(column).dtype == bool else int
        off, on = design.probe(column, [kind(0), kind(1)])
        witnesses = [
            Witness(term, off[term], on[term]) for term in np.flatnonzero(off != on).tolist()
        ]
    return Indicator(column, _first_with_two_values(design, witnesses))


def _first_with_two_values(design: Design, witnesses: list[Witness]) -> Witness | None:
    return next((witness for witness in witnesses if witness.shows_two_values(design)), None)


def _copies(design: Design, column: int) -> list[Witness]:
    traces = {term: design.traces[term] for term in design.copies_of(column)}
    return [Witness(term, each.shift, each.shift + each.scale) for term, each in traces.items()]


def _witnesses(design: Design, column: int) -> list[Witness]:
    """Copies of the column, or else terms that rise or fall steadily with it, past 0 and 1."""
    if copies := _copies(design, column):
        return copies
    try:
        Z = design.probe(column, [0.0, 0.5, 1.0, 2.0])
    except RefusedValuesError:
        return []  # A logarithm refuses 0, and so its column is no indicator.
    changes = np.diff(Z, axis=0)
    is_steady = (changes > 0).all(axis=0) | (changes < 0).all(axis=0)
    return [Witness(term, Z[0, term], Z[2, term]) for term in np.flatnonzero(is_steady).tolist()]


def _is_ruled_out(design: Design, column: int, witnesses: list[Witness]) -> bool:
    if design.notes[column].markers:
        # An imputer may fill an indicator with values between 0 and 1, which lower its variance.
        return any(witness.excess_variance(design) > 0 for witness in witnesses)
    return bool(witnesses)


def _is_zero_or_one(design: Design, column: int) -> bool:
    """Whether the given rows look like an indicator's. They decide only where the fit cannot."""
    x = design.numbers(column)
    values = set(x[~np.isnan(x)])
    if values == {1.0}:
        return _takes_zero(design, column)
    return bool(values) and values <= {0.0, 1.0}


def _takes_zero(design: Design, column: int) -> bool:
    try:
        design.probe(column, [0.0])
    except RefusedValuesError:
        return False
    return True


def exclusive_groups(design: Design, fit: Fit, indicators: list[Indicator]) -> list[ExclusiveGroup]:
    """Divide the indicators into groups. One that excludes no other is a group of its own."""
    if len(indicators) < 2:
        return [ExclusiveGroup([each.column], is_full=False) for each in indicators]
    is_on = np.column_stack([design.numbers(each.column) == 1 for each in indicators])
    root = fit.gram_root()
    roots = np.column_stack([_column_of_root(design, root, each) for each in indicators])
    products = roots.T @ roots
    # The fit knows nothing of an indicator with no witness, or of one whose rows are all separated.
    is_known = np.diag(products) > BACKWARD_ERROR * products.max()
    shares = is_on.mean(axis=0)
    for index, each in enumerate(indicators):
        if each.witness is not None:
            shares[index] = each.witness.share(design)

    def is_full(members: list[int]) -> bool:
        return len(members) > 1 and abs(shares[members].sum() - 1) <= NEGLIGIBLE

    def is_by_chance(member: int, members: list[int]) -> bool:
        """Whether only the rows speak for a member, and a stranger would overlap in under one."""
        overlap = is_on[:, member].sum() * (shares[members].sum() - shares[member])
        return not is_known[member] and not is_full(members) and overlap < 1

    # A rare indicator may exclude a stranger by chance, so full and large groups choose first.
    excludes = _exclusions(products, is_known, is_on)
    cliques = sorted(_cliques(excludes, shares), key=lambda each: (is_full(each), len(each)))
    groups = []
    free = set(range(len(indicators)))
    for clique in reversed(cliques):
        offered = sorted(free.intersection(clique))
        members = [member for member in offered if not is_by_chance(member, offered)]
        if len(members) > 1:
            free -= set(members)
            columns = [indicators[member].column for member in members]
            groups.append(ExclusiveGroup(columns, is_full(members)))
    return groups + [ExclusiveGroup([indicators[each].column], is_full=False) for each in free]


def _exclusions(products: Floats, is_known: Mask, is_on: Mask) -> Mask:
    """For each pair of indicators, whether they are never on together.

    Their `products` in the fit say so. Where one is not known to the fit, the given rows do.
    """
    squares = np.diag(products)
    is_apart_in_fit = np.abs(products) <= NEGLIGIBLE * np.sqrt(np.outer(squares, squares))
    is_seen = is_known | is_on.any(axis=0)
    is_apart = np.where(np.outer(is_known, is_known), is_apart_in_fit, np.outer(is_seen, is_seen))

    # Separated rows are not in the products.
    counts = is_on.astype(np.float32)
    is_apart &= counts.T @ counts == 0
    np.fill_diagonal(is_apart, False)
    return is_apart


def _column_of_root(design: Design, root: Floats, indicator: Indicator) -> Floats:
    """The column that the indicator itself would have in the root of the Gram matrix, or zeros."""
    witness = indicator.witness
    if witness is None or (witness.off != 0 and not design.has_intercept):
        return np.zeros(len(root))
    return (root[:, witness.term] - witness.off * root[:, 0]) / (witness.on - witness.off)


def _cliques(excludes: Mask, shares: Floats) -> list[list[int]]:
    """Sets whose members all exclude each other, and which between them hold every indicator."""
    cliques = []
    is_covered = np.zeros(len(shares), bool)
    for seed in np.argsort(-shares, kind="stable"):
        if is_covered[seed]:
            continue
        clique = [int(seed)]
        may_join = excludes[seed].copy()
        while may_join.any():
            # The commonest is the least likely to exclude the others by chance.
            member = int(np.argmax(np.where(may_join, shares, -1)))
            clique.append(member)
            may_join &= excludes[member]
        is_covered[clique] = True
        cliques.append(clique)
    return cliques
