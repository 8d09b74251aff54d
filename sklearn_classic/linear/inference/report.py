"""From a fit and a request to estimates: their covariance, their distribution and their title."""

from dataclasses import replace

import numpy as np

from .covariances.rows import TrainingRows
from .covariances.sandwich import sandwich
from .estimates import Estimates
from .fits.protocol import Fit, Slopes
from .hypotheses import JointTest, joint_test
from .request import Request

# The work of a joint test under CR2 grows as the fourth power of its terms. Past this many, it
# takes far longer than the rest of the table.
_MOST_CR2_SLOPES = 50


def estimates_for(fit: Fit, request: Request, rows: TrainingRows | None) -> Estimates:
    """The estimates that were requested. A robust covariance needs the `rows`."""
    # 1. Start from the model's own covariance.
    estimates = fit.estimates(rows)

    # 2. Replace it by a sandwich.
    if request.is_robust:
        assert rows is not None
        estimates = _with_sandwich(estimates, fit, request, rows)

    # 3. Choose between t and z. Without clusters, t has the residual degrees of freedom.
    has_t_by_default = request.is_robust or np.isfinite(estimates.df)
    if not (has_t_by_default if request.use_t is None else request.use_t):
        estimates = replace(estimates, df=np.inf, satterthwaite=None)
    elif estimates.n_clusters is not None:
        estimates = replace(estimates, df=estimates.n_clusters - 1.0)
    else:
        estimates = replace(estimates, df=estimates.statistics["n_obs"] - fit.rank)

    # 4. Test all the slopes, by that same distribution.
    slopes = fit.slopes
    if slopes is None:
        return estimates
    overall = _overall_test(estimates, slopes, request)
    footer = {"f_statistic": overall.statistic, "f_p_value": overall.p_value}
    if overall.df_denominator is None:
        footer["f_statistic"] = overall.statistic / slopes.rank if slopes.rank else np.nan
    return replace(estimates, statistics=estimates.statistics | footer)


def _with_sandwich(
    estimates: Estimates, fit: Fit, request: Request, rows: TrainingRows
) -> Estimates:
    robust = sandwich(request, fit.bread, rows, estimates.statistics["n_obs"])
    estimates = replace(
        estimates,
        root=robust.root,
        unmeasured=robust.unmeasured * fit.noise_std,
        n_clusters=robust.n_clusters,
        satterthwaite=robust.satterthwaite,
    )
    return estimates.without_likelihood(
        f"under {request.option_needing_data}. Use test(terms), which does."
    )


def _overall_test(estimates: Estimates, slopes: Slopes, request: Request) -> JointTest:
    if not request.is_robust:
        return joint_test(slopes.chi_square, slopes.rank, estimates.df)
    if (
        slopes.terms is None
        or not estimates.is_measured[slopes.terms].all()
        or (estimates.n_clusters is not None and slopes.rank >= estimates.n_clusters)
        or (estimates.satterthwaite is not None and slopes.rank > _MOST_CR2_SLOPES)
    ):
        return joint_test(np.nan, slopes.rank, estimates.df)
    return estimates.joint_test(slopes.terms, slopes.rank)


def covariance_words(request: Request, estimates: Estimates, rows: TrainingRows | None) -> str:
    """The part of a table's title that names its covariance."""
    if request.is_clustered:
        name = "CR2" if request.cov_type == "cluster" else request.cov_type
        return f"{name} cluster covariance over {estimates.n_clusters:,} groups"
    is_uncorrected = request.is_robust and rows is not None and rows.leverage is None
    remark = " (the same as HC0)" if is_uncorrected and request.cov_type != "HC0" else ""
    return f"{request.cov_type} covariance{remark}"
