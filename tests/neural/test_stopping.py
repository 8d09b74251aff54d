"""The stopping rules, and what a fit tells its caller."""

import warnings

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import scale

from sklearn_classic import FastGridSearchCV, NeuralNetClassifier, NeuralNetRegressor
from sklearn_classic.neural.training.dataset import Dataset

from .problems import CORNERS, XOR, assert_same_network

pytestmark = pytest.mark.filterwarnings("error")

# On XOR, this network spends hundreds of epochs near the loss of a constant prediction.
SLOW_START = {
    "hidden_layer_sizes": (4,),
    "activation": "sigmoid",
    "optimizer": "sgd",
    "eta": 0.5,
    "max_iter": 5000,
}


def seeds(count):
    """All but the first are repeats, and so are marked slow."""
    return [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, count))]


def test_target_loss_stops_at_the_first_epoch_below_it(problem):
    curve = problem.fit(eta=0.01, k=0, max_iter=12).loss_curve_
    model = problem.fit(eta=0.01, max_iter=12, target_loss=(curve[4] + curve[5]) / 2)
    assert (model.stop_reason_, model.converged_, model.n_iter_) == ("target_loss", True, 6)


def test_tol_stops_after_n_iter_no_change_idle_epochs(problem):
    model = problem.fit(eta=0.03, max_iter=20, warm_start=True)
    model.set_params(eta=1e-9, tol=1e-4, n_iter_no_change=4).fit(problem.X, problem.y)
    assert (model.stop_reason_, model.converged_, model.n_iter_) == ("tol", True, 20 + 5)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        pytest.param(NeuralNetClassifier, {"loss": "squared_error"}, marks=pytest.mark.slow),
        (NeuralNetClassifier, {"loss": "cross_entropy"}),
        pytest.param(NeuralNetRegressor, {"output_activation": "sigmoid"}, marks=pytest.mark.slow),
        (NeuralNetRegressor, {"output_activation": "identity"}),
    ],
)
def test_most_seeds_cross_the_plateau_of_xor(kind, params):
    models = [kind(**SLOW_START, **params, random_state=s).fit(CORNERS, XOR) for s in range(10)]
    learned = [np.array_equal(model.predict(CORNERS) > 0.5, XOR) for model in models]
    assert sum(learned) >= 8
    assert min(model.n_iter_ for model in models) > 100


