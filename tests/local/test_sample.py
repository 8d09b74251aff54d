import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from sklearn_classic.local.smoother.duplicates import distinct_rows

CLOSE = [sign * x for sign in (1, -1) for x in (0.0, 5e-324, 1.0, 1 + 2e-16, 1 + 4e-16, 1.7e308)]


@given(arrays(float, (40, 2), elements=st.sampled_from(CLOSE) | st.floats(-10, 10)))
def test_distinct_rows_are_sorted_and_counted_down_to_the_last_bit(table):
    rows = distinct_rows(table[:, :1], table[:, 1:], np.ones(40))
    X, y, counts = rows.X, rows.y, rows.counts
    expected, expected_counts = np.unique(table + 0.0, axis=0, return_counts=True)
    assert_array_equal(np.hstack([X, y]), expected)
    assert_array_equal(counts, expected_counts)
