"""Unfitted models, drawn from every setting that has an optimum to check."""

from sklearn_classic import (
    HardMarginSVM,
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LocallyWeightedClassifier,
    LocallyWeightedRegressor,
    LogisticClassifier,
    SoftMarginSVM,
    SVMOutlierDetector,
    SVMRegressor,
)

from .svm_oracle import laplacian

_GAMMA = ("scale", "auto", 0.1)
KERNELS = {
    "linear": {"kernel": ["linear"]},
    "rbf": {"kernel": ["rbf"], "gamma": (*_GAMMA, 3.0, None, None)},
    "poly": {"kernel": ["poly"], "gamma": _GAMMA, "degree": (2, 3, 4), "coef0": (0.0, 0.5, 1.0)},
    "precomputed": {"kernel": ["precomputed"]},
    "callable": {"kernel": [laplacian]},
}
_C = (1.0, 1e-3, 0.1, 10.0, 100.0, 1e6)
_K, _L1_RATIO = (1e-2, 1e-6, 1e-3, 0.1, 10.0), (0.0, 1.0, 0.5)
_INTERCEPT = (True, True, False)


def _draw(random, kind, **choices):
    return kind(**{name: random.choice(values) for name, values in choices.items()})


def soft_margin(random, kernel):
    options = {"loss": ("hinge", "squared_hinge"), "multi_class": ("ovo", "ovr")}
    return _draw(random, SoftMarginSVM, C=_C, **options, **KERNELS[kernel])


def hard_margin(random, kernel):
    return _draw(random, HardMarginSVM, **KERNELS[kernel])


def svm_regressor(random, kernel):
    options = {"C": (*_C, None, None), "epsilon": (0.1, 0.0, 1.0, None)}
    return _draw(random, SVMRegressor, **options, **KERNELS[kernel])


def outlier_detector(random, kernel):
    return _draw(random, SVMOutlierDetector, nu=(0.5, 0.01, 0.1, 0.9, 1.0), **KERNELS[kernel])


def with_penalty_options(random, model, n_columns):
    """The same model, with factors on its penalty, a bound at 0, or both."""
    factors = [random.choice([1.0, 0.0, 0.1, 30.0]) for _ in range(n_columns)]
    is_penalised = bool(model.k) or getattr(model, "C", None) is not None
    factors = random.choice([factors, factors, "std", None]) if is_penalised else None
    return model.set_params(penalty_factor=factors, positive=not factors or random.random() < 0.4)


def least_squares(random):
    kind = random.choice([LeastSquaresRegressor, LeastSquaresClassifier])
    penalty = random.choice([{}, {"k": _K, "l1_ratio": _L1_RATIO}])
    return _draw(random, kind, fit_intercept=_INTERCEPT, **penalty)


def logistic(random):
    penalties = {}, {"k": _K, "l1_ratio": _L1_RATIO}, {"C": _C, "l1_ratio": _L1_RATIO}
    return _draw(random, LogisticClassifier, fit_intercept=_INTERCEPT, **random.choice(penalties))


def firth(random):
    return _draw(random, LogisticClassifier, firth=[True], fit_intercept=_INTERCEPT)


def local(random, columns):
    options = {"k": (0.0, 0.0, 3e-3, 1.0), "weights": ("frequency", "precision")}
    return _local(random, LocallyWeightedRegressor, columns, options)


def local_classifier(random, columns):
    return _local(random, LocallyWeightedClassifier, columns, {"k": (1e-3, 1e-3, 1e-5, 1.0)})


def _local(random, kind, columns, options):
    """Degree 2 only on few columns, where the oracle is quick."""
    by_tau = {"tau": (None, 0.1, 0.5, 2.0, 1e3)}
    by_span = {"span": (0.75, 0.1, 0.3, 1.0, 2.0), "scaling": ("std", None)}
    return _draw(
        random,
        kind,
        degree=(1, 0, 2) if columns <= 4 else (1, 0),
        **options,
        **random.choice([by_tau, by_span]),
    )
