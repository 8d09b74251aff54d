"""States of format 0, rewritten in format 1."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _least_squares(state: dict[str, Any]) -> None:
    if "_digest_" in state:
        statistics = state.pop("_digest_")
        state["_statistics_"] = statistics
        state.update(_l1_ratio_=0.0, _rounded_columns_=np.empty(0, np.intp))
        if statistics is not None:
            statistics["unexplained"] = statistics.pop("leftover")


def _logistic(state: dict[str, Any]) -> None:
    if "_k_" in state:
        state.update(k_=state.pop("_k_"), _rounded_columns_=np.empty(0, np.intp))


def _network(state: dict[str, Any]) -> None:
    if "memory" in state.get("_checkpoint_", ()):
        checkpoint = dict(state["_checkpoint_"])
        checkpoint["optimizer_state"] = checkpoint.pop("memory")
        state["_checkpoint_"] = checkpoint


def _network_classifier(state: dict[str, Any]) -> None:
    if "classes_" in state:
        state.setdefault("_multilabel_", False)


def _network_regressor(state: dict[str, Any]) -> None:
    if "_y_mean_" in state and "_y_moments_" not in state:
        weight = state["_rows_seen_"] * state["_mean_weight_"]
        squares = weight * state["_y_scale_"] ** 2
        state["_y_moments_"] = {"weight": weight, "mean": state["_y_mean_"], "squares": squares}
        state["_output_activation_"] = "identity"


def _perceptron(state: dict[str, Any]) -> None:
    if "_columns_" in state:
        # No scale was stored. With an infinite one, the next chunk rescales no weight.
        state.setdefault("_step_scale_", np.full(state["n_features_in_"], np.inf))


def _mark_as_one_vs_one(state: dict[str, Any]) -> None:
    if "classes_" in state:
        state.setdefault("_one_vs_rest_", False)


def _local_regressor(state: dict[str, Any]) -> None:
    if "_curves_" not in state:
        return
    state["_rows_"] = {name: state.pop(f"_{name}_") for name in ("X", "y", "counts")}
    state["_units_"]["scale"] = state["_units_"].pop("spread")
    curves = state.pop("_curves_")
    state["_noise_"] = curves[0]["noise"]
    state["_surfaces_"] = [
        {"model": {"degree": curve["degree"], "span": curve["span"]}}
        | {name: curve[name] for name in ("robustness", "grid") if name in curve}
        for curve in curves
    ]


def _local_regressor_cv(state: dict[str, Any]) -> None:
    if "cv_results_" in state and "best_params_" not in state:
        results = state["cv_results_"]
        best = results["rank_test_score"].argmin()
        state["best_params_"] = dict(results["params"][best])
        state["best_score_"] = float(results["mean_test_score"][best])


FROM_FORMAT_0: dict[str, Callable[[dict[str, Any]], None]] = {
    "LeastSquaresClassifier": _least_squares,
    "LeastSquaresRegressor": _least_squares,
    "LocalRegressor": _local_regressor,
    "LocallyWeightedRegressorCV": _local_regressor_cv,
    "LogisticClassifier": _logistic,
    "NeuralNet": _network,
    "NeuralNetClassifier": _network_classifier,
    "NeuralNetRegressor": _network_regressor,
    "PerceptronClassifier": _perceptron,
    "SupportVectorClassifier": _mark_as_one_vs_one,
}
