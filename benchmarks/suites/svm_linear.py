"""The linear SVM beside LIBLINEAR and ReHLine, and its growth with the number of rows."""

import time
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

from sklearn_classic import SoftMarginSVM

from ..datasets import load
from ..race import Race, fitting, race, section, table, verdict
from ..trial import Prepare

TITLE = "Linear SVM"

# A peer has reached its optimum when it is within this share of it.
_REACHED = 1e-4
_CAP = 20.0
_PEERS = "LinearSVC", "ReHLine"
_METHOD = (
    "All minimise ½‖w‖² + C·Σ hinge, but the peers penalise the intercept too, so each is measured "
    "against the optimum of its own problem. They run at their defaults, and again with no limit "
    f"on their passes, for at most {_CAP:g} s."
)


def _data(name: str) -> tuple[Any, np.ndarray]:
    data = load(name)
    return data["X"], np.where(data["y"] > 0, 1.0, -1.0)


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def _objective(model: Any, X: Any, y: np.ndarray, C: float, penalised: bool) -> float:
    w, b = np.ravel(model.coef_), np.ravel(model.intercept_)[0]
    return (w @ w + penalised * b**2) / 2 + C * np.maximum(0, 1 - y * (X @ w + b)).sum()


def _dual(model: SoftMarginSVM, X: Any) -> float:
    beta = model.dual_coef_[0]
    w = beta @ (_dense(X[model.support_]) - np.asarray(X.mean(axis=0)).ravel())
    return np.abs(beta).sum() - w @ w / 2


def _true_gap(model: SoftMarginSVM, X: Any, y: np.ndarray) -> float:
    return abs(1 - _dual(model, X) / _objective(model, X, y, model.C_, penalised=False))


def _penalised_optimum(X: Any, y: np.ndarray, C: float) -> float:
    """A certified bound on the peers' optimum, which is tight.

    Their intercept is a weight on a column of ones. With each row's mirror image in the other
    class, at half the cost, the best free intercept is 0 and our problem is theirs.
    """
    ones = np.ones((len(y), 1))
    rows = sparse.hstack([sparse.csr_array(X), ones], format="csr")
    both = sparse.vstack([rows, -rows], format="csr")
    return _dual(SoftMarginSVM(C=C / 2).fit(both, np.concatenate([y, -y])), both)


def _rehline(C: float, **options: Any) -> Any:
    from rehline import plq_Ridge_Classifier

    return plq_Ridge_Classifier(loss={"name": "svm"}, C=C, **options)


def _race(name: str, C: float) -> Race:
    X, y = _data(name)
    optimum = _penalised_optimum(X, y, C)

    def judge(model: Any) -> dict[str, float]:
        if isinstance(model, SoftMarginSVM):
            excess = _true_gap(model, X, y)
        else:
            excess = _objective(model, X, y, C, penalised=True) / optimum - 1
        return {"above its optimum": excess, "training accuracy": model.score(_dense(X), y)}

    def liblinear(**options: Any) -> Prepare:
        return fitting(lambda: LinearSVC(loss="hinge", C=C, random_state=0, **options), X, y)

    contenders = {
        "SoftMarginSVM": fitting(lambda: SoftMarginSVM(C=C), X, y),
        "LinearSVC": liblinear(),
        "LinearSVC, no limit": liblinear(max_iter=10**9),
        "ReHLine": fitting(lambda: _rehline(C), _dense(X), y),
        "ReHLine, no limit": fitting(lambda: _rehline(C, max_iter=10**9), _dense(X), y),
    }
    return race(contenders, judge, rounds=2, cap=_CAP)


def _sooner(result: Race, peer: str) -> str:
    target = f"sooner to the optimum than {peer}"
    runs = [result.trials[peer], result.trials[f"{peer}, no limit"]]
    if any(run.failure for run in runs):
        return f"- Target: {target}. Not measured."
    reached = [
        run.seconds for run in runs if run.figures.get("above its optimum", np.inf) <= _REACHED
    ]
    if not reached:
        figure = f"{result.ours.seconds:.2g} s, and neither of its runs came within {_REACHED:g}"
        return verdict(target, figure, result.ours.seconds < runs[1].seconds)
    ratio = min(reached) / result.ours.seconds
    return verdict(target, f"{ratio:.3g}× its speed", ratio > 1)


def gaps_at_any_c() -> str:
    rows, worst, n_warnings = [], 0.0, 0
    for name in ["magic", "a9a"]:
        X, y = _data(name)
        for C in 10.0 ** np.arange(-3, 5):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                start = time.perf_counter()
                model = SoftMarginSVM(C=C).fit(X, y)
                seconds = time.perf_counter() - start
            gap = _true_gap(model, X, y)
            worst, n_warnings = max(worst, gap), n_warnings + len(caught)
            rows.append([name, f"{C:g}", seconds, int(np.sum(model.n_iter_)), gap])
    return section(
        "The gap on raw magic and on a9a, at any C",
        "Each gap is recomputed from the model's public attributes.",
        table(["data", "C", "seconds", "steps", "true gap"], rows),
        verdict(
            "a true gap of 1e-7 or less, with no warning",
            f"at most {worst:.1g}, with {n_warnings} warnings",
            worst <= 1e-7 and not n_warnings,
        ),
    )


def raw_magic() -> str:
    result = _race("magic", 1)
    verdicts = "\n".join(_sooner(result, peer) for peer in _PEERS)
    return section("Raw magic (19,020 × 10), C = 1", _METHOD, result.table(), verdicts)


def a9a_at_large_c() -> str:
    result = _race("a9a", 100)
    verdicts = "\n".join(_sooner(result, peer) for peer in _PEERS)
    return section("a9a (32,561 × 123, sparse), C = 100", result.table(), verdicts)


def a9a_at_default_c() -> str:
    result = _race("a9a", 1)
    ratio = 1 / result.speedup("LinearSVC")
    target = "at most 3× the time of LinearSVC at its defaults"
    return section("a9a, C = 1", result.table(), verdict(target, f"{ratio:.3g}×", ratio <= 3))


def growth_with_rows() -> str:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 50))
    y = np.sign(X @ rng.standard_normal(50) + 3.5 * rng.standard_normal(len(X)))

    def judge(model: SoftMarginSVM) -> dict[str, Any]:
        return {"steps": int(np.sum(model.n_iter_)), "gap": float(model.duality_gap_[0])}

    contenders = {f"{n:,} × 50": fitting(SoftMarginSVM, X[:n], y[:n]) for n in (10**5, 10**6)}
    result = race(contenders, judge, rounds=2)
    ratio = result.speedup("1,000,000 × 50")
    return section(
        "Ten times the rows",
        "Normal columns, and labels from a noisy linear rule; C = 1. The peak includes "
        "`support_vectors_`, a copy of about a third of the rows.",
        result.table(),
        verdict("at most 12× the time", f"{ratio:.3g}×", ratio <= 12),
    )


CASES = [gaps_at_any_c, raw_magic, a9a_at_large_c, a9a_at_default_c, growth_with_rows]
