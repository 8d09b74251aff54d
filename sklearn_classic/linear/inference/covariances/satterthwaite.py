"""The degrees of freedom of CR2: Bell and McCaffrey's for one term, and HTZ for several.

The CR2 covariance of m terms is a sum over the clusters of ssᵀ, where s is a cluster's adjusted
gradient. For independent normal rows, let M[g, h] be the m × m covariance of cluster g's s with
cluster h's. Scale the terms so that Σ M[g, g] = I. Then the variances of the covariance's entries
sum to Σ tr(M[g, h]²) + (tr M[g, h])² over all pairs. A Wishart with η degrees of freedom has
m·(m + 1)/η for that sum, which gives η. For one term this is Satterthwaite's approximation.

In the notation of `bias_reduced`, with a = B^(−1/2)·Q·terms and b = aᵀF for each cluster,
M[g, h] = b[g]·diag(signs)·b[h]ᵀ, plus aᵀa where g = h.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....core.arrays import Floats, Mask, row_slices
from ...factorization.limits import MAX_TERMS

# A cluster with a leverage near 1 has a large b. Past this ‖b‖², its pair with itself would round
# away the other pairs in a sum over all of them.
_LARGE = 1e3
# The longest side of the Gram matrix of b: 200 MB. Past it, all pairs are summed one by one.
_LONGEST_GRAM = 2.5 * MAX_TERMS


@dataclass(frozen=True)
class Satterthwaite:
    """`terms` has a row for each term, in whitened coordinates.

    `adjusted` holds B^(−1/2)·Q, and `factors` holds F, as stacks of (clusters, rows, columns).
    """

    terms: Floats
    adjusted: Sequence[Floats]
    factors: Sequence[Floats]
    signs: Floats

    def transformed(self, jacobian: Floats) -> "Satterthwaite":
        return replace(self, terms=jacobian @ self.terms)

    def df(self, terms: Sequence[int], rank: int) -> float:
        """η for these terms, of which `rank` are independent. NaN if they have no variance."""
        # 1. Find b and M[g, g] for an orthonormal basis of the terms.
        basis = _basis(self.terms[terms], rank)
        a = [(stack @ basis.T).swapaxes(1, 2) for stack in self.adjusted]
        b = np.concatenate([each @ F for each, F in zip(a, self.factors, strict=True)])
        own = np.concatenate([each @ each.swapaxes(1, 2) for each in a])
        own += (b * self.signs) @ b.swapaxes(1, 2)

        # 2. Scale the terms.
        variances, vectors = np.linalg.eigh(own.sum(axis=0))
        if variances.min() <= 0:
            return np.nan
        scaling = vectors / np.sqrt(variances)
        b = scaling.T @ b
        own = scaling.T @ own @ scaling

        # 3. Sum over the pairs of clusters.
        total = _summed(own) + _over_different_clusters(b, self.signs)
        return rank * (rank + 1) / total


def _basis(terms: Floats, rank: int) -> Floats:
    """Orthonormal rows with the span of the terms, whatever their units."""
    lengths = np.linalg.norm(terms, axis=1, keepdims=True)
    lengths[lengths == 0] = np.inf
    return np.linalg.svd(terms / lengths, full_matrices=False)[2][:rank]


def _summed(M: Floats) -> float:
    """Σ tr(M²) + (tr M)² over a stack of matrices."""
    traces = np.trace(M, axis1=-2, axis2=-1)
    return float((M * M.swapaxes(-2, -1)).sum() + np.square(traces).sum())


def _over_different_clusters(b: Floats, signs: Floats) -> float:
    """The sum over pairs g ≠ h. Of its two forms, the Gram matrix is linear in the clusters."""
    n_clusters, n_terms, n_factors = b.shape
    if n_clusters <= n_factors or n_terms * n_factors > _LONGEST_GRAM:
        return _pair_by_pair(b, signs, np.ones(n_clusters, bool))
    is_large = np.einsum("gsa,gsa->g", b, b) > _LARGE
    return _pair_by_pair(b, signs, is_large) + _by_gram_matrix(b[~is_large], signs)


def _pair_by_pair(b: Floats, signs: Floats, is_chosen: Mask) -> float:
    """The sum over the pairs g ≠ h of which at least one is chosen."""
    chosen = np.flatnonzero(is_chosen)
    total = 0.0
    for batch in row_slices(len(chosen), len(b) * b.shape[1] ** 2):
        M = np.tensordot(b[chosen[batch]] * signs, b, axes=(2, 2)).swapaxes(1, 2)
        M[np.arange(len(M)), chosen[batch]] = 0
        # A pair with only one chosen cluster is met in just one of its two orders.
        total += _summed(M[:, is_chosen]) + 2 * _summed(M[:, ~is_chosen])
    return total


def _by_gram_matrix(b: Floats, signs: Floats) -> float:
    """The sum over all pairs g ≠ h, from K[s, a, t, c] = Σ b[g, s, a]·b[g, t, c] over g."""
    n_clusters, n_terms, n_factors = b.shape
    flat = b.reshape(n_clusters, n_terms * n_factors)
    K = (flat.T @ flat).reshape(n_terms, n_factors, n_terms, n_factors)
    products = np.einsum("satc,tasc->ac", K, K) + np.einsum("satc,satc->ac", K, K)
    with_itself = _summed((b * signs) @ b.swapaxes(1, 2))
    return float(signs @ products @ signs) - with_itself
