"""The public data sets that the tests and benchmarks read from a folder, and who made them."""

import csv
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer

FOLDER_VARIABLE = "SKLEARN_CLASSIC_DATA"
_DEFAULT_FOLDER = Path(__file__).parents[2] / "shared" / "data"

# For each set: its file, and its makers with the place where it is published.
SOURCES = {
    "a9a": (
        "a9a.svm.gz",
        "B. Becker and R. Kohavi (UCI Adult), binarised by J. Platt; LIBSVM data",
    ),
    "a9a_test": ("a9a.test.svm.gz", "the test split of a9a"),
    "abalone": ("abalone.csv", "W. Nash, T. Sellers, S. Talbot, A. Cawthorn and W. Ford; UCI"),
    "ames": ("ames.csv", "D. De Cock, by way of R's modeldata"),
    "attrition": ("attrition.csv", "IBM (fictional), by way of R's modeldata"),
    "california_housing": ("california_housing.npz", "R. K. Pace and R. Barry; 1990 US census"),
    "cars": ("cars.csv", "M. Ezekiel; part of R"),
    "churn": ("churn.csv", "the MLC++ collection (artificial), by way of R's modeldata"),
    "cod_rna_std": ("cod_rna_std.npz", "A. Uzilov, J. Keegan and D. Mathews; LIBSVM data"),
    "concrete": ("concrete.csv", "I.-C. Yeh, by way of R's modeldata"),
    "credit": ("credit.csv", "by way of L. Belanche, G. Sanchez and R's modeldata"),
    "endometrial": ("endometrial.csv", "E. Asseryanis, G. Heinze and M. Schemper; R's brglm2"),
    "ethanol": ("ethanol.csv", "N. D. Brinkman; R's lattice"),
    "flights": ("flights.npz", "US Bureau of Transportation Statistics; H. Wickham's nycflights13"),
    "imdb": ("imdb.npz", "A. Maas, R. Daly, P. Pham, D. Huang, A. Ng and C. Potts, as word counts"),
    "letter": ("letter.npz", "P. Frey and D. Slate; UCI"),
    "logistic_reference": ("logistic_reference.csv", "fits published by UCLA, brglm2 and logistf"),
    "magic": ("magic.npz", "R. Bock and others, MAGIC gamma telescope; UCI"),
    "mcycle": ("mcycle.csv", "B. W. Silverman; R's MASS"),
    "mnist": ("mnist.npz", "Y. LeCun, C. Cortes and C. Burges, from NIST data"),
    "nist_loess": ("nist_loess.csv", "NIST/SEMATECH e-Handbook 4.1.4.4; fitted values by MathPHP"),
    "nist_strd": ("nist_strd.json", "NIST Statistical Reference Datasets"),
    "sms_spam": ("sms_spam.svm.gz", "T. Almeida and J. M. Gómez Hidalgo; UCI, as word counts"),
    "svmguide1": ("svmguide1.npz", "J. Conrad, C.-W. Hsu, C.-C. Chang and C.-J. Lin; LIBSVM data"),
    "tate": ("tate.npz", "Tate's collection data, by way of R's modeldata, as character n-grams"),
    "ucla_admissions": ("ucla_admissions.csv", "UCLA Statistical Consulting Group (hypothetical)"),
    "w8a": ("w8a.svm.gz", "J. Platt; LIBSVM data"),
}


class MissingDataError(FileNotFoundError):
    """A data set is not in the data folder."""


def load(name: str) -> dict[str, Any]:
    """Read a set as a dict: of arrays (`X`, `y`, ...), of a table's columns, or of JSON."""
    path = Path(os.environ.get(FOLDER_VARIABLE, _DEFAULT_FOLDER)) / SOURCES[name][0]
    if not path.exists():
        raise MissingDataError(f"{path.name} is not in the data folder (${FOLDER_VARIABLE})")
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            if "indptr" not in arrays:
                return dict(arrays)
            places = (arrays[key].astype(np.int32) for key in ("indices", "indptr"))
            X = sparse.csr_matrix((arrays["data"].astype(float), *places), tuple(arrays["shape"]))
            return {"X": X, "y": arrays["y"]}
    if path.suffix == ".gz":
        X, y = load_svmlight_file(path, n_features=123 if name.startswith("a9a") else None)
        # LIBSVM and LIBLINEAR take only 32-bit indices.
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return {"X": X, "y": y}
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return json.loads(text)
    header, *rows = csv.reader(text.splitlines())
    return {key: _column(values) for key, *values in zip(header, *rows, strict=True)}


def tf_idf(name: str, n_rows: int | None = None, n_words: int | None = None) -> tuple[Any, Any]:
    """The first rows of a text set, on its commonest words."""
    X, y = (load(name)[key] for key in "Xy")
    commonest = np.sort(np.argsort(-np.asarray(X.sum(axis=0)).ravel(), kind="stable")[:n_words])
    return TfidfTransformer().fit_transform(X[:n_rows][:, commonest]), y[:n_rows]


def raw_table(name: str, target: str) -> tuple[np.ndarray, np.ndarray]:
    """X and y of a CSV file, in raw units. Text is one-hot, and a missing number is the median."""
    columns = load(name)
    y = columns.pop(target)
    parts = []
    for values in columns.values():
        if values.dtype.kind == "f":
            parts.append(np.where(np.isnan(values), np.nanmedian(values), values))
        else:
            parts.append(values[:, None] == np.unique(values))
    return np.column_stack(parts), y


def _column(values: list[str]) -> np.ndarray:
    """Numbers, with NaN for a blank; or else text."""
    try:
        return np.array([value or "nan" for value in values], dtype=float)
    except ValueError:
        return np.array(values)
