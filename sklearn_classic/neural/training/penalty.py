"""The strength of the penalty, where the caller leaves it out."""

import math

from .dataset import Dataset

# A stronger penalty keeps a network from fitting even a few clean rows, such as those of XOR.
_LARGEST_K = 0.01


def default_penalty(data: Dataset) -> float:
    """√d / (2·Σs) for d standardised columns: a fixed Gaussian prior, which more rows outweigh.

    A column of less than unit variance counts as that share of a column. So the thousands of rare
    words in TF-IDF, which need large weights, together count as one.
    """
    return min(_LARGEST_K, math.sqrt(data.effective_columns) / (2 * float(data.total_weight)))
