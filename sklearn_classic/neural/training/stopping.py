"""The stopping rules, and the choice of the weights to return.

A run ends at a target loss, when the loss stops falling, after its last epoch, or by diverging.
Early stopping keeps the weights with the least validation loss, and a run that stops short those
with the least training loss. Any other run keeps its last weights.
"""

import math
from functools import partial

from ..network.forward import Network
from .records import Run

# An untrained network has a loss of about 1. A sound run may spike by a few orders of magnitude,
# so an epoch has diverged only once its loss has grown by this factor.
_EXPLOSION = 1e9
# A run has also diverged if it ends above this loss, and at over twice the loss that it began at.
_DIVERGED_LOSS = 1e4
# At a minimum, the noise of minibatches keeps the loss below factor·lowest + floor. A loss above
# that has risen: the run has not converged.
_NOISE_FACTOR = 1.25
_NOISE_FLOOR = 0.05
# A network has learned nothing while its loss is above this share of a constant prediction's.
_UNLEARNED_SHARE = 0.99


class Monitor:
    """Follows one run, epoch by epoch, until `stop_reason` is set."""

    def __init__(self, run: Run) -> None:
        start = run.network
        self.run = run
        self.losses: list[float] = []
        self.validation_losses: list[float] = []
        self.stop_reason: str | None = None

        # Divergence is judged on a few rows.
        self.sample = run.data.sample()
        self.first_loss = self.sample.objective(start, run.k)

        # Progress is judged by the monitored loss: that of the validation rows, if there are any.
        self.lowest = math.inf
        self.epochs_without_progress = 0
        # What that loss would be if X were ignored. Only the stopping rules need it.
        self.constant_loss = 0.0
        if run.has_stopping_rule:
            self.constant_loss = (run.validation or run.data).constant_loss(start)

        # The weights at the end of the best epoch, at its start, and at the end of the last one.
        self.best = start
        self.before_best = start
        self.previous = start
        self.best_loss = math.inf
        # Early stopping may return to the weights that it starts from, if they have been trained.
        if run.validation and run.checkpoint.epochs > 0:
            self.best_loss = run.validation.mean_loss(start)

    def end_epoch(self, network: Network, loss: float) -> None:
        """Record an epoch that had the training `loss`, and ended at `network`."""
        self.losses.append(loss)
        monitored = loss
        if self.run.validation:
            monitored = self.run.validation.mean_loss(network)
            self.validation_losses.append(monitored)
        if self.run.validation or self.run.has_stopping_rule:
            self._keep_best(network.copy(), monitored)
        tol = self.run.tol
        improved = tol is None or self.lowest - monitored > tol * self._tol_scale(monitored)
        self.epochs_without_progress = 0 if improved else self.epochs_without_progress + 1
        self.lowest = min(self.lowest, monitored)
        self.stop_reason = self._stop_reason(loss, monitored)

    @property
    def _targets_vary(self) -> bool:
        """Whether a constant prediction leaves a loss that `tol` can tell from 0."""
        return self.constant_loss > (self.run.tol or 0)

    def _tol_scale(self, loss: float) -> float:
        """What to multiply `tol` by, so that a slow start is not taken for convergence.

        A network first learns the mean target, and may then cross a long plateau. Until it has
        halved that constant prediction's loss, `tol` is relative to its distance from that loss.
        """
        if self._targets_vary and loss > self.constant_loss / 2:
            return min(1.0, abs(self.constant_loss - loss))
        return 1.0

    def _keep_best(self, network: Network, monitored: float) -> None:
        if monitored < self.best_loss:
            self.best = network
            # Early stopping has no use for a second copy of the weights.
            self.before_best = network if self.run.validation else self.previous
            self.best_loss = monitored
        self.previous = network

    def _stop_reason(self, loss: float, monitored: float) -> str | None:
        is_bounded = loss < _EXPLOSION * max(self.first_loss, 1)  # False for NaN too.
        if not (is_bounded and math.isfinite(monitored)):
            return "diverged"
        if self.run.target_loss is not None and loss < self.run.target_loss:
            return "target_loss"
        if self.epochs_without_progress >= self.run.patience:
            return "tol"
        return "max_iter" if len(self.losses) == self.run.max_epochs else None

    @property
    def loss_rose(self) -> bool:
        """Whether the training loss has ended clearly above its lowest."""
        return self.losses[-1] > _NOISE_FACTOR * min(self.losses) + _NOISE_FLOOR

    @property
    def learned_nothing(self) -> bool:
        """Whether the monitored loss has never been clearly below a constant prediction's."""
        return self._targets_vary and self.lowest > _UNLEARNED_SHARE * self.constant_loss

    @property
    def stopped_short(self) -> bool:
        """Whether the run had a stopping rule, and ended without converging by it."""
        if self.stop_reason == "tol":
            rose = self.loss_rose and not self.run.validation
            return self.run.target_loss is not None or rose or self.learned_nothing
        return self.stop_reason == "max_iter" and self.run.has_stopping_rule

    def final_network(self, last: Network) -> Network:
        """The weights to return, from a run that has stopped at `last`."""
        if self.run.validation:
            return self.best
        # One-epoch runs are steps of the caller's own loop, so they are never rolled back.
        if not self.stopped_short or len(self.losses) == 1:
            return last
        objective = partial(self.run.data.objective, k=self.run.k)
        if objective(last) <= self.best_loss:
            return last
        # The training loss is a mean over the epoch, so its first weights may be the better.
        return min([self.best, self.before_best, last], key=objective)

    def has_diverged(self, final: Network) -> bool:
        """Checks the final weights too, since an epoch's loss does not see its last step."""
        limit = max(_DIVERGED_LOSS, 2 * self.first_loss)
        return self.stop_reason == "diverged" or not self.sample.mean_loss(final) < limit
