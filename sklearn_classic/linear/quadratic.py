"""Quadratic maps z = Φ(x), which let a linear model draw curved boundaries."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import Tags

from ..core.arrays import Data, Floats, Matrix
from ..core.estimator import Estimator, fitting
from ..core.validation.columns import column_label
from ..core.validation.features import check_features
from ..core.validation.limits import check_size
from ..core.validation.parameters import Rule, one_of

# The most output columns that are listed by name: their strings take about 1 GB.
_MAX_COLUMNS = 10**7
# A sparse product takes this many bytes while it is made: its value and index, in three copies.
_SPARSE_BYTES = 48


class QuadraticFeatures(TransformerMixin, Estimator):
    """Map rows to quadratic terms, so that a linear model can fit circles and other conics.

    Choose `terms` by cross-validation: choosing it by looking at the data is a fit of its own,
    which no score accounts for.

    Parameters
    ----------
    terms : {"all", "squares", "products", "radial"}, default="all"
        For two columns: (x₁, x₂, x₁², x₁x₂, x₂²), (x₁², x₂²), (x₁x₂) or (x₁² + x₂²).

    See Also
    --------
    SoftMarginSVM : With ``kernel="poly"``, it uses such terms without forming them.
    sklearn.preprocessing.PolynomialFeatures : All terms up to any degree.

    References
    ----------
    The documentation of `sklearn.preprocessing.PolynomialFeatures`, whose order and names of
    columns ``terms="all"`` follows.

    Examples
    --------
    >>> from sklearn_classic import QuadraticFeatures
    >>> features = QuadraticFeatures().fit([[2, 3]])
    >>> features.get_feature_names_out().tolist()
    ['x0', 'x1', 'x0^2', 'x0 x1', 'x1^2']
    >>> features.transform([[2, 3]])
    array([[2., 3., 4., 6., 9.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {"terms": one_of("all", "squares", "products", "radial")}

    def __init__(self, terms: str = "all") -> None:
        self.terms = terms

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @fitting
    def fit(self, X: Data, y: Data = None) -> Self:
        """Note the number and the names of the columns.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        rows = check_features(self, X, reset=True)
        if rows.shape[1] == 1 and self.terms == "products":
            raise ValueError("terms='products' needs two columns or more; X has 1 feature(s).")
        self._terms_ = str(self.terms)
        return self

    def transform(self, X: Data) -> Data:
        """Map each row to its terms. Sparse rows stay sparse, and float32 stays float32.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        Z : array or CSR matrix of shape (n_samples, n_terms)
        """
        rows = self._checked_rows(X)
        rows = rows.astype(np.float32 if rows.dtype == np.float32 else np.float64, copy=False)
        self._check_memory(rows)
        try:
            with np.errstate(over="raise"):
                Z = _quadratic_map(rows, self._terms_)
        except FloatingPointError:
            largest = int(abs(rows).max(axis=0).argmax())
            column = column_label(getattr(self, "feature_names_in_", None), largest)
            raise ValueError(f"The terms of {column} overflow {rows.dtype}. Rescale it.") from None
        return sparse.csr_matrix(Z) if isinstance(X, sparse.spmatrix) else Z

    def get_feature_names_out(self, input_features: Data = None) -> np.ndarray:
        """Name the output columns, as ``"a"``, ``"a^2"``, ``"a b"`` or ``"a^2 + b^2"``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the input columns. They must match those seen by `fit`, if it saw any.

        Returns
        -------
        names : ndarray of str objects
        """
        names = list(OneToOneFeatureMixin.get_feature_names_out(self, input_features))
        squares = [f"{name}^2" for name in names]
        if self._terms_ == "squares":
            return np.array(squares, dtype=object)
        if self._terms_ == "radial":
            return np.array([" + ".join(squares)], dtype=object)
        n_pairs = _n_pairs(len(names), with_squares=True)
        if n_pairs > _MAX_COLUMNS:
            raise ValueError(
                f"A list of names is limited to {_MAX_COLUMNS:,} terms, and {len(names):,} columns "
                f"make {n_pairs:,} pairs. Use terms='squares', or fewer columns."
            )
        is_all = self._terms_ == "all"
        pairs = zip(*np.triu_indices(len(names), k=0 if is_all else 1), strict=True)
        products = [squares[i] if i == j else f"{names[i]} {names[j]}" for i, j in pairs]
        return np.array(names + products if is_all else products, dtype=object)

    def _check_memory(self, rows: Matrix) -> None:
        if self._terms_ in ("squares", "radial"):
            return
        n_rows, n_columns = rows.shape
        is_sparse = sparse.issparse(rows)
        n_stored = np.diff(rows.indptr) if is_sparse else np.full(n_rows, n_columns)
        # In floats, which cannot overflow here.
        n_values = np.sum(_n_terms(n_stored.astype(float), self._terms_))
        n_terms = _n_terms(n_columns, self._terms_)
        check_size(
            n_values * (_SPARSE_BYTES if is_sparse else rows.dtype.itemsize),
            f"The {n_rows:,} × {n_terms:,} quadratic terms of {n_columns:,} columns",
            "Use terms='squares', fewer columns or fewer rows at a time, or an SVM with "
            "kernel='poly', which never forms them.",
        )


def _quadratic_map(X: Matrix, terms: str) -> Matrix:
    is_sparse = sparse.issparse(X)
    if terms in ("squares", "radial"):
        squares = X**2
        if terms == "squares":
            return squares
        radius = squares.sum(axis=1)[:, None]
        return sparse.csr_array(radius) if is_sparse else radius
    if not is_sparse:
        return _dense_terms(X, terms)
    degrees = (1 if terms == "all" else 2, 2)
    polynomial = PolynomialFeatures(degrees, interaction_only=terms != "all", include_bias=False)
    Z = sparse.csr_array(polynomial.set_output(transform="default").fit_transform(X))
    if not np.isfinite(Z.data).all():
        raise FloatingPointError  # Compiled code ignores NumPy's error state.
    return Z


def _n_pairs(n_columns: Data, with_squares: bool) -> Data:
    n_distinct = n_columns * (n_columns - 1) // 2
    return n_distinct + n_columns if with_squares else n_distinct


def _n_terms(n_columns: Data, terms: str) -> Data:
    """The number of columns that "all" or "products" makes."""
    if terms == "all":
        return n_columns + _n_pairs(n_columns, with_squares=True)
    return _n_pairs(n_columns, with_squares=False)


def _dense_terms(X: Floats, terms: str) -> Floats:
    """The terms of "all" or "products", written straight into one array."""
    n_columns = X.shape[1]
    Z = np.empty((len(X), _n_terms(n_columns, terms)), X.dtype)
    start = 0
    if terms == "all":
        Z[:, :n_columns] = X
        start = n_columns
    for column in range(n_columns):
        partners = X[:, column:] if terms == "all" else X[:, column + 1 :]
        end = start + partners.shape[1]
        np.multiply(X[:, column, None], partners, out=Z[:, start:end])
        start = end
    return Z
