from dataclasses import replace

import pytest

from sklearn_classic import HardMarginSVM, SoftMarginSVM, SVMOutlierDetector, SVMRegressor

from . import models
from . import svm_oracle as oracle
from .tables import BENIGN, Table, draw_table
from .verdict import NotOptimalError, check, consult, examples, verdict

KINDS = {
    "soft margin": (oracle.soft_margin, models.soft_margin),
    "hard margin": (oracle.hard_margin, models.hard_margin),
    "regressor": (oracle.regressor, models.svm_regressor),
    "outlier detector": (oracle.outlier_detector, models.outlier_detector),
}
# Raw units cost the values of a polynomial or precomputed kernel their digits. Each figure leaves
# room for a fit or two that another processor rounds otherwise.
MOST_WARNED = {
    "soft margin": {"poly": 5, "precomputed": 5},
    "hard margin": {"rbf": 2, "poly": 7, "precomputed": 7},
    "regressor": {"linear": 3, "poly": 7, "precomputed": 8},
    "outlier detector": {"poly": 2},
}


@pytest.mark.parametrize("kernel", models.KERNELS)
@pytest.mark.parametrize("kind", KINDS)
@examples(20, most_warned=lambda kind, kernel: MOST_WARNED[kind].get(kernel, 1))
def test_each_kind_under_each_kernel(kind, kernel, random):
    judge, draw_model = KINDS[kind]
    check(judge, draw_model(random, kernel), draw_table(random))


@pytest.mark.parametrize("kernel", models.KERNELS)
@examples(6, most_warned=1)
def test_wild_targets_do_not_loosen_a_regression(kernel, random):
    table = draw_table(random)
    traits = [trait for trait in table.traits if trait in BENIGN]
    table = replace(table, rows=table.rows + 20, traits=(*traits, "wild targets"))
    check(oracle.regressor, models.svm_regressor(random, kernel), table)


@pytest.mark.parametrize(
    ("kind", "model", "table"),
    [
        # y spans just twice epsilon, so the optimum is 0.
        ("regressor", SVMRegressor(C=1, epsilon=1), Table(1, 4, 24, ("counts", "ties"))),
        ("regressor", SVMRegressor(C=1, epsilon=1, kernel="rbf"), Table(12, 3, 19, ("ties",))),
        # Beside a huge bound, SMO's own gradient drifts from that of its multipliers.
        (
            "regressor",
            SVMRegressor(C=100, epsilon=0, gamma="scale", kernel="rbf"),
            Table(0, 15, 1, ("extreme weights",)),
        ),
        # The row on the boundary has far more rounding than the others.
        (
            "outlier detector",
            SVMOutlierDetector(0.9, kernel="poly", degree=2),
            Table(0, 16, 1, ("heavy tails",), "float32"),
        ),
        (
            "outlier detector",
            SVMOutlierDetector(0.9, kernel="precomputed"),
            Table(186, 9, 1, ("far rows",), "sparse"),
        ),
        # Rows of zeros take all the weight, and the scores keep the rounding of earlier ones.
        (
            "outlier detector",
            SVMOutlierDetector(0.1, kernel="linear"),
            Table(114, 8, 4, ("ties", "zeros", "dependent column")),
        ),
        # The room that is left for that rounding counts in the gap.
        ("outlier detector", SVMOutlierDetector(kernel="linear"), Table(1, 15, 1)),
        ("outlier detector", SVMOutlierDetector(kernel="precomputed"), Table(1, 15, 1)),
    ],
    ids=str,
)
def test_optima_that_rounding_could_hide(kind, model, table):
    assert verdict(KINDS[kind][0], model, table) == "right"


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (
            HardMarginSVM(kernel="rbf", gamma="scale"),
            Table(3, 3, 1, ("heavy tails", "far rows"), classes=3),
        ),
        (
            HardMarginSVM(kernel="poly", degree=2, gamma="auto"),
            Table(682, 4, 13, ("constant column", "imbalance", "heavy tails", "offsets")),
        ),
        (
            HardMarginSVM(kernel="precomputed"),
            Table(4, 15, 1, ("dependent column", "imbalance", "zeros", "offsets")),
        ),
    ],
    ids=str,
)
def test_a_hard_margin_that_rounding_blurs_is_not_certified(model, table):
    assert verdict(oracle.hard_margin, model, table) == "warned"


