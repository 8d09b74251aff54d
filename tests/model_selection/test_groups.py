"""The last steps that a group hands to a shared fit, against a clone for each."""

import pytest

from sklearn_classic import LogisticClassifier, SoftMarginSVM
from sklearn_classic.model_selection.groups import group_candidates


def test_each_candidate_has_its_own_parameters_and_no_others():
    candidates = [{"k": 1.0}, {"C": 2.0}, {"k": 3.0, "l1_ratio": 0.5}, {"k": 4.0}, {"C": 5.0}]
    candidates = [params | {"tol": 1e-3} for params in candidates]
    (group,) = group_candidates(LogisticClassifier(max_iter=7), candidates, {})
    built = {index: vars(model) for index, model in group.build_last().items()}
    assert built == {index: vars(step.build()) for index, step in group.last.items()}


def test_a_shared_parameter_of_another_class_is_refused():
    (group,) = group_candidates(SoftMarginSVM(), [{"C": 1.0}, {"C": 1.0, "epsilon": 0.1}], {})
    with pytest.raises(ValueError, match="Invalid parameter 'epsilon'"):
        group.build_last()
