import warnings

import pytest

from sklearn_classic.core.reporting import warn, without_warning


def test_only_the_named_warning_is_dropped_and_no_filter_changes():
    with pytest.warns(UserWarning, match="Kept") as caught:  # noqa: PT031
        filters = list(warnings.filters)
        with without_warning("Dropped"):
            warn("Dropped, as asked.")
            warn("Kept.")
            assert warnings.filters == filters
    assert [(str(each.message), each.filename) for each in caught] == [("Kept.", __file__)]
