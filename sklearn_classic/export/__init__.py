"""Fitted models in forms that other programs read: ONNX graphs, and the files of skops.

- `convert` has `to_onnx`, which lists the steps. `registry` tells skl2onnx of our estimators.
- `linear`, `svm`, `neural`, `calibrated` and `labels` write their graphs, through `graph`.
- `refusals` names the steps that have no faithful graph, and `workarounds` mends skl2onnx's own.
- `inputs` declares the graph's inputs, and `check` runs it against the model.
- `trust` is for skops.
"""

from .convert import to_onnx
from .trust import trusted_types

__all__ = ["to_onnx", "trusted_types"]
