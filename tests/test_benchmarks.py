import sys
import time

import numpy as np
import pytest

from benchmarks.race import race
from benchmarks.report import write_page


def absent_peer():
    import no_such_peer

    return no_such_peer.work


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read memory from /proc")
def test_a_race_reports_memory_figures_caps_and_absent_peers():
    contenders = {
        "ours": lambda: lambda: np.ones(2**24).sum(),
        "slow": lambda: lambda: time.sleep(600),
        "absent": absent_peer,
    }
    result = race(contenders, lambda total: {"total": int(total)}, rounds=1, cap=3)
    assert result.ours.figures == {"total": 2**24}
    assert result.ours.megabytes == pytest.approx(128, rel=0.2)
    assert "stopped at the time cap" in result.table()
    assert "skipped: no_such_peer is not installed" in result.table()
    assert "Not measured" in result.against("absent", 2)


def test_a_suite_rewrites_only_its_own_section(tmp_path):
    page = tmp_path / "benchmarks.md"
    write_page({"B": "### old b", "A": "### old a"}, ["A", "B"], page)
    write_page({"A": "### new a"}, ["A", "B"], page)
    assert "## A\n\n### new a\n\n## B\n\n### old b\n\n## Data" in page.read_text("utf-8")
