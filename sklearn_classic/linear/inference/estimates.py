"""Coefficients, or functions of them, with their covariance and the distribution of their tests."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.arrays import Floats, Indices, Mask
from ..factorization.limits import NEGLIGIBLE
from .covariances.root import Covariance
from .covariances.satterthwaite import Satterthwaite
from .hypotheses import JointTest, Likelihood, hotelling_test, joint_test, wald_statistic

_DEPENDENT = (
    "their columns are constant, or depend on each other. Drop one column of each dependent group, "
    "for instance with OneHotEncoder(drop='first')."
)


@dataclass(frozen=True)
class Estimates:
    """Raw coefficients `coef`, output by output, whose covariance is root·rootᵀ."""

    coef: Floats
    root: Floats
    estimable: Mask
    # The data do not determine these columns of coefficients, for the reason `cause`.
    null_space: Floats
    # A root of the part of the model's own covariance that a robust one leaves out.
    unmeasured: Floats
    statistics: dict[str, float]
    # Of the t tests, unless `satterthwaite` gives each its own. Infinity means z tests.
    df: float
    likelihood: Likelihood | None
    # Where there is no likelihood, this ends the sentence "compare does not hold …".
    why_no_likelihood: str = ""
    cause: str = _DEPENDENT
    n_clusters: int | None = None
    satterthwaite: Satterthwaite | None = None

    @classmethod
    def of(
        cls,
        coef: Floats,
        covariance: Covariance,
        estimable: Mask,
        likelihood: Likelihood,
        statistics: dict[str, float],
    ) -> "Estimates":
        """Estimates under the model's own covariance. The usual statistics precede its own."""
        shared = {
            "n_obs": likelihood.n_obs,
            "log_likelihood": likelihood.value,
            "aic": 2 * likelihood.n_parameters - 2 * likelihood.value,
            "bic": np.log(likelihood.n_obs) * likelihood.n_parameters - 2 * likelihood.value,
        }
        return cls(
            coef=coef,
            root=covariance.raw_root(),
            estimable=estimable,
            null_space=covariance.raw_null_space(),
            unmeasured=np.zeros((len(coef), 0)),
            statistics=shared | statistics,
            df=likelihood.df,
            likelihood=likelihood,
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Estimates":
        """The inverse of `asdict`, which gives the arrays and built-in types of a pickle."""
        likelihood = state["likelihood"]
        satterthwaite = state["satterthwaite"]
        records: dict[str, Any] = {
            "likelihood": likelihood and Likelihood(**likelihood),
            "satterthwaite": satterthwaite and Satterthwaite(**satterthwaite),
        }
        return cls(**state | records)

    @property
    def is_measured(self) -> Mask:
        """Which coefficients have no part of their variance left out."""
        left_out = np.square(self.unmeasured).sum(axis=1)
        measured = np.square(self.root).sum(axis=1)
        return np.asarray(left_out <= NEGLIGIBLE * measured)

    def df_of_terms(self, has_error: Mask) -> Floats:
        """Each term's degrees of freedom. NaN where it has no standard error."""
        df = np.where(has_error, self.df, np.nan)
        if self.satterthwaite is not None:
            for term in np.flatnonzero(has_error).tolist():
                df[term] = self.satterthwaite.df([term], rank=1)
        return df

    def joint_test(self, terms: Indices, rank: int) -> JointTest:
        """Wald's test that these terms, of which `rank` are independent, are all 0. May be NaN."""
        chi_square = wald_statistic(self.coef[terms], self.root[terms], rank)
        if self.satterthwaite is None or np.isnan(chi_square):
            return joint_test(chi_square, rank, self.df)
        return hotelling_test(chi_square, rank, self.satterthwaite.df(terms.tolist(), rank))

    def without_likelihood(self, why: str) -> "Estimates":
        return replace(self, likelihood=None, why_no_likelihood=why)

    def transformed(self, values: Floats, jacobian: Floats) -> "Estimates":
        """Functions of the coefficients, with their covariance by the delta method."""
        moves = jacobian @ self.null_space
        rounding = NEGLIGIBLE * np.abs(jacobian) @ np.abs(self.null_space)
        moves[np.abs(moves) <= rounding] = 0
        uses_unknown_term = jacobian[:, ~self.estimable].any(axis=1)
        functions = replace(
            self,
            coef=values,
            root=jacobian @ self.root,
            estimable=~np.asarray(uses_unknown_term & moves.any(axis=1)),
            null_space=moves,
            unmeasured=jacobian @ self.unmeasured,
            satterthwaite=self.satterthwaite and self.satterthwaite.transformed(jacobian),
        )
        return functions.without_likelihood(
            "for marginal effects or contrasts. Compare the models' own summaries."
        )
