"""Linear models: least squares, logistic regression, the perceptron and quadratic features."""

from .least_squares.estimators import LeastSquaresClassifier, LeastSquaresRegressor
from .logistic.estimator import LogisticClassifier
from .perceptron import PerceptronClassifier
from .quadratic import QuadraticFeatures
from .summary import Summary

__all__ = [
    "LeastSquaresClassifier",
    "LeastSquaresRegressor",
    "LogisticClassifier",
    "PerceptronClassifier",
    "QuadraticFeatures",
    "Summary",
]
