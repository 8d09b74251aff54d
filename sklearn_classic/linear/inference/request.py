"""The caller's choices for a report, and the training data that some of them need."""

from dataclasses import dataclass
from typing import NamedTuple

from ...core.arrays import Data
from ...core.validation.parameters import BOOLEAN, FRACTION, NONE, one_of
from ...core.validation.weights import WEIGHTS, counts_rows

_CLUSTERED = ("cluster", "CR1")
_COV_TYPE = one_of("nonrobust", "HC0", "HC1", "HC2", "HC3", *_CLUSTERED)


class TrainingData(NamedTuple):
    """The arguments of the fit, as the caller gave them again. Each may be None."""

    X: Data
    y: Data
    sample_weight: Data = None
    offset: Data = None


@dataclass(frozen=True)
class Request:
    """The options of `summary`. `checked` makes one from the caller's."""

    level: float
    cov_type: str
    weights: str | None
    groups: Data
    method: str
    use_t: bool | None

    @classmethod
    def checked(
        cls,
        level: float = 0.95,
        cov_type: str = "nonrobust",
        weights: str | None = None,
        groups: Data = None,
        method: str = "wald",
        use_t: bool | None = None,
    ) -> "Request":
        FRACTION.check("level", level)
        _COV_TYPE.check("cov_type", cov_type)
        WEIGHTS.check("weights", weights)
        one_of("wald", "profile").check("method", method)
        (BOOLEAN | NONE).check("use_t", use_t)
        if weights == "sampling" and cov_type == "nonrobust":
            # A few heavy rows have much leverage, which HC3 allows for best.
            cov_type = "HC3"
        request = cls(float(level), cov_type, weights, groups, method, use_t)
        request._check_combination()
        return request

    def _check_combination(self) -> None:
        if self.is_clustered and self.groups is None:
            raise ValueError(
                f"cov_type={self.cov_type!r} needs groups: a label for each row's cluster."
            )
        if not self.is_clustered and self.groups is not None:
            raise ValueError(
                f"groups is for cov_type='cluster' or 'CR1'; cov_type is {self.cov_type!r}."
            )
        if self.method == "profile" and self.use_t:
            raise ValueError("method='profile' gives likelihood-ratio tests, so use_t cannot hold.")
        if self.method == "profile" and self.is_robust:
            raise ValueError(
                f"method='profile' trusts the likelihood, which {self.option_needing_data} does "
                "not. Choose one of them."
            )

    @property
    def is_robust(self) -> bool:
        return self.cov_type != "nonrobust"

    @property
    def is_clustered(self) -> bool:
        return self.cov_type in _CLUSTERED

    @property
    def counts_rows(self) -> bool:
        return counts_rows(self.weights)

    @property
    def option_needing_data(self) -> str | None:
        """The option that needs the training rows, as the caller wrote it, or None."""
        if self.weights == "sampling":
            return "weights='sampling'"
        if self.is_robust:
            return f"cov_type={self.cov_type!r}"
        return "method='profile'" if self.method == "profile" else None
