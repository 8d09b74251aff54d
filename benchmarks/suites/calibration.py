"""An SVM's probabilities from one fit, beside those from five folds and a sixth fit."""

from functools import partial

from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from sklearn_classic import CalibratedClassifierLOO, SoftMarginSVM

from ..case import Case, Job, fitting
from ..tables import split

FAMILY, MEASURE = "Probabilities from one fit", "test log-loss"

# The training rows of each table.
_ROWS = {
    "wine": 120,
    "breast cancer": 380,
    "attrition": 1000,
    "digits": 1200,
    "svmguide1": 2000,
    "churn": 2000,
    "letter": 2000,
    "credit": 3000,
    "mnist": 3000,
    "magic": 8000,
}


def probabilities(name: str) -> Job:
    train, (X_test, y_test) = split(name, _ROWS[name])
    ours = partial(CalibratedClassifierLOO, SoftMarginSVM(kernel="rbf"))
    theirs = partial(CalibratedClassifierCV, SVC(), ensemble=False)
    contenders = {"ours": fitting(ours, *train), "CalibratedClassifierCV": fitting(theirs, *train)}
    return Job(contenders, lambda model: float(log_loss(y_test, model.predict_proba(X_test))))


CASES = [
    Case("Calibrated RBF SVM", f"{rows:,} rows of {name}", partial(probabilities, name))
    for name, rows in _ROWS.items()
]
STUDIES = []
