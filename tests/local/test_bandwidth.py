import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, LeaveOneOut

from sklearn_classic import LocallyWeightedRegressor, LocallyWeightedRegressorCV
from sklearn_classic.local.bandwidth import criterion
from sklearn_classic.local.bandwidth import search as descent
from sklearn_classic.local.smoother import moments
from sklearn_classic.local.smoother.direct import RunOptions, Smoother
from sklearn_classic.local.smoother.sample import Sample
from sklearn_classic.local.smoother.weights import LocalModel

from . import twin


def brute_force_error(X, y, counts, predict):
    errors = []
    for row, target in zip(X, y, strict=True):
        rest = (row != X).any(axis=1) | (y != target)
        errors.append(target - predict(X[rest], y[rest], counts[rest], row[None])[0])
    return np.average(np.square(errors), weights=counts)


def sorted_rows(n_rows, n_columns):
    X, y = twin.wavy(n_rows, n_columns)
    order = np.argsort(X[:, 0])
    return X[order], y[order]


def rows_with_duplicates(n_columns):
    """Five rows come twice, and five more share only their x with another."""
    X, y = twin.wavy(45, n_columns)
    X[:10], y[:5] = X[10:20], y[10:15]
    return X, y, np.random.default_rng(0).uniform(0.5, 3, 45)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(
    ("n_columns", "name", "value"),
    [(1, "tau", 0.3), (1, "tau", 1e-4), (2, "tau", [0.5, 2]), (1, "span", 0.3), (1, "span", 1.0)],
)
def test_leave_one_out_error_equals_that_of_refits(n_columns, name, value, degree):
    X, y, counts = rows_with_duplicates(n_columns)
    model = LocallyWeightedRegressor(degree=degree, **{name: value})
    expected = brute_force_error(X, y, counts, lambda *a: model.fit(*a[:3]).predict(a[3]))
    search = LocallyWeightedRegressorCV(degree=degree, weights="frequency", **{f"{name}s": [value]})
    search.fit(X, y, counts)
    assert -search.cv_results_["mean_test_score"][0] == pytest.approx(expected)
    assert search.diagnostics()["loo_mse"] == pytest.approx(expected)


def test_leaving_out_a_row_keeps_the_scale_of_the_columns_for_a_span():
    X, y, counts = rows_with_duplicates(2)
    spread = np.sqrt(np.diag(np.cov(X.T, aweights=counts, ddof=0)))

    def refit(rows, targets, weights, query):
        return twin.predict(rows, targets, query, counts=weights, span=0.5, spread=spread)

    search = LocallyWeightedRegressorCV(spans=[0.5]).fit(X, y, counts)
    expected = brute_force_error(X, y, counts, refit)
    assert -search.cv_results_["mean_test_score"][0] == pytest.approx(expected)


@pytest.mark.parametrize("n_columns", [1, 2])
def test_leaving_out_survives_pruning(n_columns):
    X, y = twin.wavy(3000, n_columns)
    search = LocallyWeightedRegressorCV([0.03], degree=0).fit(X, y)
    assert search.diagnostics()["loo_mse"] == pytest.approx(
        -search.cv_results_["mean_test_score"][0]
    )


@pytest.mark.parametrize(("name", "values"), [("tau", [2, 0.3, 0.1]), ("span", [0.9, 0.3, 0.5])])
def test_results_are_those_of_a_grid_search(name, values):
    X, y = twin.wavy(25, 1)
    Y = np.column_stack([y, 5 * y**2])
    ours = LocallyWeightedRegressorCV(**{f"{name}s": values}).fit(X, Y)
    grid = GridSearchCV(
        LocallyWeightedRegressor(),
        {name: values},
        scoring="neg_mean_squared_error",
        cv=LeaveOneOut(),
    ).fit(X, Y)
    assert ours.cv_results_["params"] == grid.cv_results_["params"]
    for key in (f"param_{name}", "mean_test_score", "std_test_score", "rank_test_score"):
        assert_allclose(ours.cv_results_[key], grid.cv_results_[key])
    assert getattr(ours, f"{name}_") == grid.best_params_[name]
    assert_array_equal(ours.predict(X), grid.predict(X))


