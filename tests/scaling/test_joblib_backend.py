"""Searches and `n_jobs` on joblib's Dask backend."""

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from sklearn_classic import SoftMarginSVM

from ..catalogue import assert_close, each_model, outputs, refitted, sample, these_models


@each_model(lambda model: "n_jobs" in model.get_params())
def test_n_jobs_gives_the_same_model_on_a_cluster(client, model):
    X, y = sample(model, n_classes=3)
    expected = outputs(refitted(model, X, y), X)
    with parallel_config(backend="dask"):
        assert_close(outputs(model.set_params(n_jobs=2).fit(X, y), X), expected, 1e-10)


@these_models("least-squares", "logistic", "soft-margin-rbf", "network-regressor")
def test_a_search_gives_the_same_scores_on_a_cluster(client, model):
    X, y = sample(model, n_classes=3)
    search = GridSearchCV(model, {"k": [0.01, 1]}, cv=2, n_jobs=2)
    expected = clone(search).set_params(n_jobs=None).fit(X, y).cv_results_["mean_test_score"]
    with parallel_config(backend="dask"):
        assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], expected)


@these_models("logistic", "network-classifier")
def test_warnings_from_a_searchs_workers_reach_the_caller(client, model):
    search = GridSearchCV(model, {"max_iter": [1]}, cv=2, n_jobs=2, refit=False)

    def fit_and_wait():
        search.fit(*sample(model))
        # Warnings travel on the scheduler's event stream, which this call waits behind.
        client.submit(int, pure=False).result()

    with pytest.warns(ConvergenceWarning, match="max_iter"), parallel_config(backend="dask"):
        fit_and_wait()


def test_a_pair_of_classes_that_stops_short_on_a_worker_warns_the_caller(client):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 3)), rng.integers(3, size=1500)
    with pytest.warns(ConvergenceWarning, match="max_iter"), parallel_config(backend="dask"):
        SoftMarginSVM(kernel="rbf", max_iter=1, n_jobs=2).fit(X, y)
