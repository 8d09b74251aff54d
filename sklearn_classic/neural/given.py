"""Checking a network that the caller wrote down, or trained elsewhere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Data, Floats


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
        if layer and len(W) != len(biases[layer - 1]):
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


def check_classes(classes: Data, n_outputs: int) -> NDArray[Any]:
    """The labels that `n_outputs` output units stand for."""
    if n_outputs == 2:
        raise ValueError(
            "Two classes take one output unit, but the last layer of coefs has two. Subtract the "
            "first unit's weights and bias from the second's."
        )
    n_classes = max(2, n_outputs)
    labels = np.arange(n_classes) if classes is None else np.array(classes)
    if labels.shape != (n_classes,) or not np.array_equal(labels, np.unique(labels)):
        raise ValueError(
            f"classes must be {n_classes} distinct labels in sorted order; got {classes!r}."
        )
    return labels
