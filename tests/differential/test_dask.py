"""The oracles judge fits to Dask frames whose rows were shuffled, on awkward tables."""

from dataclasses import replace

import dask.dataframe as dd
import pandas as pd
import pytest

from . import linear_oracle, models
from .tables import BENIGN, draw_table
from .verdict import check, examples

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def shuffled(X, y, sample_weight, **beside):
    """The arguments of `fit`, as columns of one frame after a sort by a key with many ties."""
    names = [f"x{index}" for index in range(X.shape[1])]
    beside |= {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    table = pd.DataFrame(X, columns=names).assign(**beside)
    frame = dd.from_pandas(table.assign(key=table.index % 3), npartitions=3).sort_values("key")
    return {"X": frame[names]} | {name: frame[name] for name in beside}


def draw_well_scaled(random, **options):
    """No seed fixes the order of the rows, so no verdict may hang on the last digits."""
    table = draw_table(random, containers=["array"], **options)
    return replace(table, traits=tuple(trait for trait in table.traits if trait in BENIGN))


@examples(8, most_warned=0)
def test_least_squares(random):
    table = draw_well_scaled(random)
    check(linear_oracle.least_squares, models.least_squares(random), table, contain=shuffled)


@pytest.mark.slow
@examples(8, most_warned=0)
def test_logistic_with_offsets(random):
    table = draw_well_scaled(random, classes=[2])
    model = models.logistic(random)
    check(linear_oracle.logistic, model, table, contain=shuffled, offset=table.offset)
