"""Minimise mean loss + k·‖w‖² by minibatch stochastic gradient descent, an epoch at a time.

Each epoch shuffles the rows, and takes one optimizer step on the backpropagated gradient of each
minibatch.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from .diagnostics import stop_advice
from .epochs import NetworkStack
from .records import Run, TrainingResult
from .stopping import Monitor


def train(runs: Sequence[Run], report: Callable[[float], None]) -> list[TrainingResult]:
    """Train the runs in lockstep. When one stops, the others go on as a smaller stack.

    Overflow raises nothing: it ends that run as "diverged". `report` gets each epoch's loss.
    """
    with np.errstate(all="ignore"):
        monitors = [Monitor(run) for run in runs]
        current = [_from_latest(run) for run in runs]
        while active := [i for i, monitor in enumerate(monitors) if not monitor.stop_reason]:
            stack = NetworkStack([current[i] for i in active])
            _train_until_one_stops(stack, [monitors[i] for i in active], report)
            for i, run in zip(active, stack.current_runs(), strict=True):
                current[i] = run
        return list(map(_result, current, monitors))


def _from_latest(run: Run) -> Run:
    """Early stopping goes on from its last weights, not from the best ones that it returned."""
    if not (run.validation and run.checkpoint.latest):
        return run
    return replace(run, network=replace(run.network, parameters=run.checkpoint.latest))


def _train_until_one_stops(
    stack: NetworkStack, monitors: Sequence[Monitor], report: Callable[[float], None]
) -> None:
    while not any(monitor.stop_reason for monitor in monitors):
        losses = stack.epoch(len(monitors[0].losses))
        for monitor, network, loss in zip(monitors, stack.networks, losses, strict=True):
            monitor.end_epoch(network, loss)
        report(losses[0])


def _result(run: Run, monitor: Monitor) -> TrainingResult:
    final = monitor.final_network(run.network)
    arrays = chain(run.network.parameters, *run.checkpoint.optimizer_state)
    is_finite = all(np.isfinite(array).all() for array in arrays)
    has_diverged = monitor.has_diverged(final) or not is_finite
    latest = run.network.parameters if run.validation else None
    return TrainingResult(
        network=final,
        checkpoint=replace(run.checkpoint, latest=latest),
        losses=monitor.losses,
        validation_losses=monitor.validation_losses,
        stop_reason="diverged" if has_diverged else str(monitor.stop_reason),
        advice=stop_advice(monitor),
    )
