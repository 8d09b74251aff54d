"""Classical learning algorithms for scikit-learn that return the true optimum on raw data."""

from .leave_one_out import CalibratedClassifierLOO, ConformalRegressorLOO, leave_one_out_predict
from .linear import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LeastSquaresRegressorCV,
    LogisticClassifier,
    LogisticClassifierCV,
    PerceptronClassifier,
    QuadraticFeatures,
    Summary,
    marginal_effects,
    summarize,
)
from .local import LocallyWeightedClassifier, LocallyWeightedRegressor, LocallyWeightedRegressorCV
from .model_selection import FastGridSearchCV, FastRandomizedSearchCV
from .neural import NeuralNetClassifier, NeuralNetRegressor
from .svm import (
    HardMarginSVM,
    SoftMarginSVM,
    SoftMarginSVMCV,
    SVMOutlierDetector,
    SVMRegressor,
    SVMRegressorCV,
)

__version__ = "0.4.0"

__all__ = [
    "CalibratedClassifierLOO",
    "ConformalRegressorLOO",
    "FastGridSearchCV",
    "FastRandomizedSearchCV",
    "HardMarginSVM",
    "LeastSquaresClassifier",
    "LeastSquaresRegressor",
    "LeastSquaresRegressorCV",
    "LocallyWeightedClassifier",
    "LocallyWeightedRegressor",
    "LocallyWeightedRegressorCV",
    "LogisticClassifier",
    "LogisticClassifierCV",
    "NeuralNetClassifier",
    "NeuralNetRegressor",
    "PerceptronClassifier",
    "QuadraticFeatures",
    "SVMOutlierDetector",
    "SVMRegressor",
    "SVMRegressorCV",
    "SoftMarginSVM",
    "SoftMarginSVMCV",
    "Summary",
    "leave_one_out_predict",
    "marginal_effects",
    "summarize",
]
