import os

# SciPy reads this when it is first imported; without it scikit-learn skips one estimator check.
os.environ["SCIPY_ARRAY_API"] = "1"
# pytest-xdist starts a worker for each core, so further threads would only compete for them.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings
from sklearn.base import clone

from benchmarks import datasets

from .catalogue import MODELS

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dataset():
    """Load a public data set by name, or skip the test where its file is absent."""

    def load(name):
        try:
            return datasets.load(name)
        except datasets.MissingDataError as error:
            pytest.skip(str(error))

    return load


@pytest.fixture
def model(request):
    """An unfitted model of the catalogue, chosen by `each_model` or `these_models`."""
    return clone(MODELS[request.param])
