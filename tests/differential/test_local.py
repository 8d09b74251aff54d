import numpy as np
import pytest

from sklearn_classic import LocallyWeightedClassifier, LocallyWeightedRegressor

from . import local_oracle as oracle
from . import models
from .tables import CONTAINERS, Table, draw_table
from .verdict import NotOptimalError, check, consult, examples


@examples(60, most_warned=0)
def test_local_regression(random):
    table = draw_table(random, [name for name in CONTAINERS if name != "sparse"])
    check(oracle.local_regression, models.local(random, table.columns), table)


@examples(60, most_warned=0)
def test_local_classification(random):
    table = draw_table(random, [name for name in CONTAINERS if name != "sparse"])
    check(oracle.local_classification, models.local_classifier(random, table.columns), table)


@pytest.mark.parametrize("other", [{"tau_": 1.001}, {"k_": 0.0011}], ids=str)
def test_the_oracle_rejects_a_slightly_other_classifier(other):
    table, model = Table(0, 40, 2), LocallyWeightedClassifier(1.0)
    check(oracle.local_classification, model, table)
    vars(model).update(other)
    with pytest.raises(NotOptimalError, match="it predicts"):
        consult(oracle.local_classification, model, table)


def all_queries_are_determined(model, table):
    for query in oracle.queries(table):
        assert np.isfinite(oracle.local_fit(model, table, query)[1])


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("neighbourhood", [{"tau": 0.3}, {"span": 0.02}], ids=str)
def test_a_table_large_enough_for_tiles_and_pruning(neighbourhood, degree):
    table = Table(0, 20_000, 2, ("counts", "conflicting copies"))
    model = LocallyWeightedRegressor(degree=degree, **neighbourhood)
    check(oracle.local_regression, model, table)
    consult(all_queries_are_determined, model, table)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(
    ("neighbourhood", "other"),
    [({"tau": 1.0}, {"tau_": 1.001}), ({"span": 0.5}, {"span_": 0.525})],
    ids=["tau", "span"],
)
def test_the_oracle_rejects_the_fit_of_a_slightly_other_neighbourhood(neighbourhood, other, degree):
    table, model = Table(0, 40, 2), LocallyWeightedRegressor(degree=degree, **neighbourhood)
    check(oracle.local_regression, model, table)
    consult(all_queries_are_determined, model, table)
    vars(model).update(other)
    with pytest.raises(NotOptimalError, match="it predicts"):
        consult(oracle.local_regression, model, table)
