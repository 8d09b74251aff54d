"""The weights W and the moments ΦᵀWΦ and ΦᵀWy of a block of queries, each by a matrix product.

Φ holds the rows' polynomial terms, and W one query's weights. An iteratively reweighted fit keeps
a tile, and passes it to `local_moments` in each iteration with its working weights.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, row_slices
from .block import TILE_SIZE, Block
from .polynomial import Basis, count_terms, pairs, terms
from .sample import Sample


@dataclass(frozen=True)
class Tile:
    """Consecutive rows of a block, their `terms` (p, rows) about its centre, and their `weights`.

    The weights (queries, rows) are the kernel's. Those of the rows themselves multiply them.
    """

    rows: Sample
    terms: Floats
    weights: Floats

    @cached_property
    def factors(self) -> tuple[Floats, Floats]:
        """The terms times the rows' own weights, and the terms followed by the targets."""
        return self.terms * self.rows.weights, np.vstack([self.terms, self.rows.targets.T])

    @cached_property
    def products(self) -> Floats:
        """Each row's products of the two factors, over the upper triangle."""
        left, right = self.factors
        first, second = pairs(len(left), len(right))
        products = left[first]
        products *= right[second]
        return products


class Moments(NamedTuple):
    """For each query, the Gram matrix ΦᵀWΦ (q, p, p) and the right-hand side ΦᵀWy (q, p, t)."""

    gram: Floats
    right_side: Floats


def weight_tiles(block: Block, basis: Basis) -> Iterator[Tile]:
    """The block's rows, in tiles that stay in cache."""
    queries = block.queries - block.center
    kernel = block.model.kernel
    # slope·(‖x − q‖² − shift) is the product of `left` and the column (1, x, ‖x‖²) of `right`.
    slope, shift = kernel.slope_and_shift(block.radii)
    constant = np.square(queries).sum(axis=1) - shift
    left = slope[:, None] * np.column_stack([constant, -2 * queries, np.ones(len(queries))])
    # Each row has a weight for each query, and its terms both plain and weighted.
    height = max(len(queries), 2 * count_terms(queries.shape[1], basis.degree))
    for part in row_slices(len(block.rows), height, TILE_SIZE * left.itemsize):
        rows = block.rows[part]
        right = np.ones((left.shape[1], len(rows)))
        points = np.subtract(rows.points.T, block.center[:, None], out=right[1:-1])
        np.einsum("jm,jm->m", points, points, out=right[-1])
        argument = left @ right
        hidden = block.hidden(part)
        # A row that is left out may be so near that its weight overflows.
        argument[hidden.index] = 0
        weights = kernel.profile(argument)
        weights[hidden.index] = hidden.share_kept
        # Up to degree 1, the terms are the first rows of `right`.
        all_terms = terms(points.T, degree=2).T if basis.degree == 2 else right
        yield Tile(rows, all_terms[basis.kept], weights)


def local_moments(tiles: Iterable[Tile], working: Floats | None = None) -> Moments:
    """Sum each query's moments over the tiles.

    `working` weights take the place of a single tile's own.
    """
    sums = np.zeros(())
    for tile in tiles:
        left, right = tile.factors
        first, second = pairs(len(left), len(right))
        weights = tile.weights if working is None else working
        # Forming each row's products of terms pays only if enough queries share them.
        if len(tile.weights) >= len(left) // 2:
            sums = sums + weights @ tile.products.T
        else:
            sums = sums + [((left * row) @ right.T)[first, second] for row in weights]
    # Only the upper triangle of [ΦᵀWΦ, ΦᵀWy] was summed. Look up each entry's place among the sums.
    places = np.zeros((len(left), len(right)), dtype=np.intp)
    places[first, second] = np.arange(len(first))
    upper_places, right_side_places = np.hsplit(places, [len(left)])
    gram_places = np.maximum(upper_places, upper_places.T)
    return Moments(gram=sums[:, gram_places], right_side=sums[:, right_side_places])
