"""The oracles judge fits to Dask frames whose rows were shuffled, on awkward tables."""

import dask.dataframe as dd
import pandas as pd
import pytest

from . import linear_oracle, models
from .tables import draw_table
from .verdict import check, examples


def shuffled(X, y, sample_weight, **beside):
    """The arguments of `fit`, as columns of one frame after a sort by a key with many ties."""
    names = [f"x{index}" for index in range(X.shape[1])]
    beside |= {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    table = pd.DataFrame(X, columns=names).assign(**beside)
    frame = dd.from_pandas(table.assign(key=table.index % 3), npartitions=3).sort_values("key")
    return {"X": frame[names]} | {name: frame[name] for name in beside}


@examples(8, most_warned=1)
def test_least_squares(random):
    table = draw_table(random, containers=["array"])
    check(linear_oracle.least_squares, models.least_squares(random), table, contain=shuffled)


@pytest.mark.slow
@examples(8, most_warned=1)
def test_logistic_with_offsets(random):
    table = draw_table(random, containers=["array"], classes=[2])
    model = models.logistic(random)
    check(linear_oracle.logistic, model, table, contain=shuffled, offset=table.offset)
