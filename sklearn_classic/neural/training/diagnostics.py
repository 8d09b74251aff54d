"""What to tell the caller about unscaled features, and about runs that stop short."""

from collections.abc import Sequence

import numpy as np

from ...core.reporting import warn
from ...core.validation.columns import column_label
from .dataset import Dataset
from .stopping import Monitor

# Bounds on a column's mean absolute value. Raw 8-bit pixels train; years and prices do not.
_SMALLEST_SIZE = 1e-3
_LARGEST_SIZE = 256.0
# Fewer rows than this, as in the first chunk of a stream, may all be near 0 by chance.
_FEW_ROWS = 10


def warn_if_unscaled(data: Dataset, names: Sequence[str] | None) -> None:
    """Warn if X is too large or too small for the initial weights."""
    rows = data.X[data.sample().rows].astype(np.float64)
    sizes = abs(rows).mean(axis=0)
    largest = int(sizes.argmax())
    too_small = rows.shape[0] >= _FEW_ROWS and 0 < sizes[largest] < _SMALLEST_SIZE
    if too_small or sizes[largest] > _LARGEST_SIZE:
        warn(
            f"The largest values of X, in {column_label(names, largest)}, are about "
            f"{sizes[largest]:.2g}. A network learns poorly unless its columns are of about unit "
            "size: set standardize='auto'."
        )


def stop_advice(monitor: Monitor) -> str | None:
    """What to change if the run failed to converge; otherwise None."""
    if not monitor.stopped_short:
        return None
    if monitor.loss_rose:
        return (
            f"the loss rose from {min(monitor.losses):.4g} to {monitor.losses[-1]:.4g}, so the "
            "best weights were kept. Lower eta, or raise batch_size."
        )
    ran_out = monitor.stop_reason == "max_iter"
    ending = f"it reached max_iter={len(monitor.losses)}" if ran_out else "progress stalled"
    ending += f" at a loss of {monitor.losses[-1]:.4g}"
    if not ran_out and monitor.run.target_loss is not None:
        ending += f", above target_loss={monitor.run.target_loss:g}"
    if monitor.learned_nothing:
        return (
            f"{ending}, and has done no better than a constant. It may be on a plateau. Raise "
            "max_iter with tol=None to cross it, change eta or random_state, add hidden units, or "
            "lower k. If none of that helps, X may say nothing about y."
        )
    if not ran_out:
        return f"{ending}. Set tol=None to go on, add hidden units, or change eta."
    overfitting = (
        "A training loss that keeps falling may be overfitting, which more training makes worse: "
        "raise k or set early_stopping=True, and compare on held-out rows. "
    )
    return (
        f"{ending}. {'' if monitor.validation_losses else overfitting}Raise max_iter or eta if the "
        "held-out loss is still falling, or set tol=None and no target_loss to run a fixed number "
        "of epochs."
    )