def test_one_heavy_row_does_not_make_the_hulls_meet():
    table = Table(518, 3, 2, ("imbalance", "separable", "extreme weights", "offsets"))
    model = HardMarginSVM(kernel="poly", degree=2)
    verdict(oracle.hard_margin, model, table)
    assert model.separable_.all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "model", "table"),
    [
        ("soft margin", SoftMarginSVM(C=10, kernel="rbf"), Table(0, 4500, 4, ("counts",))),
        ("soft margin", SoftMarginSVM(C=1, kernel="rbf"), Table(1, 9000, 3, ("imbalance",))),
        ("soft margin", SoftMarginSVM(C=3, kernel="rbf"), Table(2, 1200, 200, (), "float32")),
        ("soft margin", SoftMarginSVM(C=1e3, kernel="rbf"), Table(3, 1500, 2, ("far rows",))),
        ("soft margin", SoftMarginSVM(C=1, kernel="poly"), Table(4, 1500, 2, ("ties",))),
        ("soft margin", SoftMarginSVM(C=1), Table(5, 20_000, 5, ("fractional weights",))),
        ("soft margin", SoftMarginSVM(C=1), Table(6, 9000, 8, ("scales", "heavy tails"))),
        ("soft margin", SoftMarginSVM(C=1), Table(7, 90, 1600, ("imbalance",))),
        ("soft margin", SoftMarginSVM(C=1), Table(8, 2000, 3000, ("zeros",), "sparse")),
        ("hard margin", HardMarginSVM(), Table(9, 9000, 5, ("separable",))),
        ("hard margin", HardMarginSVM(kernel="rbf"), Table(10, 1500, 10, ("separable",))),
        ("regressor", SVMRegressor(C=1, kernel="rbf"), Table(11, 2500, 3, ("counts",))),
        ("regressor", SVMRegressor(kernel="rbf"), Table(16, 2500, 6, ("wild targets",))),
        ("regressor", SVMRegressor(C=1), Table(17, 9000, 5, ("wild targets",))),
        ("regressor", SVMRegressor(C=1), Table(12, 9000, 5, (), "memory map of integers")),
        ("outlier detector", SVMOutlierDetector(0.1), Table(13, 6000, 4, ("counts", "ties"))),
        (
            "soft margin",
            SoftMarginSVM(C=1, loss="squared_hinge"),
            Table(14, 20_000, 9, ("imbalance",)),
        ),
        (
            "soft margin",
            SoftMarginSVM(C=1, kernel="rbf", loss="squared_hinge", multi_class="ovr"),
            Table(15, 1500, 4, ("conflicting copies",), classes=3),
        ),
    ],
    ids=str,
)
def test_tables_large_enough_for_float32_shrinking_and_sampling(kind, model, table):
    check(KINDS[kind][0], model, table)


@pytest.fixture(params=KINDS)
def judged(request):
    """An oracle, and a fit that it has accepted."""
    model = {
        "soft margin": SoftMarginSVM(C=1, kernel="rbf"),
        "hard margin": HardMarginSVM(kernel="rbf"),
        "regressor": SVMRegressor(C=1, kernel="rbf"),
        "outlier detector": SVMOutlierDetector(),
    }[request.param]
    judge, table = KINDS[request.param][0], Table(0, 30, 3)
    check(judge, model, table)
    return judge, model, table


def test_the_oracles_reject_another_intercept(judged):
    judged[1].intercept_ += 0.01
    with pytest.raises(NotOptimalError):
        consult(*judged)


def test_the_oracles_reject_feasible_multipliers_that_are_not_the_best(judged):
    beta = judged[1].dual_coef_[0]
    beta[beta > 0] += 0.1 * (beta[beta > 0].mean() - beta[beta > 0])
    with pytest.raises(NotOptimalError):
        consult(*judged)


def test_the_oracles_reject_multipliers_that_do_not_sum_to_zero(judged):
    judged[1].dual_coef_[0, 0] *= 1 - 1e-5
    with pytest.raises(AssertionError, match="sum to"):
        consult(*judged)


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_the_oracle_rejects_a_false_proof_of_overlap(kernel):
    table, model = Table(0, 30, 2), HardMarginSVM(kernel=kernel)
    check(oracle.hard_margin, model, table)
    rows = model.overlap_weights_[0] * (table.labels == 0)
    model.overlap_weights_[0] += 1e-3 * ((table.labels == 0) / (table.labels == 0).sum() - rows)
    with pytest.raises(NotOptimalError, match="apart"):
        consult(oracle.hard_margin, model, table)


def test_the_oracle_rejects_multipliers_past_their_bound():
    table, model = Table(0, 30, 3), SoftMarginSVM(C=1.0001)
    check(oracle.soft_margin, model, table)
    with pytest.raises(AssertionError, match="box"):
        consult(oracle.soft_margin, model.set_params(C=1), table)
