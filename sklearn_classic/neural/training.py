"""A run of epochs: the schedule, the stopping rules, and noticing divergence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Floats
from .epochs import Learner, UpdateRule
from .examples import Examples
from .network import Network

# Random streams. Each epoch has its own, so that a run can resume from the seed and a count.
START_STREAM, SPLIT_STREAM, _FIRST_EPOCH_STREAM = range(3)

# The losses are about 1 for a network that knows nothing. A run has diverged if it ends above
# the first of these and worse than it began, or if any epoch grows by the second.
_HOPELESS_LOSS, _EXPLOSION = 1e4, 1e9
_PROBE_ROWS = 128


@dataclass(frozen=True)
class Plan:
    """The rate and length of a run. None turns a stopping rule off."""

    eta: float
    max_epochs: int
    cosine: bool = False
    target_loss: float | None = None
    tol: float | None = None
    patience: int = 1


@dataclass(frozen=True)
class Checkpoint:
    """All that the next epoch depends on, besides the data and the network.

    `latest` holds the parameters to go on from, where the network was set back to better ones.
    """

    seed: int
    epochs: int = 0
    steps: int = 0
    memory: Sequence[Sequence[Floats]] = ()
    latest: Sequence[Floats] | None = None


@dataclass(frozen=True)
class Run:
    network: Network
    checkpoint: Checkpoint
    losses: list[float]
    validation_losses: list[float]
    stop_reason: str


def train(
    start: Network,
    checkpoint: Checkpoint,
    examples: Examples,
    validation: Examples | None,
    rule: UpdateRule,
    plan: Plan,
    report: Callable[[float], None],
) -> Run:
    """Train a copy of `start`. With `validation`, return the network that did best on it.

    Overflow ends in a ValueError, so the caller may silence NumPy's warnings of it.
    """
    latest = checkpoint.latest if validation and checkpoint.latest else start.parameters
    learner = Learner(
        replace(start, parameters=latest), checkpoint.memory, checkpoint.steps, examples, rule
    )
    best = start if validation else learner.network
    best_loss = validation.mean_loss(start) if validation and checkpoint.epochs else math.inf
    probe = examples.sample(_PROBE_ROWS)
    first_loss = probe.mean_loss(start) + rule.k * start.squared_norm()
    n_batches = math.ceil(len(examples.rows) / rule.batch_size)

    losses: list[float] = []
    validation_losses: list[float] = []
    stall, stop_reason = _Stall(plan), None
    while stop_reason is None:
        stream = _FIRST_EPOCH_STREAM + checkpoint.epochs + len(losses)
        rng = np.random.default_rng([checkpoint.seed, stream])
        losses.append(learner.epoch(_rates(plan, len(losses), n_batches), rng))
        _require_stable(losses[-1] < _EXPLOSION * max(first_loss, 1), plan)
        if validation:
            validation_losses.append(validation.mean_loss(learner.network))
            _require_stable(math.isfinite(validation_losses[-1]), plan)
            if validation_losses[-1] < best_loss:
                best_loss = validation_losses[-1]
                best = replace(start, parameters=list(map(np.copy, learner.network.parameters)))
        report(losses[-1])
        stall.watch((validation_losses or losses)[-1])
        stop_reason = _stop_reason(plan, losses, stall)

    # The epoch's losses were all taken before its last step.
    _require_stable(probe.mean_loss(best) < max(_HOPELESS_LOSS, 2 * first_loss), plan)
    _require_stable(learner.is_finite(), plan)
    end = Checkpoint(
        checkpoint.seed,
        checkpoint.epochs + len(losses),
        learner.optimizer.steps,
        [kept.arrays for kept in learner.memory],
        learner.network.parameters if validation else None,
    )
    return Run(best, end, losses, validation_losses, stop_reason)


def _rates(plan: Plan, epoch: int, n_batches: int) -> Floats:
    """The learning rate of each step of an epoch."""
    if not plan.cosine:
        return np.full(n_batches, plan.eta)
    done = (epoch + np.arange(n_batches) / n_batches) / plan.max_epochs
    return plan.eta * (1 + np.cos(np.pi * done)) / 2


class _Stall:
    """Counts the epochs in a row that did not beat the lowest loss by `tol`."""

    def __init__(self, plan: Plan) -> None:
        self.tol = -math.inf if plan.tol is None else plan.tol
        self.lowest = math.inf
        self.epochs = 0

    def watch(self, loss: float) -> None:
        self.epochs = 0 if self.lowest - loss > self.tol else self.epochs + 1
        self.lowest = min(self.lowest, loss)


def _stop_reason(plan: Plan, losses: list[float], stall: _Stall) -> str | None:
    if plan.target_loss is not None and losses[-1] < plan.target_loss:
        return "target_loss"
    if stall.epochs >= plan.patience:
        return "tol"
    return "max_iter" if len(losses) == plan.max_epochs else None


def _require_stable(stable: bool, plan: Plan) -> None:
    if not stable:
        raise ValueError(
            f"Training diverged at eta={plan.eta:g}. Lower eta, and check the scaling of X: a "
            "network needs columns of about unit size, as StandardScaler makes them."
        )
