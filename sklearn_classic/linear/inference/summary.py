"""The table of a fit's coefficients with their uncertainty, as text, HTML or a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.pickling import migrated, versioned
from ...core.reporting import warn
from ...core.validation.parameters import number
from .estimates import Estimates
from .hypotheses import JointTest, Likelihood, TermTests, compare_nested, p_values, wald_tests
from .terms import listed, matching_terms

_COLUMNS = ("estimate", "std_error", "statistic", "p_value", "lower", "upper")
_UNMEASURED = (
    "they rest on the mean of a single cluster, or on a single row. The fit makes the residuals "
    "there sum to 0, so they say nothing of its noise."
)


@dataclass(frozen=True)
class _Basis:
    """What a table was made from, which its tests and contrasts need again."""

    estimates: Estimates
    level: float
    is_profiled: bool


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Coefficients with their standard errors, tests against 0 and confidence intervals.

    `summary`, `summarize` and `marginal_effects` make it. It prints as a table, and shows as HTML
    in a notebook.

    Attributes
    ----------
    names : ndarray of shape (n_terms,)
        The terms, intercept first. A multinomial fit has a run of them, named ``"class: term"``,
        for each class after the first.
    estimate, std_error, statistic, p_value, lower, upper : ndarray of shape (n_terms,)
        NaN for a term that cannot be estimated. All but `estimate` are NaN for one whose noise a
        robust covariance cannot measure, such as a cluster's own indicator. The tests are
        two-sided. Under ``method="profile"``, `statistic` is the signed root of the
        likelihood-ratio statistic.
    df : ndarray of shape (n_terms,)
        The degrees of freedom of each term's t test and interval. Infinite for a z test.
    covariance : ndarray of shape (n_terms, n_terms)
    fit_statistics : dict
        ``n_obs``, ``log_likelihood``, ``aic`` and ``bic``. Least squares adds ``r_squared``,
        ``adjusted_r_squared``, ``residual_std``, and ``f_statistic`` and ``f_p_value`` for all the
        slopes, which use the table's own distribution. Under ``cov_type="cluster"`` those two are
        NaN past 50 slopes: call `test`. Logistic regression adds ``deviance``, ``null_deviance``
        and McFadden's ``pseudo_r_squared``.

    See Also
    --------
    summarize : The summary of a model inside a Pipeline or a search.
    marginal_effects : The effects of the caller's own variables.

    References
    ----------
    Each statistic has its definition in statsmodels' `RegressionResults` or `LogitResults`.
    Under ``cov_type="cluster"`` the errors and tests are those of R's clubSandwich.

    Examples
    --------
    >>> from sklearn_classic import LeastSquaresRegressor
    >>> summary = LeastSquaresRegressor().fit([[0], [1], [2], [3]], [1, 3, 4, 8]).summary()
    >>> summary.names.tolist(), summary.std_error.round(3).tolist()
    (['intercept', 'x0'], [0.794, 0.424])
    """

    names: np.ndarray
    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    lower: Floats
    upper: Floats
    covariance: Floats
    fit_statistics: dict[str, float]
    _title: str
    # None in a summary that was saved without it.
    _basis: _Basis | None = None
    df: Floats = field(kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        return versioned(vars(self) | {"_basis": self._basis and asdict(self._basis)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrated(type(self), dict(state))
        if basis := state["_basis"]:
            estimates = Estimates.from_state(basis["estimates"])
            state["_basis"] = _Basis(**basis | {"estimates": estimates})
        self.__dict__.update(state)

    def test(self, terms: str | Sequence[str]) -> JointTest:
        """Test that several terms are all 0, by Wald's test under this summary's covariance.

        Parameters
        ----------
        terms : str or list of str
            A name, a shell pattern such as ``"rank_*"``, or a list of these. One that matches no
            term is tried on the names without their prefix, ``"class: "`` or ``"step__"``.
            Brackets are read as text first, so ``"rank[T.*]"`` matches ``"rank[T.2]"``.

        Returns
        -------
        result : record with ``statistic``, ``df``, ``p_value`` and ``df_denominator``
            An F test where the table has t tests, and otherwise chi-square. Under
            ``cov_type="cluster"`` it is Hotelling's approximation, clubSandwich's HTZ.

        Examples
        --------
        >>> from sklearn_classic import LeastSquaresRegressor
        >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0], [4, 0]], [1, 3, 4, 8, 9]
        >>> LeastSquaresRegressor().fit(X, y).summary().test("x*")
        F(2, 2) = 40.82, p_value = 0.02391
        """
        basis = self._checked_basis("test")
        indices = matching_terms(self.names.tolist(), terms)
        unknown = self.names[indices][np.isnan(self.estimate[indices])]
        if len(unknown) > 0:
            raise ValueError(
                f"The terms {listed(map(repr, unknown))} cannot be estimated, so they cannot "
                f"be tested: {basis.estimates.cause}"
            )
        unknown = self.names[indices][np.isnan(self.std_error[indices])]
        if len(unknown) > 0:
            raise ValueError(f"The terms {listed(map(repr, unknown))} have no test: {_UNMEASURED}")
        n_clusters = basis.estimates.n_clusters
        if n_clusters is not None and len(indices) >= n_clusters:
            raise ValueError(
                f"There are too few clusters to test {len(indices)} terms at once: that needs "
                f"{len(indices) + 1}, and there are {n_clusters}."
            )
        result = basis.estimates.joint_test(indices, rank=len(indices))
        if np.isnan(result.statistic):
            raise ValueError(
                "These terms have no joint test: their covariance is singular, or too few clusters "
                "bear on them. Test fewer at once."
            )
        if basis.is_profiled:
            warn("test gives Wald's test, while this table has likelihood-ratio tests.")
        return result

    def contrast(self, weights: Mapping[str, float], value: float = 0.0) -> "Summary":
        """Estimate a linear combination of terms, and test it against `value` by Wald's test.

        Parameters
        ----------
        weights : dict
            From the names of terms, with or without their prefix, to their multipliers.
        value : float, default=0.0
            The combination's value under the null hypothesis.

        Returns
        -------
        contrast : Summary
            Of one row, under this summary's covariance and level. The data may determine a
            combination of terms that are each NaN, such as two levels of a full one-hot encoding.

        Examples
        --------
        >>> from sklearn_classic import LeastSquaresRegressor
        >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0], [4, 0]], [1, 3, 4, 8, 9]
        >>> difference = LeastSquaresRegressor().fit(X, y).summary().contrast({"x0": 1, "x1": -1})
        >>> difference.names.tolist(), difference.estimate.round(2).tolist()
        (['x0 - x1'], [2.9])
        """
        basis = self._checked_basis("contrast")
        if not isinstance(weights, Mapping) or not any(weights.values()):
            raise ValueError(f"weights must map terms to numbers, not all 0; got {weights!r}.")
        number().check("value", value)
        row = np.zeros((1, len(self.names)))
        for name, weight in weights.items():
            number().check(f"The weight of {name!r}", weight)
            indices = matching_terms(self.names.tolist(), name)
            if len(indices) > 1:
                raise ValueError(f"{name!r} matches several terms: {listed(self.names[indices])}.")
            row[0, indices] += weight
        if basis.is_profiled:
            warn("contrast gives Wald's test, while this table has likelihood-ratio tests.")
        combined = basis.estimates.transformed(row @ basis.estimates.coef, row)
        subject = f"{self._title.rpartition('; ')[0]}; contrast against {value:g}"
        return tabulate(combined, [_formula(weights)], basis.level, subject, null_value=value)

    def compare(self, smaller: "Summary") -> JointTest:
        """Test whether this fit is better than a smaller one that is nested in it.

        Parameters
        ----------
        smaller : Summary
            Of a fit to the same rows, on columns that are combinations of this fit's columns.

        Returns
        -------
        result : record with ``statistic``, ``df``, ``p_value`` and ``df_denominator``
            The F test for least squares, and the likelihood-ratio test for logistic regression.

        Examples
        --------
        >>> from sklearn_classic import LeastSquaresRegressor
        >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 0], [4, 0]], [1, 3, 4, 8, 9]
        >>> smaller = LeastSquaresRegressor().fit([row[:1] for row in X], y).summary()
        >>> LeastSquaresRegressor().fit(X, y).summary().compare(smaller)
        F(1, 2) = 1.455, p_value = 0.3511
        """
        if not isinstance(smaller, Summary):
            raise TypeError(f"compare takes a Summary; got {type(smaller).__name__}.")
        result = compare_nested(self._likelihood(), smaller._likelihood())
        if foreign := [repr(name) for name in smaller.names if name not in set(self.names)]:
            warn(
                f"Only the smaller fit has the terms {listed(foreign)}. The test holds only if "
                "their columns are combinations of the larger fit's columns."
            )
        return result

    def _checked_basis(self, method: str) -> _Basis:
        if self._basis is None:
            raise ValueError(
                f"This Summary was saved without what {method} needs. Call the model's summary() "
                "again, after a refit if the model was not kept."
            )
        return self._basis

    def _likelihood(self) -> Likelihood:
        estimates = self._checked_basis("compare").estimates
        if estimates.likelihood is None:
            raise ValueError(f"compare does not hold {estimates.why_no_likelihood}")
        return estimates.likelihood

    def to_frame(self, exponentiate: bool = False) -> Any:
        """Give the table as a pandas frame, with a row for each term.

        Where each term has degrees of freedom of its own, the last column is `df`.

        Parameters
        ----------
        exponentiate : bool, default=False
            Give exp of ``estimate``, ``lower`` and ``upper``: the odds ratios of a logistic fit.
            The other columns stay on the scale of the coefficients.

        Returns
        -------
        frame : pandas.DataFrame
        """
        import pandas as pd

        columns = {name: getattr(self, name) for name in self._columns}
        if exponentiate:
            with np.errstate(over="ignore"):
                columns |= {name: np.exp(columns[name]) for name in ("estimate", "lower", "upper")}
        return pd.DataFrame(columns, index=pd.Index(self.names, name="term"))

    @property
    def _columns(self) -> tuple[str, ...]:
        has_own_df = self._basis is not None and self._basis.estimates.satterthwaite is not None
        return (*_COLUMNS, "df") if has_own_df else _COLUMNS

    def __repr__(self) -> str:
        rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for name, *cells in rows
        ]
        return "\n".join([self._title, *lines, self._footer()])

    def _repr_html_(self) -> str:
        header, *rows = [[escape(cell) for cell in row] for row in self._cells()]
        head = "".join(f"<th>{cell}</th>" for cell in header)
        body = "".join(
            f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
            for name, *cells in rows
        )
        return (
            f"<table><caption>{escape(self._title)}</caption><thead><tr>{head}</tr></thead>"
            f"<tbody>{body}</tbody></table><p>{self._footer()}</p>"
        )

    def _cells(self) -> list[list[str]]:
        rows = [
            [name, *(f"{getattr(self, column)[index]:.4g}" for column in self._columns)]
            for index, name in enumerate(self.names)
        ]
        return [["term", *self._columns], *rows]

    def _footer(self) -> str:
        return ", ".join(
            f"{name} = {value:{'.12g' if name == 'n_obs' else '.6g'}}"
            for name, value in self.fit_statistics.items()
        )


def tabulate(
    estimates: Estimates,
    names: Sequence[str],
    level: float,
    subject: str,
    profile: TermTests | None = None,
    null_value: float = 0.0,
) -> Summary:
    """The table, with Wald's tests against `null_value`, or else with those of the `profile`."""
    labels = np.array(names, dtype=object)
    has_error = estimates.estimable & estimates.is_measured
    unknown = labels[~estimates.estimable]
    if len(unknown) > 0:
        warn(
            f"The terms {listed(map(repr, unknown))} cannot be estimated, and show NaN: "
            f"{estimates.cause}"
        )
    unmeasured = labels[estimates.estimable & ~has_error]
    if len(unmeasured) > 0:
        warn(f"The errors of {listed(map(repr, unmeasured))} show NaN: {_UNMEASURED}")

    estimate = np.where(estimates.estimable, estimates.coef, np.nan)
    covariance = np.where(np.outer(has_error, has_error), estimates.root @ estimates.root.T, np.nan)
    std_error = np.sqrt(np.diag(covariance))
    df = estimates.df_of_terms(has_error)
    if profile is None:
        tests = wald_tests(estimate, std_error, df, level, null_value)
        method = f"{'z' if np.isinf(estimates.df) else 't'} tests, {100 * level:g}% intervals"
    else:
        tests = profile
        method = f"likelihood-ratio tests, {100 * level:g}% profile intervals"
    return Summary(
        names=labels,
        estimate=estimate,
        std_error=std_error,
        statistic=tests.statistic,
        p_value=p_values(tests.statistic, df),
        lower=tests.lower,
        upper=tests.upper,
        covariance=covariance,
        fit_statistics={name: float(value) for name, value in estimates.statistics.items()},
        _title=f"{subject}; {method}",
        _basis=_Basis(estimates, level, is_profiled=profile is not None),
        df=df,
    )


def _formula(weights: Mapping[str, float]) -> str:
    """A linear combination as text, such as "a - 2*b"."""
    terms = []
    for name, weight in weights.items():
        sign = "-" if weight < 0 else "+"
        factor = "" if abs(weight) == 1 else f"{abs(weight):g}*"
        terms.append(f"{sign} {factor}{name}")
    return " ".join(terms).removeprefix("+ ")
