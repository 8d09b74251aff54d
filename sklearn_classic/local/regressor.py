"""Locally weighted regression with a given, or a default, neighbourhood."""

from typing import ClassVar

from ..core.arrays import Data
from ..core.validation.parameters import Rule
from .bandwidth.default import Neighbourhood, default_neighbourhood
from .base import LocalRegressor
from .neighbourhood import GivenNeighbourhood
from .smoother.direct import RunOptions


class LocallyWeightedRegressor(GivenNeighbourhood, LocalRegressor):
    """Fit, for each query, a polynomial to the rows around it, and return its value there.

    At a query x the polynomial p minimises ``Σ sᵢ·exp(−‖xᵢ − x‖² / (2·tau²))·(yᵢ − p(xᵢ))²``,
    where s is `sample_weight`. With `span` the weights are tricube instead, which is LOESS. Where
    the local problem is singular, the fit takes the minimum-norm slopes.

    With neither `tau` nor `span`, the neighbourhood is chosen from the data, the slopes get a small
    ridge, and the bands allow for smoothing bias and unequal noise.

    Parameters
    ----------
    tau : float, array-like of shape (n_features,) or None, default=None
        The bandwidth, in the columns' units. With neither `tau` nor `span`, leave-one-out error
        on a sample of the rows chooses a span, or a tau in proportion to each column's spread.
    span : float or None, default=None
        In place of `tau`: weights reach zero at the ⌊span·n⌋-th nearest row, counted by weight, on
        columns divided as `scaling` says. Unequal fractional weights are not rounded. Past 1, they
        reach zero at √span times the distance to the farthest row.
    degree : {0, 1, 2}, default=1
        Of the local polynomial, which may have up to 500 coefficients.
    robust_iter : int, default=0
        How many times to refit with bisquare weights of the residuals, to discount outliers in y.
        It is refused where y takes only two values.
    noise : {"auto", "constant", "local"}, default="auto"
        Whether standard errors and bands take one noise variance, or one that changes along x.
        "auto" is "local", but "constant" with a given `tau` or `span` unless `weights` is
        "sampling".
    surface : {"auto", "exact", "interpolate"}, default="auto"
        "exact" solves at each query. "interpolate", for one or two columns, solves on a grid at
        `fit`; it stays within about 2e-4 (one column) or 2e-3 (two) standard deviations of y of
        the exact fit. "auto" interpolates where it can, above 50,000 distinct rows.
    k : float or None, default=None
        A ridge, and not a count of neighbours, which `span` sets. Each query minimises its weighted
        mean squared error plus ``k·‖c‖²``, over the coefficients c other than the constant, with
        distances in units of tau or of the span's radius. It keeps far queries from wild
        extrapolation. None is 0 with a given `tau` or `span`, and otherwise 0.003.
    scaling : {"std", "trimmed"} or None, default="std"
        What a given `span` divides each column by: its standard deviation, its 10% trimmed one
        (R's ``normalize=TRUE``), or nothing.
    weights : {"frequency", "precision", "sampling"} or None, default=None
        Whether `sample_weight` counts rows, holds inverse variances as in R's ``loess``, or holds
        survey weights, whose errors are a sandwich. With the last two a span counts each row once,
        and bands do not depend on the weights' scale. None fits as "frequency" does, but refuses
        bands, standard errors and `diagnostics` unless every weight is 0 or 1.
    n_jobs : int or None, default=None
        The number of joblib workers that share the queries. None uses as many threads as BLAS.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    tau_ : float, ndarray of shape (n_features,) or None
        The bandwidth in use; None if a span is.
    span_ : float or None
        The span in use; None if a tau is.
    scale_ : ndarray of shape (n_features,) or None
        What the span divides each column by; None with a tau.
    k_ : float
        The ridge in use.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only where X has column names.

    See Also
    --------
    LocallyWeightedRegressorCV : Chooses `tau` or `span` by exact leave-one-out error.
    sklearn.neighbors.KNeighborsRegressor : A local mean of a fixed number of rows.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_classic import LocallyWeightedRegressor
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = LocallyWeightedRegressor(tau=0.1).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 6], [np.pi / 2]]).round(2)
    array([0.5, 1. ])
    >>> model.local_slopes([[np.pi]]).round(2)
    array([[-1.]])
    """

    _rules: ClassVar[dict[str, Rule]] = LocalRegressor._rules | GivenNeighbourhood._rules

    def __init__(
        self,
        tau: Data = None,
        *,
        span: float | None = None,
        degree: int = 1,
        robust_iter: int = 0,
        noise: str = "auto",
        surface: str = "auto",
        k: float | None = None,
        scaling: str | None = "std",
        weights: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            degree=degree,
            robust_iter=robust_iter,
            noise=noise,
            surface=surface,
            k=k,
            scaling=scaling,
            weights=weights,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.tau = tau
        self.span = span

    def _default_neighbourhood(self, options: RunOptions) -> Neighbourhood:
        sample = self._units_.sample(self._rows_)
        is_robust = self.robust_iter > 0
        return default_neighbourhood(sample, self._model(), is_robust, options)
