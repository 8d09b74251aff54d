"""Wald's tests of one coefficient or of several, and the tests that compare nested fits.

They are defined as statsmodels' `wald_test`, `compare_f_test` and `compare_lr_test` are.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from ...core.arrays import Floats
from ..factorization.limits import BACKWARD_ERROR, SUM_ROUNDING

# Some releases of SciPy have no t quantile at infinity; this far out it is the normal one.
_NORMAL_DF = 1e10


class TermTests(NamedTuple):
    """For each term, its test's signed statistic and the ends of its interval."""

    statistic: Floats
    lower: Floats
    upper: Floats


def quantile(df: Floats | float, level: float) -> Any:
    """The half-width of an interval of coverage `level`, in standard errors."""
    return stdtrit(np.minimum(df, _NORMAL_DF), (1 + level) / 2)


def p_values(statistic: Floats, df: Floats) -> Floats:
    """Of two-sided t tests, or of z tests where `df` is infinite."""
    return 2 * stdtr(df, -np.abs(statistic))


def wald_tests(
    estimate: Floats, std_error: Floats, df: Floats, level: float, null_value: float
) -> TermTests:
    half_width = quantile(df, level) * std_error
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = (estimate - null_value) / std_error
    return TermTests(statistic, estimate - half_width, estimate + half_width)


@dataclass(frozen=True, repr=False)
class JointTest:
    """The result of `Summary.test` or `Summary.compare`.

    Attributes
    ----------
    statistic : float
        F, or chi-square.
    df : int
        The number of restrictions that are tested.
    p_value : float
    df_denominator : float or None
        The denominator's degrees of freedom in an F test; None in a chi-square test.
    """

    statistic: float
    df: int
    p_value: float
    df_denominator: float | None = None

    def __repr__(self) -> str:
        name = (
            f"F({self.df}, {self.df_denominator:.7g})"
            if self.df_denominator
            else f"chi2({self.df})"
        )
        return f"{name} = {self.statistic:.4g}, p_value = {self.p_value:.4g}"


def joint_test(chi_square: float, df: int, df_denominator: float) -> JointTest:
    """The F test of chi_square / df or, where `df_denominator` is infinite, the chi-square test."""
    if np.isinf(df_denominator):
        return JointTest(float(chi_square), df, float(chdtrc(df, chi_square)))
    ratio = float(chi_square / df) if df else np.nan
    return JointTest(ratio, df, float(fdtrc(df, df_denominator, ratio)), float(df_denominator))


def hotelling_test(chi_square: float, df: int, wishart_df: float) -> JointTest:
    """Hotelling's T² test: the covariance is as uncertain as a Wishart of `wishart_df` is."""
    df_denominator = wishart_df - df + 1
    if not df_denominator > 0:
        return JointTest(np.nan, df, np.nan)
    return joint_test(chi_square * df_denominator / wishart_df, df, df_denominator)


def wald_statistic(estimate: Floats, root: Floats, df: int) -> float:
    """bᵀV⁻¹b for the covariance V = root·rootᵀ, of rank `df`. NaN if its rank is less."""
    lengths = np.linalg.norm(root, axis=1)
    lengths[lengths == 0] = np.inf
    directions, values, _ = np.linalg.svd(root / lengths[:, None], full_matrices=False)
    if not 0 < df <= np.count_nonzero(values > BACKWARD_ERROR):
        return np.nan
    return float(np.square((estimate / lengths) @ directions[:, :df] / values[:df]).sum())


@dataclass(frozen=True)
class Likelihood:
    """What a comparison needs of a fit. Fits to the same targets and weights have equal `totals`.

    `df` is that of the noise's variance, and infinite where there is none to estimate.
    """

    model: str
    value: float
    n_obs: float
    n_parameters: int
    df: float
    totals: Floats


def compare_nested(larger: Likelihood, smaller: Likelihood) -> JointTest:
    """The F test for least squares, else the likelihood-ratio test."""
    if larger.model != smaller.model:
        raise ValueError(f"compare needs fits of one kind; got {larger.model} and {smaller.model}.")
    ours, theirs = [np.append(fit.totals, fit.n_obs) for fit in (larger, smaller)]
    if len(ours) != len(theirs) or not np.allclose(ours, theirs, rtol=SUM_ROUNDING, atol=0):
        raise ValueError(
            "compare needs two fits to the same rows, y and weights. These differ: look for rows "
            "that only one of them dropped."
        )
    df = larger.n_parameters - smaller.n_parameters
    gain = larger.value - smaller.value
    if df <= 0:
        raise ValueError(
            f"compare needs a smaller fit, nested in this one; it has {smaller.n_parameters} "
            f"coefficients, and this one {larger.n_parameters}. Call larger.compare(smaller)."
        )
    if gain < -SUM_ROUNDING * larger.n_obs:
        raise ValueError(
            "The smaller fit has the higher likelihood, so it is not nested in this one. "
            "Compare them by aic or bic."
        )
    gain = max(gain, 0)
    if np.isinf(larger.df):
        return joint_test(2 * gain, df, larger.df)
    # The normal log-likelihood is −n/2·ln(residual sum of squares) plus a constant.
    return joint_test(larger.df * np.expm1(2 * gain / larger.n_obs), df, larger.df)
