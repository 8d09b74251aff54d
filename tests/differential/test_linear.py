from dataclasses import asdict

import numpy as np
import pytest

from sklearn_classic import LeastSquaresClassifier, LeastSquaresRegressor, LogisticClassifier

from . import linear_oracle as oracle
from . import models
from .firth_oracle import firth
from .tables import Table, draw_table
from .verdict import NotOptimalError, check, consult, examples, fit, verdict


class WildTable(Table):
    """A table with a code for "missing" among its targets."""

    @property
    def y(self):
        y = Table(**asdict(self)).y
        rng = np.random.default_rng(self.seed)
        y[rng.choice(self.rows, 1 + self.rows // 30)] = rng.choice([99999, -99999, 9999999999])
        return y


@examples(100, most_warned=4)
def test_least_squares(random):
    check(oracle.least_squares, models.least_squares(random), draw_table(random))


@examples(60, most_warned=2)
def test_logistic(random):
    check(oracle.logistic, models.logistic(random), draw_table(random))


@examples(60, most_warned=4)
def test_least_squares_with_factors_and_bounds(random):
    model, table = models.least_squares(random), draw_table(random)
    check(oracle.least_squares, models.with_penalty_options(random, model, table.columns), table)


@examples(40, most_warned=3)
def test_logistic_with_factors_and_bounds(random):
    model, table = models.logistic(random), draw_table(random)
    check(oracle.logistic, models.with_penalty_options(random, model, table.columns), table)


@examples(20, most_warned=2)
def test_logistic_with_offsets(random):
    table = draw_table(random, classes=[2])
    check(oracle.logistic, models.logistic(random), table, offset=table.offset)


@examples(30, most_warned=1)
def test_least_squares_with_wild_targets(random):
    table = WildTable(**asdict(draw_table(random)))
    model = LeastSquaresRegressor(fit_intercept=random.random() < 0.7)
    model.set_params(**random.choice([{}, *({"k": 0.01, "l1_ratio": r} for r in (0, 0.5, 1))]))
    if random.random() < 0.5:
        model = models.with_penalty_options(random, model, table.columns)
    check(oracle.least_squares, model, table)


@examples(25, most_warned=1)
def test_firth(random):
    check(firth, models.firth(random), draw_table(random, classes=[2]))


def test_a_lasso_whose_penalty_is_below_the_rounding_of_the_first_gradient():
    table = Table(1, 3, 1, ("heavy tails", "far rows", "scales"))
    assert verdict(oracle.logistic, LogisticClassifier(C=1e6, l1_ratio=1.0), table) == "right"


TALL = Table(0, 20_000, 30, ("counts", "ties", "imbalance"))
SPARSE = Table(1, 3000, 700, ("zeros", "fractional weights"), "sparse")
WIDE = Table(2, 600, 2100, ("zeros", "conflicting copies"), "sparse")


@pytest.mark.parametrize(
    ("judge", "model", "table"),
    [
        (oracle.least_squares, LeastSquaresRegressor(), TALL),
        (oracle.least_squares, LeastSquaresClassifier(1e-4), SPARSE),
        (oracle.least_squares, LeastSquaresRegressor(1e-3), WIDE),
        (oracle.logistic, LogisticClassifier(1e-7), TALL),
        (oracle.logistic, LogisticClassifier(1e-5), Table(3, 20_000, 15, (), "float32", 3)),
        (oracle.logistic, LogisticClassifier(1e-4), SPARSE),
        (oracle.logistic, LogisticClassifier(1e-3), WIDE),
        (oracle.least_squares, LeastSquaresRegressor(1e-2, l1_ratio=1.0), TALL),
        (oracle.least_squares, LeastSquaresRegressor(3e-3, l1_ratio=0.5), WIDE),
        (oracle.logistic, LogisticClassifier(C=1.0, l1_ratio=1.0), SPARSE),
    ],
    ids=lambda value: getattr(value, "__name__", None) or repr(value),
)
@pytest.mark.slow
def test_tables_large_enough_for_subsamples_and_conjugate_gradients(judge, model, table):
    check(judge, model, table)


@pytest.mark.parametrize("traits", [(), ("scales", "offsets"), ("far rows",)], ids=str)
@pytest.mark.parametrize("attribute", ["coef_", "intercept_"])
@pytest.mark.parametrize(
    ("judge", "model"),
    [
        (oracle.least_squares, LeastSquaresRegressor()),
        (oracle.logistic, LogisticClassifier()),
        (firth, LogisticClassifier(firth=True)),
    ],
    ids=["least squares", "logistic", "Firth"],
)
def test_the_oracles_reject_an_answer_that_is_off_by_a_fiftieth(judge, model, attribute, traits):
    table = Table(0, 40, 3, traits)
    check(judge, model, table)
    setattr(model, attribute, getattr(model, attribute) * 1.02)
    with pytest.raises(NotOptimalError, match="can be had"):
        consult(judge, model, table)


@pytest.mark.parametrize("change", ["drops a term", "keeps a term", "shrinks"])
@pytest.mark.parametrize(
    ("judge", "kind"),
    [(oracle.least_squares, LeastSquaresRegressor), (oracle.logistic, LogisticClassifier)],
    ids=["least squares", "logistic"],
)
def test_the_oracles_reject_a_lasso_with_a_wrong_term(judge, kind, change):
    table, model = Table(0, 40, 6), kind(0.08, l1_ratio=1.0)
    check(judge, model, table)
    w = model.coef_.reshape(-1)
    assert 0 < np.count_nonzero(w) < len(w)
    if change == "keeps a term":
        w[abs(w).argmin()] = 1e-4
    else:
        w[abs(w).argmax()] *= 0.99 if change == "shrinks" else 0
    with pytest.raises(NotOptimalError, match="can be had"):
        consult(judge, model, table)


def test_the_oracle_rejects_a_longer_w_that_fits_as_well():
    table, model = Table(0, 40, 3, ("dependent column",)), LeastSquaresRegressor()
    fit(model, table)
    model.coef_ += 1e-3 * np.linalg.svd(table.X)[2][-1]
    with pytest.raises(NotOptimalError, match="shorter"):
        consult(oracle.least_squares, model, table)


@pytest.mark.parametrize("traits", [(), ("separable",)], ids=str)
def test_the_oracle_rejects_a_false_word_on_separation(traits):
    table, model = Table(0, 40, 3, traits), LogisticClassifier()
    check(oracle.logistic, model, table)
    model.separated_ = not traits
    with pytest.raises(AssertionError, match="separated_"):
        consult(oracle.logistic, model, table)