@pytest.mark.usefixtures("solver")
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(("cauchy_scale", "k"), [(None, 0), (0.1, 0), (None, 0.05)])
def test_the_gradient_of_the_error_matches_finite_differences(degree, cauchy_scale, k):
    X, y = sorted_rows(60, 3)
    Y, counts = np.column_stack([y, y**2]), 1.0 + np.arange(60) % 3

    def score(logs):
        smoother = Smoother(
            Sample(X / np.exp(logs), Y, counts, np.ones(60)), LocalModel(degree, k=k)
        )
        sizes = np.array([1, 0.3])
        return criterion.leave_one_out(
            smoother, np.arange(60), sizes, RunOptions(), True, cauchy_scale
        )

    slopes = [(score(step).mean - score(-step).mean) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert_allclose(score(np.zeros(3)).gradient, slopes, rtol=1e-5)


@pytest.mark.parametrize("sampled_rows", [4000, 100])
def test_the_search_ends_at_a_minimum_in_every_column(monkeypatch, sampled_rows):
    monkeypatch.setattr(descent, "MOST_ROWS", 2 * sampled_rows)
    X, y = twin.wavy(300, 3)
    X *= [1, 1e6, 1e-3]
    search = LocallyWeightedRegressorCV().fit(X, y)
    assert (search.converged_, search.stop_reason_) == (True, "tol")
    assert search.tau_[1] / 1e6 > 10 * search.tau_[0]
    nearby = search.tau_ * np.exp(0.1 * np.vstack([np.eye(3), -np.eye(3)]))
    others = LocallyWeightedRegressorCV(nearby).fit(X, y).cv_results_["mean_test_score"]
    assert others.max() < search.cv_results_["mean_test_score"].max() * (1 - 1e-4)


def test_the_rough_refinement_on_many_rows_comes_near_the_minimum(monkeypatch):
    X, y = twin.wavy(400, 3)
    best = LocallyWeightedRegressorCV().fit(X, y)
    monkeypatch.setattr(descent, "MOST_ROWS", 199)
    monkeypatch.setattr(descent, "_REFINED_ROWS", 300)
    rough = LocallyWeightedRegressorCV().fit(X, y)
    assert rough.n_iter_ < best.n_iter_ / 2
    assert rough.best_score_ == pytest.approx(best.best_score_, rel=0.03)
    assert rough.diagnostics()["loo_mse"] == pytest.approx(-rough.best_score_)


def test_the_gradient_is_the_same_in_many_tiles_as_in_one(monkeypatch):
    X, y = sorted_rows(200, 2)
    smoother = Smoother(Sample(3 * X, y[:, None], np.ones(200), np.ones(200)), LocalModel(1))
    arguments = smoother, np.arange(200), np.ones(1), RunOptions(), True
    in_one = criterion.leave_one_out(*arguments).gradient
    monkeypatch.setattr(moments, "TILE_SIZE", 5000)
    assert_allclose(criterion.leave_one_out(*arguments).gradient, in_one)


def test_the_search_crosses_a_barrier_to_a_deeper_minimum():
    def score(bandwidths, gradient):
        u, v = np.log(np.broadcast_to(bandwidths, 2))
        wells = np.array([0.2, 0.5]) * np.exp(-20 * (u - np.log([1, 4.2])) ** 2)
        slope = 40 * wells @ (u - np.log([1, 4.2]))
        return criterion.LeaveOneOut(1 - wells.sum() + v**2, 0.0, np.array([slope, 2 * v]))

    assert_allclose(descent._minimize_with_restarts(score, 2).bandwidths, [4.2, 1], rtol=1e-2)


def test_a_search_that_runs_out_of_steps_warns(monkeypatch):
    monkeypatch.setattr(descent, "_MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning, match="Pass taus"):
        assert not LocallyWeightedRegressorCV().fit(*twin.wavy(100, 2)).converged_


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"taus": 0.5}, "taus must be a sequence"),
        ({"taus": []}, "taus must be a sequence"),
        ({"taus": [1, [1, 2, 3]]}, "Each of taus must be one number, or one for each of the 2"),
        ({"spans": [0.5, 0]}, "spans must be"),
        ({"taus": [1], "spans": [0.5]}, "taus or spans, not both"),
    ],
)
def test_bad_candidates_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        LocallyWeightedRegressorCV(**params).fit(*twin.wavy(20, 2))


