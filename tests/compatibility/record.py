"""Record the public interface and a pickle of each model: `python -m tests.compatibility.record`.

Run it for each release, on the oldest libraries that we declare: their pickles load on all newer
ones, but not the reverse. It adds a folder for the current version, and never rewrites an old one.
"""

import inspect
import json
import pickle
from contextlib import suppress
from pathlib import Path

from sklearn.base import clone

import sklearn_classic
from sklearn_classic import exceptions, export, plotting

from ..catalogue import MODELS, sample
from . import stored_state

RELEASES = Path(__file__).parent / "releases"
METHODS = ("predict", "decision_function", "predict_proba", "transform")
# The catalogue, and the settings that store something more.
RECORDED = MODELS | {
    "landmarks": sklearn_classic.SoftMarginSVM(kernel="rbf", n_landmarks=8),
    "landmarks-cv": sklearn_classic.SoftMarginSVMCV([0.01, 10], cv=2, kernel="rbf", n_landmarks=8),
    "landmarks-regressor": sklearn_classic.SVMRegressor(kernel="rbf", n_landmarks=8),
    "factors": sklearn_classic.LeastSquaresRegressor(0.05, l1_ratio=1, penalty_factor=[0, 1, 2]),
    "positive": sklearn_classic.LogisticClassifier(k=0.01, positive=True),
    "path": sklearn_classic.LeastSquaresRegressorCV(4, l1_ratio=1, rule="one_se", store_path=True),
    "local-classifier-span": sklearn_classic.LocallyWeightedClassifier(span=0.8),
}


def signature(function):
    """Each parameter as `name`, `name=default`, or either after a `*` if it is keyword-only."""
    return [
        ("*" if parameter.kind is parameter.KEYWORD_ONLY else "")
        + str(parameter.replace(annotation=parameter.empty))
        for parameter in inspect.signature(function).parameters.values()
    ]


def interface():
    """The signature of each public function and class, and of its own methods, by dotted name."""
    found = {}
    for module in (sklearn_classic, exceptions, export, plotting):
        for name in module.__all__:
            cls, path = getattr(module, name), f"{module.__name__}.{name}"
            is_exception = isinstance(cls, type) and issubclass(cls, Exception)
            found[path] = [] if is_exception else signature(cls)
            for method_name, method in inspect.getmembers(cls, callable):
                ours = (getattr(method, "__module__", None) or "").startswith("sklearn_classic")
                if ours and not method_name.startswith("_"):
                    found[f"{path}.{method_name}"] = signature(method)
    return found


def fitted_attributes(model):
    return [name for name in dir(model) if name[0] != "_" == name[-1] and hasattr(model, name)]


def fitted_example(model, n_classes):
    X, y = sample(model, n_classes=n_classes, n_rows=24)
    model = clone(model).fit(X, y)
    queries = X[:6] + 0.1
    answers = {name: getattr(model, name)(queries) for name in METHODS if hasattr(model, name)}
    # Some models have no intervals, and the lasso and penalised logistic fits refuse them.
    with suppress(AttributeError, ValueError):
        answers["predict_interval"] = model.predict_interval(queries)
    attributes = fitted_attributes(model)
    return {"model": model, "queries": queries, "answers": answers, "attributes": attributes}


def record_stored_state(folder):
    """Pickle each model before any call, beside the answers that a copy of it gives in turn."""
    folder.mkdir()
    for name, model, calls in stored_state.examples():
        twin = pickle.loads(pickle.dumps(model))
        answers = [stored_state.answer(twin, *call) for call in calls]
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((model, calls, answers), protocol=4))
    (folder / "summary.table").write_bytes(pickle.dumps([stored_state.summary()], protocol=4))


def main():
    folder = RELEASES / sklearn_classic.__version__
    folder.mkdir(parents=True)
    lines = [f"  {json.dumps(name)}: {json.dumps(row)}" for name, row in interface().items()]
    (folder / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    for name, model in RECORDED.items():
        examples = [fitted_example(model, n_classes) for n_classes in (2, 3)]
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(examples, protocol=4))
    record_stored_state(folder / "state")


if __name__ == "__main__":
    main()
