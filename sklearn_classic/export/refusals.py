"""Steps that have no ONNX graph, or to which skl2onnx would give a wrong one.

Running the graph does not replace these rules: a wrong one may be right on the few rows given.
"""

from collections.abc import Iterable
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from ..core.estimator import Estimator
from ..leave_one_out import ConformalRegressorLOO
from ..linear import LogisticClassifier
from ..local import LocallyWeightedClassifier, LocallyWeightedRegressor, LocallyWeightedRegressorCV


def refusal(model: Any, reason: str) -> TypeError:
    """The error for a step that cannot be converted."""
    return TypeError(
        f"{type(model).__name__} has no ONNX graph: {reason}. Save it with joblib or skops."
    )


def check_convertible(model: Any) -> None:
    """Raise a TypeError if the model, or an estimator within it, would get a wrong graph."""
    is_binary = len(getattr(model, "classes_", ())) == 2
    for step in (model, *model.get_params().values()):
        match step:
            case (
                LocallyWeightedClassifier()
                | LocallyWeightedRegressor()
                | LocallyWeightedRegressorCV()
            ):
                raise refusal(
                    step, "a local model makes a new fit to the training rows for each query"
                )
            case ConformalRegressorLOO():
                raise TypeError(
                    f"{type(step).__name__} has no ONNX graph: it would leave out the interval. "
                    "Export its estimator_. The interval has one width for all rows, so take that "
                    "from predict_interval, and apply it to the graph's output."
                )
            case LogisticClassifier(_has_offset_=True):
                raise TypeError(
                    f"{type(step).__name__} was fitted with an offset, and its ONNX graph has no "
                    "input for one. Pass to_onnx one number as offset, or offset=0 to leave it out "
                    "on purpose."
                )
            case FixedThresholdClassifier() | TunedThresholdClassifierCV():
                raise refusal(step, "skl2onnx would leave out its threshold")
            case CalibratedClassifierCV(method=method) if method != "sigmoid":
                raise refusal(step, f"method='sigmoid' converts exactly, and {method!r} does not")
            case CalibratedClassifierCV(estimator=Pipeline() as inner):
                if hasattr(inner, "decision_function") and hasattr(inner, "predict_proba"):
                    raise refusal(
                        step,
                        "skl2onnx would calibrate its Pipeline's probabilities, not the scores",
                    )
            case StackingClassifier(stack_method=method) if method not in ("auto", "predict_proba"):
                raise refusal(step, f"skl2onnx ignores stack_method={method!r}")
            case StackingClassifier() if is_binary:
                _require_probabilities(step, dict(step.estimators).values())
            case OneVsRestClassifier() if is_binary:
                _require_probabilities(step, [step.estimator])
            case BaggingClassifier():
                _require_probabilities(step, [step.estimator])


def _require_probabilities(ensemble: Any, members: Iterable[Any]) -> None:
    for member in members:
        final = member[-1] if isinstance(member, Pipeline) else member
        if isinstance(final, Estimator) and not hasattr(final, "predict_proba"):
            raise refusal(
                ensemble,
                f"skl2onnx would treat the scores of {type(final).__name__} as probabilities",
            )
