"""A network's initial weights: drawn at random, or given by the caller."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from ...core.arrays import Data, Floats
from .activations import Activation


def glorot_uniform(
    sizes: Sequence[int], activation: Activation, dtype: DTypeLike, rng: np.random.Generator
) -> list[Floats]:
    """Glorot (Xavier) initialisation, U(±√(6 / (fan in + fan out))), times the gain.

    `sizes` counts the inputs, and then the units of each layer.
    """
    shapes = list(pairwise(sizes))
    bounds = np.sqrt(6 / np.sum(shapes, axis=1))
    bounds[:-1] *= activation.gain
    weights = [rng.uniform(-r, r, shape) for r, shape in zip(bounds, shapes, strict=True)]
    biases = [rng.uniform(-r, r, size) for r, size in zip(bounds, sizes[1:], strict=True)]
    return [array.astype(dtype) for array in weights + biases]


def check_layers(coefs: Data, intercepts: Data) -> tuple[list[Floats], list[Floats]]:
    """Copies of the weights and biases: in float32 if they all were, and otherwise in float64."""
    weights = [W[:, None] if W.ndim == 1 else W for W in _arrays(coefs, "coefs")]
    biases = [np.atleast_1d(b) for b in _arrays(intercepts, "intercepts")]
    if not weights or len(weights) != len(biases):
        raise ValueError(
            "coefs and intercepts need one item for each layer, and at least one layer; "
            f"they have {len(weights)} and {len(biases)}."
        )
    for layer, (W, b) in enumerate(zip(weights, biases, strict=True)):
        if W.ndim != 2 or W.size == 0 or b.shape != W.shape[1:]:
            raise ValueError(
                f"coefs[{layer}] must be inputs by units, and intercepts[{layer}] must have one "
                f"value for each unit; their shapes are {W.shape} and {b.shape}."
            )
        if layer > 0 and len(W) != len(biases[layer - 1]):
            raise ValueError(
                f"coefs[{layer}] takes {len(W)} inputs, but the layer before it has "
                f"{len(biases[layer - 1])} units."
            )
    dtype = np.result_type(*weights, *biases)
    return [W.astype(dtype) for W in weights], [b.astype(dtype) for b in biases]


def _arrays(layers: Data, name: str) -> list[Floats]:
    try:
        arrays = [np.asarray(layer) for layer in layers]
        arrays = [a if a.dtype == np.float32 else a.astype(np.float64) for a in arrays]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must list an array of numbers for each layer ({error})."
        ) from None
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(f"{name} contains NaN or infinity.")
    return arrays
