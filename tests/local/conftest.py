import numpy as np
import pytest

from sklearn_classic.local.smoother import direct
from sklearn_classic.local.smoother.fits import empty_fits


@pytest.fixture(params=["both solvers", "SVD alone"])
def solver(request, monkeypatch):
    def distrust(block, moments, basis, fields):
        size = len(block.queries)
        return empty_fits(size, block.rows, fields), np.zeros(size, bool)

    if request.param == "SVD alone":
        monkeypatch.setattr(direct, "solve_by_moments", distrust)
