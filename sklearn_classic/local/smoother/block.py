"""Blocks of nearby queries, which share their rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from ...core.arrays import Floats, Indices
from .left_out import NOTHING_HIDDEN, Hidden, LeftOut
from .neighbours import RowIndex
from .polynomial import count_terms, exponents, gradients
from .sample import Sample
from .weights import LocalModel

# A tile of this many weights stays in the processor's second cache. A block with fewer pairs of a
# query and a row costs less to solve than to split.
TILE_SIZE = 2**17
# The widest block, in bandwidths. Moments about a distant centre lose digits.
_WIDE_BLOCK = 32
# For degree 2 they lose twice as many; and under a span a narrow block leaves out more rows.
_NARROW_BLOCK = 6


@dataclass(frozen=True)
class Block:
    """Queries that lie close together, with every row that can weigh in their fits.

    `row_numbers` are those rows' indices in the whole sample, and `radii` the lengths of the
    queries' weight functions. `left_out`, if given, is what each query's fit must not see.
    """

    model: LocalModel
    rows: Sample
    row_numbers: Indices
    queries: Floats
    radii: Floats
    left_out: LeftOut | None

    def __getitem__(self, some: Any) -> "Block":
        left_out = None if self.left_out is None else self.left_out[some]
        return replace(self, queries=self.queries[some], radii=self.radii[some], left_out=left_out)

    @cached_property
    def center(self) -> Floats:
        """The point about which all the queries' polynomials are expanded."""
        return np.sort(self.queries, axis=0)[len(self.queries) // 2]

    def in_bandwidths(self) -> "Block":
        """The same block in units of its model's bandwidth."""
        bandwidth = self.model.bandwidth
        return replace(
            self,
            model=replace(self.model, bandwidth=1.0),
            rows=replace(self.rows, points=self.rows.points / bandwidth),
            queries=self.queries / bandwidth,
            radii=self.radii / bandwidth,
        )

    def with_ridge(self, k: float) -> "Block":
        return replace(self, model=replace(self.model, k=k))

    def hidden(self, rows: slice) -> Hidden:
        """What is left out of an array (queries, these rows)."""
        if self.left_out is None:
            return NOTHING_HIDDEN
        return self.left_out.hidden(self.row_numbers[rows])

    def weights(self) -> Floats:
        """The weight (queries, rows) of one copy of each row, from plain differences."""
        squares = cdist(self.queries, self.rows.points, "sqeuclidean")
        hidden = self.hidden(slice(None))
        squares[hidden.index] = np.where(hidden.share_kept > 0, squares[hidden.index], np.inf)
        plain = self.model.kernel.weights(squares, self.radii)
        plain[hidden.index] *= hidden.share_kept
        if (self.rows.robustness == 1).all():
            return plain
        robust = plain * self.rows.robustness
        # A neighbourhood with nothing but outliers has only them to go by.
        return np.where(robust.any(axis=1, keepdims=True), robust, plain)

    def ridge_root(self, queries: Floats) -> Floats:
        """R (q, p − 1, p − 1) such that the ridge penalty is ‖R·c‖².

        The penalty is k·‖b‖², for the coefficients b other than the constant of the polynomial
        about the query, in units of the bandwidth. c are its coefficients about another point,
        from which `queries` are measured.
        """
        model = self.model
        n_queries, n_columns = queries.shape
        n_terms = count_terms(n_columns, model.degree)
        identity = np.broadcast_to(np.eye(n_terms), (n_queries, n_terms, n_terms))
        # Moving the origin leaves the quadratic coefficients as they are. The linear ones become
        # the gradient at the query.
        root = identity[:, 1:, 1:].copy()
        term_gradients = gradients(identity, queries, model.degree)
        root[:, :n_columns] = term_gradients[:, 1:].mT
        lengths = model.kernel.ridge_lengths(self.radii)
        term_degrees = exponents(n_columns, model.degree).sum(axis=1)
        term_units = lengths[:, None] ** term_degrees
        return np.sqrt(model.k) * root * term_units[:, :, None]

    def ridge_gradient(
        self, root: Floats, solved_query: Floats, coefficients: Floats, mean_squares: Floats
    ) -> Floats:
        """What the ridge adds to the value's derivative (q, t, d) in the log of each column's tau.

        The arrays leave out the constant term, and are for weights that sum to 1. A wider tau
        raises the total weight, by the `mean_squares` (q, d) of the distances, and the lengths.
        """
        products = (root @ solved_query[:, :, None]) * (root @ coefficients)
        powers = exponents(mean_squares.shape[1], self.model.degree)
        return -np.einsum("qpt,qpd->qtd", products, mean_squares[:, None] + 2 * powers)


def close_groups(queries: Floats, group: Indices, size: int) -> Iterator[Indices]:
    """Halve a group along its longest interquartile range, until no part is over `size`."""
    if len(group) > size:
        points = queries[group]
        # By its range, a heavy-tailed column would take every cut.
        stride = 1 + len(group) // size
        ordered = np.sort(points[::stride], axis=0)
        quarter = len(ordered) // 4
        axis = (ordered[-1 - quarter] - ordered[quarter]).argmax()
        order = np.argpartition(points[:, axis], len(group) // 2)
        for half in np.split(group[order], [len(group) // 2]):
            yield from close_groups(queries, half, size)
    elif len(group):
        yield group


def narrow_blocks(whole: Block, index: RowIndex) -> Iterator[tuple[Indices, Block]]:
    """Split a block of all rows into blocks whose queries can share a centre.

    Each has only the rows in its reach, and comes with its queries' indices in `whole`.
    """
    model = whole.model
    widest = _NARROW_BLOCK if model.degree == 2 or model.span is not None else _WIDE_BLOCK
    pending = [np.arange(len(whole.queries))]
    while pending:
        group = pending.pop()
        block = whole[group]
        rows = index.within(block.queries, model.kernel.reach(block.radii))
        row_numbers = whole.row_numbers[rows]
        low = block.queries.min(axis=0)
        high = block.queries.max(axis=0)
        is_wide = (high - low).max() > widest * model.kernel.bandwidths(block.radii).min()
        if is_wide and len(group) * len(row_numbers) > TILE_SIZE:
            # A cut at the midpoint, not the median, takes a stray query off in one step.
            axis = (high - low).argmax()
            x = block.queries[:, axis]
            is_low = (x < (low + high)[axis] / 2) | (x == low[axis])
            pending += [group[is_low], group[~is_low]]
        else:
            yield group, replace(block, rows=whole.rows[rows], row_numbers=row_numbers)
