"""Labels may be of any type, and scores, labels and probabilities agree."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from ..catalogue import each_model, refitted, sample, these_models

WORDS = np.array(["<ant>", "bee", "cañon"])

LABELS = {
    "text": lambda y: WORDS[y].tolist(),
    "objects": lambda y: WORDS[y].astype(object),
    "booleans": lambda y: y > 0,
    "signs": lambda y: 2.0 * y - 1,
    "large integers": lambda y: y + 2**60,
    "pandas text": lambda y: pd.Series(WORDS[y], dtype="string"),
    "pandas categories": lambda y: pd.Series(pd.Categorical(WORDS[y], categories=WORDS[::-1])),
    "pandas nullable": lambda y: pd.Series(y, dtype="Int64"),
    "pandas nullable booleans": lambda y: pd.Series(y > 0, dtype="boolean"),
    "polars text": lambda y: pl.Series(WORDS[y]),
    "polars categories": lambda y: pl.Series(WORDS[y], dtype=pl.Categorical),
    "pyarrow text": lambda y: pa.chunked_array([WORDS[y]]),
}


@each_model(is_classifier)
def test_labels_of_any_type_come_back_as_they_went_in(model):
    X, y = sample(model)
    for kind, relabel in LABELS.items():
        labels = relabel(y)
        assert (
            refitted(model, X, labels).predict(X).tolist() == np.asarray(labels, object).tolist()
        ), kind


@each_model(is_classifier)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_labels_and_probabilities_agree(model, n_classes):
    X, y = sample(model, n_classes=n_classes)
    model.fit(X, WORDS[y])
    # Far rows saturate the probabilities, so that rounding ties them.
    queries = np.random.default_rng(1).normal(size=(300, 3)) * np.geomspace(0.1, 1e6, 300)[:, None]
    scores = model.decision_function(queries)
    best = (scores > 0).astype(int) if n_classes == 2 else scores.argmax(axis=1)
    assert_array_equal(model.predict(queries), WORDS[best])
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(queries)
        assert_array_equal(probabilities.argmax(axis=1), best)
        assert_allclose(probabilities.sum(axis=1), 1)
        logarithms = model.predict_log_proba(queries)
        assert np.isfinite(logarithms).all()
        assert_allclose(np.exp(logarithms), probabilities, atol=1e-15)


@these_models("least-squares-classifier", "logistic", "perceptron", "soft-margin", "hard-margin")
def test_a_score_of_exactly_zero_means_the_first_class(model):
    model.fit([[-1], [-1], [1], [1]], ["a", "a", "b", "b"])
    model.intercept_ = np.zeros_like(model.intercept_)
    assert model.decision_function([[0]]) == 0
    assert model.predict([[0]]) == "a"
