"""A 95% interval covers the truth that often, where the usual one does not."""

import numpy as np
import pytest

from benchmarks.suites.reports import DESIGNS

pytestmark = pytest.mark.filterwarnings("ignore:The best k")


@pytest.mark.parametrize(
    ("name", "n_runs", "usual_at_most"),
    [
        ("10 clusters, 2 treated", 150, 0.8),
        ("survey weights, nearly equal", 300, 0.1),
        ("a ridge's band, 100 × 30", 30, None),
        pytest.param("6 clusters, 3 treated", 600, 0.8, marks=pytest.mark.slow),
        pytest.param("10 clusters, 5 treated, logistic", 600, 0.9, marks=pytest.mark.slow),
        pytest.param("survey weights, very unequal, logistic", 1000, 0.1, marks=pytest.mark.slow),
        pytest.param("HC3 on 30 rows", 1000, 0.92, marks=pytest.mark.slow),
    ],
)
def test_intervals_cover(name, n_runs, usual_at_most):
    ours, usual = DESIGNS[name].coverage(n_runs)
    assert 0.92 <= ours <= 0.98 + np.sqrt(0.02 / n_runs)
    assert usual_at_most is None or usual <= usual_at_most
