"""The networks beside MLPClassifier, MLPRegressor and PyTorch, and the recipes of the manual."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from sklearn_classic import NeuralNetClassifier, NeuralNetRegressor

from ..case import Case, Job, Rows
from ..datasets import load
from ..tables import raw

FAMILY, MEASURE = "Neural networks", "test accuracy"

NIELSEN = {
    "hidden_layer_sizes": (30,),
    "activation": "sigmoid",
    "loss": "squared_error",
    "optimizer": "sgd",
    "eta": 3.0,
    "batch_size": 10,
    "max_iter": 30,
    "tol": None,
}
# Chosen by training on the first 50,000 training rows and scoring the other 10,000.
WIDE = {
    "hidden_layer_sizes": (800,),
    "optimizer": "sgd",
    "eta": 0.2,
    "momentum": 0.9,
    "schedule": "cosine",
    "dropout": 0.2,
    "k": 5e-5,
    "max_iter": 25,
    "tol": None,
}


@cache
def _images(name: str) -> list[np.ndarray]:
    """Rows to train on and to test on, as float32 from 0 to 1, and then their labels."""
    if name == "digits":
        X, y = raw(name)
        return train_test_split(X.astype(np.float32) / 16, y, random_state=0)
    data = load(name)
    return [data[key].astype(np.float32) / 255 for key in ("X", "X_test")] + [
        data["y"],
        data["y_test"],
    ]


def training(name: str, hidden: int, optimizer: str, eta: float, batch: int, epochs: int) -> Job:
    """One hidden layer of relu units, under cross-entropy. Each work returns its `predict`."""
    X, X_test, y, y_test = _images(name)
    shared = {"batch_size": batch, "max_iter": epochs, "random_state": 0}

    def ours() -> Callable[[], Any]:
        plain = {"k": 0, "standardize": False, "tol": None}
        model = NeuralNetClassifier((hidden,), optimizer=optimizer, eta=eta, **plain, **shared)
        return lambda: model.fit(X, y).predict

    def scikit_learn() -> Callable[[], Any]:
        plain = {"alpha": 0, "momentum": 0, "nesterovs_momentum": False, "n_iter_no_change": epochs}
        model = MLPClassifier(
            (hidden,), solver=optimizer, learning_rate_init=eta, **plain, **shared
        )

        def work() -> Callable[[Any], Any]:
            # It warns at its last epoch, but here the number of epochs is the job.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return model.fit(X, y).predict

        return work

    def pytorch() -> Callable[[], Any]:
        import torch
        from torch import nn

        rows, labels = torch.from_numpy(X), torch.from_numpy(y).long()
        rule = partial(torch.optim.Adam, fused=True) if optimizer == "adam" else torch.optim.SGD
        rule([torch.zeros(1)], lr=eta)  # The first optimizer imports much of PyTorch.

        def work() -> Callable[[Any], Any]:
            torch.manual_seed(0)
            net = nn.Sequential(nn.Linear(X.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, 10))
            steps = rule(net.parameters(), lr=eta)
            for _ in range(epochs):
                for some in torch.randperm(len(rows)).split(batch):
                    steps.zero_grad()
                    nn.functional.cross_entropy(net(rows[some]), labels[some]).backward()
                    steps.step()
            return lambda new: net(torch.from_numpy(new)).argmax(dim=1).numpy()

        return work

    contenders = {"ours": ours, "MLPClassifier": scikit_learn}
    if name == "mnist":
        contenders["PyTorch"] = pytorch
    return Job(contenders, lambda predict: float(np.mean(predict(X_test) == y_test)))


def mnist_recipes() -> Rows:
    X, X_test, y, y_test = _images("mnist")
    rows = [["recipe", "test accuracy, by seed"]]
    for name, recipe, n_seeds in [("784-30-10", NIELSEN, 3), ("784-800-10", WIDE, 1)]:
        models = [NeuralNetClassifier(**recipe, random_state=seed) for seed in range(n_seeds)]
        rows.append([name, ", ".join(f"{m.fit(X, y).score(X_test, y_test):.2%}" for m in models)])
    return rows


def regression_in_any_unit() -> Rows:
    X, X_test, y, y_test = train_test_split(*raw("california_housing"), random_state=0)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    rows = [["held-out R², by seed", "y in units of $100,000", "y in dollars"]]
    for kind in (NeuralNetRegressor, MLPRegressor):
        rows.append([kind.__name__])
        for unit in (1, 100_000):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                models = [kind(random_state=seed).fit(X, unit * y) for seed in range(3)]
            rows[-1].append(", ".join(f"{m.score(X_test, unit * y_test):.2f}" for m in models))
    return rows


_KIND = "Network"

CASES = [
    Case(
        _KIND, "digits, 100 units", partial(training, "digits", 100, "adam", 0.001, 128, 100), True
    ),
    Case(
        _KIND, "MNIST, 30 units, sgd on 10 rows", partial(training, "mnist", 30, "sgd", 0.05, 10, 2)
    ),
    Case(_KIND, "MNIST, 128 units", partial(training, "mnist", 128, "adam", 0.001, 128, 2)),
    Case(_KIND, "MNIST, 800 units", partial(training, "mnist", 800, "adam", 0.001, 128, 2)),
]
STUDIES = [mnist_recipes, regression_in_any_unit]
