import warnings

import pytest


@pytest.fixture(autouse=True)
def no_unexpected_warning(request):
    """A fit that should go well must not warn, unless the test says that it may."""
    with warnings.catch_warnings():
        if request.node.get_closest_marker("filterwarnings") is None:
            warnings.simplefilter("error", UserWarning)
        yield
