"""Kernel SVMs on landmarks, beside Nystroem with LinearSVC, and beside the exact kernel."""

from functools import partial
from typing import Any

import cvxopt.solvers  # noqa: F401  A first fit would import it inside the clock.
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_classic import SoftMarginSVM

from ..case import Case, Job, Rows, fitting, race
from ..datasets import load
from ..pages import distance, duration
from ..tables import Table, noisy_curve
from ..trial import Prepare

FAMILY, MEASURE = "Kernel SVMs on landmarks", "test accuracy"


def flights(loss: str) -> Job:
    data, rows = load("flights"), slice(100_000)
    scaler = StandardScaler().fit(data["X"][rows])
    X, y = scaler.transform(data["X"][rows]), data["delay"][rows] > 0
    test = scaler.transform(data["X_test"]), data["delay_test"] > 0

    def peer(**options: Any) -> Any:
        features = Nystroem(gamma=0.25, n_components=1000, random_state=0)
        return make_pipeline(features, LinearSVC(loss=loss, random_state=0, **options))

    exact = partial(SoftMarginSVM, kernel="rbf", gamma=0.25, loss=loss)
    makers = {"ours": partial(exact, n_landmarks=1000), "Nystroem + LinearSVC": peer}
    if loss == "hinge":
        makers |= {"with no max_iter": partial(peer, max_iter=10**9), "our exact kernel": exact}
    contenders = {name: fitting(make, X, y) for name, make in makers.items()}
    return Job(contenders, lambda model: float(model.score(*test)))


def _mnist() -> tuple[Table, Table]:
    data = load("mnist")
    train = data["X"][:20_000] / 255, data["y"][:20_000]
    return train, (data["X_test"] / 255, data["y_test"])


def _beside_exact(train: Table, test: Table, n_landmarks: int, gamma: Any) -> Job:
    exact = partial(SoftMarginSVM, kernel="rbf", C=10, gamma=gamma)
    contenders = {
        "ours": fitting(partial(exact, n_landmarks=n_landmarks), *train),
        "our exact kernel": fitting(exact, *train),
    }
    return Job(contenders, lambda model: float(model.score(*test)))


def mnist() -> Job:
    return _beside_exact(*_mnist(), n_landmarks=1000, gamma=0.02)


def letter() -> Job:
    data = load("letter")
    scaler = StandardScaler().fit(data["X"])
    train = scaler.transform(data["X"]), data["y"]
    test = scaler.transform(data["X_test"]), data["y_test"]
    return _beside_exact(train, test, n_landmarks=100, gamma="scale")


def _fits(heading: str, contenders: dict[str, Prepare], test: Table) -> Rows:
    job = Job(contenders, lambda svm: (svm.score(*test), svm.duality_gap_.max()), cap=600)
    rows = [[heading, "time", "test accuracy", "gap", "MB"]]
    for name, trial in race(job).items():
        accuracy, gap = f"{trial.answer[0]:.4f}", distance(trial.answer[1])
        rows.append([name, duration(trial.seconds), accuracy, gap, f"{trial.megabytes:.0f}"])
    return rows


def a_million_rows() -> Rows:
    X, y = noisy_curve(1_020_000)
    make = partial(SoftMarginSVM, kernel="rbf", n_landmarks=1000, cache_size=200)
    contenders = {f"{n:,}": fitting(make, X[:n], y[:n]) for n in (100_000, 1_000_000)}
    return _fits("rows", contenders, (X[-20_000:], y[-20_000:]))


def landmarks_on_mnist() -> Rows:
    (X, y), test = _mnist()
    make = partial(SoftMarginSVM, kernel="rbf", C=10, gamma=0.02)
    counts = {"100": 100, "300": 300, "1,000": 1000, "the exact kernel": None}
    contenders = {name: fitting(partial(make, n_landmarks=m), X, y) for name, m in counts.items()}
    return _fits("landmarks", contenders, test)


_KIND = "SVM on 1,000 landmarks"
_MANY_CLASSES = "SVM on landmarks, many classes"

CASES = [
    Case(_KIND, "flights, hinge", partial(flights, "hinge")),
    Case(_KIND, "flights, squared hinge", partial(flights, "squared_hinge")),
    Case(_MANY_CLASSES, "20,000 of MNIST, 1,000 landmarks", mnist),
    Case(_MANY_CLASSES, "16,000 of letter, 100 landmarks", letter),
]
STUDIES = [a_million_rows, landmarks_on_mnist]
