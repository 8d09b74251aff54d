"""What the tests of inference share: statsmodels' fits, and the comparison with them."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from sklearn_classic import LeastSquaresRegressor, LogisticClassifier

COVARIANCES = ["nonrobust", "HC0", "HC1", "HC2", "HC3", "CR1"]
each_covariance = pytest.mark.parametrize("cov_type", COVARIANCES)
each_clustered = pytest.mark.parametrize("cov_type", ["CR1", "cluster"])
# With CR2, which statsmodels lacks.
every_covariance = pytest.mark.parametrize("cov_type", [*COVARIANCES, "cluster"])
each_model = pytest.mark.parametrize("kind", [LeastSquaresRegressor, LogisticClassifier])


def clusters(n_rows):
    return np.arange(n_rows) ** 2 // 7 % 23


def summarised(model, cov_type, *data, **options):
    """The summary of a fit that has been through a pickle, after a pickle of its own."""
    model = pickle.loads(pickle.dumps(model.fit(*data)))
    if cov_type in ("cluster", "CR1"):
        options.setdefault("groups", clusters(len(data[1])))
    if len(data) > 2:
        options.setdefault("weights", "frequency")
    summary = model.summary(
        *(() if cov_type == "nonrobust" else data), cov_type=cov_type, **options
    )
    return pickle.loads(pickle.dumps(summary))


def fitted(peer, cov_type="nonrobust", groups=None):
    """statsmodels' fit under the same covariance."""
    options = {} if isinstance(peer, sm.WLS) else {"disp": False, "tol": 1e-12}
    if cov_type == "CR1":
        cov_type = "cluster"
        options["cov_kwds"] = {"groups": clusters(len(peer.endog)) if groups is None else groups}
    if cov_type != "nonrobust":
        options["use_t"] = True
    return peer.fit(cov_type=cov_type, **options)


def peer_of(kind, X, y):
    return (sm.OLS if kind is LeastSquaresRegressor else sm.Logit)(1.0 * y, sm.add_constant(X))


def assert_agrees(summary, peer, level=0.95):
    columns = {"estimate": "params", "std_error": "bse", "statistic": "tvalues"}
    for ours, theirs in (columns | {"p_value": "pvalues"}).items():
        assert_allclose(getattr(summary, ours), getattr(peer, theirs).T.ravel(), rtol=1e-6)
    # A bound may be nearly 0, so its distance from the estimate is compared.
    reaches = peer.conf_int(1 - level).reshape(-1, 2) - peer.params.T.reshape(-1, 1)
    bounds = np.c_[summary.lower, summary.upper]
    assert_allclose(bounds - summary.estimate[:, None], reaches, rtol=1e-6)
    assert_allclose(summary.covariance, peer.cov_params(), rtol=1e-6, atol=1e-10)
    expected = {"n_obs": peer.nobs, "log_likelihood": peer.llf, "aic": peer.aic, "bic": peer.bic}
    if hasattr(peer, "rsquared"):
        expected |= {
            "r_squared": peer.rsquared,
            "adjusted_r_squared": peer.rsquared_adj,
            "residual_std": np.sqrt(peer.scale),
            "f_statistic": peer.fvalue,
            "f_p_value": peer.f_pvalue,
        }
    else:
        expected |= {
            "deviance": -2 * peer.llf,
            "null_deviance": -2 * peer.llnull,
            "pseudo_r_squared": peer.prsquared,
        }
    assert summary.fit_statistics == pytest.approx(expected)
