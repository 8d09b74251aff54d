"""Linear models: least squares, logistic regression, the perceptron and quadratic features."""

from . import candidates as candidates  # Importing it registers the fits that a search shares.
from .cv import LeastSquaresRegressorCV, LogisticClassifierCV
from .inference.effects import marginal_effects
from .inference.summarize import summarize
from .inference.summary import Summary
from .least_squares.estimators import LeastSquaresClassifier, LeastSquaresRegressor
from .logistic.estimator import LogisticClassifier
from .perceptron import PerceptronClassifier
from .quadratic import QuadraticFeatures

__all__ = [
    "LeastSquaresClassifier",
    "LeastSquaresRegressor",
    "LeastSquaresRegressorCV",
    "LogisticClassifier",
    "LogisticClassifierCV",
    "PerceptronClassifier",
    "QuadraticFeatures",
    "Summary",
    "marginal_effects",
    "summarize",
]
