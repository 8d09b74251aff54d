import json
import pickle

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from ..catalogue import sample
from .record import RELEASES, fitted_attributes, interface


def each_file(pattern):
    paths = sorted(RELEASES.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


def accepts_old_calls(new, old):
    """Old parameters keep their places and defaults, and any new one is optional."""
    positional = [parameter for parameter in old if not parameter.startswith("*")]
    optional = ["=" in parameter for parameter in set(new) - set(old)]
    return new[: len(positional)] == positional and set(old) <= set(new) and all(optional)


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        (["X", "k=0.0", "*tol=1", "*extra=None"], True),
        (["X", "k=1.0", "*tol=1"], False),
        (["X", "k=0.0"], False),
        (["X", "eta=1", "k=0.0", "*tol=1"], False),
        (["X", "k=0.0", "*tol=1", "*needed"], False),
    ],
)
def test_the_comparison_tells_additions_from_breaks(new, accepted):
    assert accepts_old_calls(new, ["X", "k=0.0", "*tol=1"]) == accepted


@each_file("interface.json")
def test_released_signatures_still_hold(path):
    current = interface()
    for name, released in json.loads(path.read_text("utf-8")).items():
        assert accepts_old_calls(current[name], released), name


@each_file("*.pickle")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_pickles_load_and_answer_as_they_did(path):
    for n_classes, example in zip((2, 3), pickle.loads(path.read_bytes()), strict=True):
        model = example["model"]
        for method, answer in example["answers"].items():
            assert_allclose(getattr(model, method)(example["queries"]), answer, 1e-9, 1e-12)
        fresh = clone(model).fit(*sample(model, n_classes=n_classes, n_rows=24))
        assert set(example["attributes"]) <= set(fitted_attributes(model))
        assert set(example["attributes"]) <= set(fitted_attributes(fresh))
