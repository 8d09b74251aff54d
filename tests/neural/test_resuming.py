"""Runs that resume exactly, and failures that leave the model whole."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_classic import NeuralNetClassifier
from sklearn_classic.neural.training.optimizers import GradientDescent

from .problems import assert_same_network, parameters, reloaded

RULES = [
    {"optimizer": "adam", "dropout": 0.2, "k": 0.01},
    {"optimizer": "sgd", "momentum": 0.9, "batch_size": 4},
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rule", RULES)
def test_twenty_runs_of_one_epoch_equal_one_run_of_twenty(problem, rule, dtype):
    problem.X = problem.X.astype(dtype)
    weights = np.linspace(0, 3, len(problem.X))
    whole = problem.fit(weights, max_iter=20, **rule)
    warm, stepwise = problem.model(max_iter=1, warm_start=True, **rule), problem.model(**rule)
    for _ in range(20):
        warm = reloaded(warm.fit(problem.X, problem.y, weights))
        stepwise = reloaded(problem.partial_fit(stepwise, sample_weight=weights))
    assert_same_network(warm, whole)
    assert_same_network(stepwise, whole)
    assert warm.n_iter_ == stepwise.n_iter_ == 20


def test_early_stopping_resumes_exactly_too(problem):
    rule = {"early_stopping": True, "validation_fraction": 0.3, "eta": 0.1}
    whole, warm = (
        problem.fit(max_iter=20, **rule),
        problem.model(max_iter=1, warm_start=True, **rule),
    )
    for _ in range(20):
        warm = reloaded(warm.fit(problem.X, problem.y))
    assert np.argmin(whole.validation_loss_curve_) < 19
    assert_same_network(warm, whole)
    assert warm.validation_loss_curve_ == whole.validation_loss_curve_


def test_the_validation_curve_stays_in_step_with_the_loss_curve(problem):
    model = problem.fit(warm_start=True)
    assert model.validation_loss_curve_ is None
    model.set_params(early_stopping=True).fit(problem.X, problem.y)
    assert np.isnan(model.validation_loss_curve_).tolist() == [True] * 3 + [False] * 3


def test_training_goes_on_from_weights_that_the_caller_changed(problem):
    model = problem.fit(optimizer="sgd", eta=1e-12)
    model.coefs_ = [0.5 * W for W in model.coefs_]
    model.intercepts_[-1] *= 1.1
    edited = parameters(reloaded(model))
    for found, expected in zip(parameters(problem.partial_fit(model)), edited, strict=True):
        assert_allclose(found, expected, rtol=1e-6)


def test_a_new_optimizer_starts_with_an_empty_state():
    X, y = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20) % 2
    model = NeuralNetClassifier((4,), optimizer="sgd", momentum=0.5, random_state=0)
    model.partial_fit(X, y, [0, 1]).set_params(optimizer="adam", momentum=0.0)
    fresh = NeuralNetClassifier.from_weights(model.coefs_, model.intercepts_)
    assert_allclose(model.partial_fit(X, y).coefs_[0], fresh.partial_fit(X, y).coefs_[0])


def test_a_chunk_of_one_row_keeps_its_weight():
    moves = []
    for weight in (1.0, 0.1):
        model = NeuralNetClassifier.from_weights([[0.0]], [0.0], optimizer="sgd")
        model.partial_fit(np.zeros((1000, 1)), np.arange(1000) % 2)
        moves.append(model.partial_fit([[1.0]], [1], sample_weight=[weight]).coefs_[0].item())
    assert moves[1] / moves[0] == pytest.approx(0.1, rel=0.01)


def test_a_resumed_run_refuses_another_shape(problem):
    model = problem.fit(warm_start=True)
    with pytest.raises(ValueError, match=r"warm_start needs the classes|y has 1 targets"):
        model.fit(problem.X, np.arange(len(problem.X)) % 4)
    with pytest.raises(ValueError, match="features"):
        model.fit(problem.X[:, :2], problem.y)
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=(7,)).fit(problem.X, problem.y)


def fitted_state(model):
    return pickle.dumps({name: value for name, value in vars(model).items() if name.endswith("_")})


@pytest.fixture(params=["fit", "warm_start", "partial_fit"])
def retraining(request, problem):
    """A fitted model that has optimizer state, and a way to train it again."""
    model = problem.fit(optimizer="sgd", momentum=0.5, warm_start=request.param == "warm_start")
    method = model.partial_fit if request.param == "partial_fit" else model.fit
    return model, lambda: method(problem.X, problem.y)


def test_a_diverging_run_names_eta_and_leaves_the_model_whole(retraining):
    model, retrain = retraining
    before = fitted_state(model)
    model.set_params(eta=1e8, k=0.01)
    with pytest.raises(ValueError, match=r"diverged at eta=1e\+08\. Lower eta"):
        retrain()
    assert fitted_state(model) == before


def test_an_interrupted_run_leaves_the_model_whole(retraining, monkeypatch):
    model, retrain = retraining
    before, step, calls = fitted_state(model), GradientDescent.step, iter(range(100))

    def step_until_interrupted(self, rate):
        step(self, rate)
        if next(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(GradientDescent, "step", step_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        retrain()
    assert fitted_state(model) == before


@pytest.mark.parametrize("eta", [1e8, 1e200])
def test_divergence_in_the_very_last_step_is_noticed(problem, eta):
    model = problem.fit(optimizer="sgd", batch_size=None)
    with pytest.raises(ValueError, match="diverged"):
        problem.partial_fit(model.set_params(eta=eta))


def test_changed_parameters_do_not_change_a_fitted_model(problem):
    model = problem.fit()
    before = model.activations(problem.X)[-1]
    assert_array_equal(model.set_params(activation="tanh").activations(problem.X)[-1], before)


@pytest.mark.parametrize("seed", [lambda: 5, lambda: np.random.RandomState(5)])
def test_the_same_random_state_gives_the_same_model(problem, seed):
    one, other = (problem.fit(random_state=seed(), dropout=0.1) for _ in range(2))
    assert_same_network(one, other)
    assert one.loss_curve_ != problem.fit(random_state=6, dropout=0.1).loss_curve_


def test_with_no_random_state_runs_differ_unless_numpy_is_seeded(problem):
    np.random.seed(0)  # noqa: NPY002
    first, second = problem.fit(random_state=None), problem.fit(random_state=None)
    assert first.loss_curve_ != second.loss_curve_
    np.random.seed(0)  # noqa: NPY002
    assert_same_network(problem.fit(random_state=None), first)


def test_fits_in_threads_equal_fits_in_turn(problem):
    def fit(seed):
        return problem.fit(random_state=seed, max_iter=10, dropout=0.1)

    with ThreadPoolExecutor(4) as pool:
        for seed, model in enumerate(pool.map(fit, range(4))):
            assert_same_network(model, fit(seed))


def test_fitted_state_holds_no_class_of_ours(problem):
    assert b"sklearn_classic" not in fitted_state(problem.fit(early_stopping=True))