@pytest.mark.parametrize(("n_rows", "waves"), [(150, 1), (150, 6), (1000, 25), (20_000, 3)])
@pytest.mark.slow
def test_the_default_tau_is_nearly_as_good_as_the_best(n_rows, waves):
    rng = np.random.default_rng(0)
    share, at = rng.random((n_rows, 1)), np.linspace(0.01, 0.99, 400)[:, None]
    y = np.sin(2 * np.pi * waves * share[:, 0]) + rng.normal(scale=0.3, size=n_rows)

    def error(model):
        fitted = model.fit(1.7e9 + 3e7 * share, y).predict(1.7e9 + 3e7 * at)
        return np.std(fitted - np.sin(2 * np.pi * waves * at[:, 0]))

    best = min(error(LocallyWeightedRegressor(3e7 * t / waves)) for t in np.geomspace(0.01, 0.1, 9))
    assert error(LocallyWeightedRegressor()) < 1.3 * best


def whole_numbers(kind, n_rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(1, 11, n_rows) if kind != "few ties" else rng.uniform(1, 10, n_rows).round(2)
    mean = 0.5 + 0.35 * np.sin(1.2 * x)
    y = rng.poisson(6 * mean) if kind == "counts" else rng.random(n_rows) < mean
    return x[:, None] * 1.0, y * 1.0, rng


@pytest.mark.parametrize("kind", ["coin", "counts", "few ties"])
@pytest.mark.parametrize("model", [LocallyWeightedRegressor(), LocallyWeightedRegressorCV()])
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_that_are_equal_by_chance_are_separate_observations(kind, model, weighted):
    X, y, rng = whole_numbers(kind, 800)
    weights = rng.dirichlet(np.full(len(y), 50)) if weighted else None
    jittered = model.fit(X, y + 1e-9 * rng.normal(size=len(y)), weights).tau_
    assert jittered < 0.6
    assert_allclose(model.fit(X, y, weights).tau_, jittered, rtol=0.05)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(("name", "value"), [("tau", 0.8), ("tau", 0.01), ("span", 0.6)])
def test_separate_observations_are_left_out_one_count_at_a_time(name, value, degree):
    X, y, _ = whole_numbers("coin", 40)
    model = LocallyWeightedRegressor(degree=degree, **{name: value})
    errors = [
        y[row] - model.fit(X[rest], y[rest]).predict(X[row]) for rest, row in LeaveOneOut().split(X)
    ]
    table, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    search = LocallyWeightedRegressorCV(degree=degree, weights="frequency", **{f"{name}s": [value]})
    for data in [(X, y), (table[:, :1], table[:, 1], counts)]:
        search.fit(*data)
        assert -search.cv_results_["mean_test_score"][0] == pytest.approx(np.square(errors).mean())
        assert search.diagnostics()["loo_mse"] == pytest.approx(np.square(errors).mean())


@pytest.mark.parametrize("y_is_binary", [False, True])
@pytest.mark.parametrize("model", [LocallyWeightedRegressor(), LocallyWeightedRegressorCV()])
def test_a_bootstrap_sample_does_not_shrink_the_neighbourhood(model, y_is_binary):
    X, y = twin.wavy(400, 1)
    y = y > 0.7 if y_is_binary else y
    drawn = np.random.default_rng(0).integers(0, 400, 400)
    # The count of parameters measures a tau and a span alike, and goes as their inverse.
    resampled = model.fit(X[drawn], y[drawn]).diagnostics()["effective_df"]
    assert resampled < 2 * model.fit(X, y).diagnostics()["effective_df"]
