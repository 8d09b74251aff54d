import numpy as np
import pytest

from sklearn_classic.local import smoother
from sklearn_classic.local.patch import blank_fits


@pytest.fixture(params=["both solvers", "SVD alone"])
def solver(request, monkeypatch):
    def distrust(patch, basis, fields):
        return blank_fits(len(patch.queries), patch.rows, fields), np.zeros(
            len(patch.queries), bool
        )

    if request.param == "SVD alone":
        monkeypatch.setattr(smoother, "solve_by_moments", distrust)