def test_a_shared_search_crosses_the_plateau_of_xor():
    model = NeuralNetClassifier(**SLOW_START, loss="squared_error", random_state=0)
    rows = np.arange(4)
    search = FastGridSearchCV(model, {"eta": [0.4, 0.5, 0.6]}, cv=[(rows, rows)], refit=False)
    assert search.fit(CORNERS, XOR).cv_results_["mean_test_score"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("seed", seeds(3))
def test_a_run_that_stops_no_better_than_a_constant_warns(problem, seed, early_stopping):
    rule = {"max_iter": 500, "tol": 1e-4, "early_stopping": early_stopping}
    with pytest.warns(ConvergenceWarning, match="than a constant.*plateau.*tol=None.*lower k"):
        model = problem.fit(k=10.0, eta=0.05, random_state=seed, **rule)
    assert (model.stop_reason_, model.converged_) == ("tol", False)


def test_a_shared_search_warns_of_a_candidate_that_is_no_better_than_a_constant(problem):
    model = problem.model(eta=0.05, max_iter=500, tol=1e-3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        FastGridSearchCV(model, {"k": [0.01, 10.0]}, cv=2, refit=False).fit(problem.X, problem.y)
    assert any("plateau" in str(warning.message) for warning in caught)


def test_a_constant_target_is_no_plateau():
    X = np.random.default_rng(0).normal(size=(40, 2))
    assert NeuralNetRegressor((4,), eta=0.03, random_state=0).fit(X, np.full(40, 0.1)).converged_


@pytest.mark.parametrize("loss", ["cross_entropy", "squared_error"])
@pytest.mark.parametrize("shape", [(2, 30), (3, 30), (2, (30, 3))], ids=str)
def test_the_constant_loss_is_the_least_that_a_network_reaches_without_features(loss, shape):
    rng = np.random.default_rng(0)
    X, y, weights = np.zeros((30, 1)), rng.integers(0, *shape), rng.uniform(0, 3, 30)
    model = NeuralNetClassifier((), loss=loss, optimizer="sgd", eta=3.0, tol=None, random_state=0)
    model.fit(X, y, weights)
    constant = model._training_set(X, y, weights).constant_loss(model._network())
    assert constant == pytest.approx(model.loss_curve_[-1])


@pytest.mark.parametrize("seed", seeds(5))
def test_the_advice_at_max_iter_lowers_the_held_out_loss_of_an_overfitted_network(seed):
    X, y = make_classification(2800, 20, n_informative=5, flip_y=0.2, random_state=seed)
    X = scale(X)

    def held_out_loss(**params):
        model = NeuralNetClassifier(random_state=seed, **params).fit(X[:800], y[:800])
        return log_loss(y[800:], model.predict_proba(X[800:]))

    with pytest.warns(ConvergenceWarning, match=r"overfitting.*raise k.*early_stopping=True"):
        overfitted = held_out_loss(k=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        assert max(held_out_loss(), held_out_loss(k=0, early_stopping=True)) < overfitted


@pytest.mark.parametrize("early_stopping", [False, True])
def test_the_advice_at_max_iter_names_early_stopping_unless_it_is_on(problem, early_stopping):
    model = problem.fit(eta=0.03, max_iter=20, warm_start=True)
    model.set_params(max_iter=2, tol=1e-4, early_stopping=early_stopping)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter or eta") as caught:
        model.fit(problem.X, problem.y)
    assert ("early_stopping=True" in str(caught[0].message)) != early_stopping


def test_max_iter_warns_only_if_another_rule_was_to_be_met(problem):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        short = problem.fit(tol=1e-4)
    for model in (short, problem.fit(tol=None)):
        assert (model.stop_reason_, model.converged_, model.n_iter_) == ("max_iter", False, 3)


def test_a_stall_above_the_target_loss_warns(problem):
    with pytest.warns(ConvergenceWarning, match="above target_loss"):
        model = problem.fit(eta=1e-9, max_iter=50, tol=1e-4, target_loss=1e-6)
    assert (model.stop_reason_, model.converged_) == ("tol", False)


@pytest.mark.parametrize(("limit", "reason"), [(7, "max_iter"), (50, "tol")])
def test_a_run_whose_loss_rises_warns_and_keeps_its_best_weights(limit, reason):
    # Past eta = 2 / curvature, gradient descent on a quadratic overshoots by more at each step.
    X = np.array([[1.0, 0], [-1, 0], [0, 2], [0, -2]])
    y = np.array([3.0, -3, 0, 0])
    rule = {"optimizer": "sgd", "eta": 1.15, "batch_size": None, "random_state": 1}
    with pytest.warns(ConvergenceWarning, match="loss rose.*Lower eta"):
        model = NeuralNetRegressor((), max_iter=limit, **rule).fit(X, y)
    assert (model.stop_reason_, model.converged_) == (reason, False)
    assert model.gradients(X, y).loss == pytest.approx(min(model.loss_curve_))
    fixed = NeuralNetRegressor((), max_iter=model.n_iter_, tol=None, **rule).fit(X, y)
    assert fixed.gradients(X, y).loss > model.loss_curve_[-1] > 2 * min(model.loss_curve_)


def test_a_run_that_stops_short_while_improving_keeps_its_last_weights(problem):
    with pytest.warns(ConvergenceWarning):
        assert_same_network(problem.fit(tol=1e-4), problem.fit(tol=None))


def test_early_stopping_restores_the_weights_of_the_best_epoch(problem):
    rule = {"early_stopping": True, "validation_fraction": 0.3, "eta": 0.05, "k": 0}
    model = problem.fit(max_iter=200, tol=0, **rule)
    best = int(np.argmin(model.validation_loss_curve_)) + 1
    assert (model.stop_reason_, model.n_iter_) == ("tol", best + 10)
    del model.loss_curve_[best:]
    assert_same_network(model, problem.fit(max_iter=best, **rule))


@pytest.mark.parametrize("seed", seeds(3))
def test_early_stopping_learns_a_rare_class(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6500, 10))
    score = X @ np.ones(10) / np.sqrt(10) + 0.5 * rng.normal(size=6500)
    y = score > np.quantile(score, 0.96)

    def auc(**params):
        model = NeuralNetClassifier(random_state=seed, **params).fit(X[:1500], y[:1500])
        return roc_auc_score(y[1500:], model.decision_function(X[1500:]))

    assert auc(early_stopping=True) > max(auc(tol=None) - 0.01, 0.9)


def test_the_validation_rows_hold_a_share_of_each_class_but_never_all():
    y = np.repeat([0, 1, 2], [100, 3, 1])
    examples = Dataset(np.zeros((104, 1)), y, 3, np.ones(104), np.arange(104))
    kept, held = examples.split(0.2, np.random.default_rng(0))
    assert np.bincount(y[held.rows]).tolist() == [20, 1]
    assert sorted([*kept.rows, *held.rows]) == list(range(104))


def test_early_stopping_needs_a_row_to_spare():
    with pytest.raises(ValueError, match="no row to spare"):
        NeuralNetClassifier(early_stopping=True).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("momentum", {"momentum": 0.9}),
        ("dropout", {"dropout": 0.5, "hidden_layer_sizes": ()}),
        ("activation", {"activation": "tanh", "hidden_layer_sizes": ()}),
        ("validation_fraction", {"validation_fraction": 0.2}),
        ("n_iter_no_change", {"n_iter_no_change": 3}),
    ],
)
def test_a_parameter_with_no_effect_warns(problem, name, params):
    with pytest.warns(UserWarning, match=f"{name}=.* has no effect"):
        problem.fit(**params)


def test_given_weights_warn_of_an_activation_with_no_hidden_layer():
    with pytest.warns(UserWarning, match="activation='tanh' has no effect"):
        NeuralNetClassifier.from_weights([[1, 1]], [0], activation="tanh")
    NeuralNetClassifier.from_weights([[1, 1]], [0], activation="step")


@pytest.mark.parametrize("params", [{"schedule": "cosine"}, {"early_stopping": True}])
def test_partial_fit_warns_of_what_needs_a_whole_run(problem, params):
    with pytest.warns(UserWarning, match="no effect in partial_fit"):
        problem.partial_fit(problem.model(**params))


def test_only_verbose_prints(problem, capsys):
    problem.fit()
    assert capsys.readouterr() == ("", "")
    problem.fit(verbose=True)
    assert "3/3" in capsys.readouterr().err
