"""What the SVMs that choose their own parameters share: a search over k and gamma."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.model_selection import ParameterGrid

from ...core.arrays import Floats
from ...core.reporting import warn, warn_unused
from ...core.validation.parameters import NONE, POSITIVE, Rule, integer, sequence_of
from ...model_selection.cross_validated import CV_RULES, CrossValidated, Sample
from ...model_selection.scoring import Metric
from ..base import KernelMachine
from ..dual.training_set import TrainingSet
from ..gamma import GAMMA, Gamma, plain_gamma
from .grid import GAMMA_MULTIPLES, spaced_ks


class KernelMachineCV(CrossValidated, KernelMachine):
    """An SVM with the parameters `ks` and `gammas`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **CV_RULES,
        "ks": integer(1) | sequence_of(POSITIVE),
        "gammas": sequence_of(GAMMA) | NONE,
    }

    ks: Any
    gammas: Any

    @property
    def _searches_multiples(self) -> bool:
        """Whether the gammas to try are multiples of the default one."""
        return self.kernel == "rbf" and self.gammas is None and self.gamma is None

    def _grid(
        self, training: TrainingSet, weights: Floats, score_unit: float = 1.0
    ) -> dict[str, list[Any]]:
        """The values of k and gamma to try, for scores of the size of `score_unit`."""
        if np.ndim(self.ks):
            ks = np.array(self.ks, dtype=float)
        else:
            ks = spaced_ks(self.ks, training, weights) / score_unit
        return {"k": ks.tolist(), **self._gamma_grid(training)}

    def _gamma_grid(self, training: TrainingSet) -> dict[str, list[Gamma]]:
        if self._searches_multiples:
            return {"gamma": [multiple * training.kernel.gamma for multiple in GAMMA_MULTIPLES]}
        if self.gammas is None:
            return {}
        if self.kernel not in ("rbf", "poly"):
            warn("gammas has no effect unless kernel is 'rbf' or 'poly'.")
            return {}
        warn_unused(self, ["gamma"], "when gammas is given")
        return {"gamma": [plain_gamma(gamma) for gamma in self.gammas]}

    def _search(
        self,
        cls: type[KernelMachine],
        grid: Mapping[str, list[Any]],
        sample: Sample,
        metric: Metric,
        split_params: Mapping[str, Any],
    ) -> None:
        """Score each candidate of the `grid` as a `cls`, and fit the best one to all rows."""
        candidates = list(ParameterGrid(grid))
        cache_size = self.cache_size / effective_n_jobs(self.n_jobs)
        model = self._plain(cls, cache_size=cache_size, verbose=False)
        if "n_jobs" in vars(model):  # The search has the workers.
            model.n_jobs = None
        outcomes = self._cross_validate(model, candidates, sample, self.cv, metric, split_params)
        if self._searches_multiples:
            multiples = ParameterGrid({**grid, "gamma": GAMMA_MULTIPLES})
            self.cv_results_["gamma_multiple"] = np.array([each["gamma"] for each in multiples])
        self._refit(cls, sample, outcomes)
