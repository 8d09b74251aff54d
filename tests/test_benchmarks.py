"""The harness reports what happened, and the pages say what the data file does."""

import sys
import time
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from benchmarks import chart, pages, results
from benchmarks.__main__ import measurements
from benchmarks.case import Case, Job, race
from benchmarks.datasets import FOLDER_VARIABLE, SOURCES
from benchmarks.suites import SUITES, logistic
from benchmarks.trial import Trial, run_here


def record(name, **trials):
    return results.of_case(logistic, Case("Fit", name, None), trials)


WIN = record("large", ours=Trial(1.0, 5.0, 0.0), peer=Trial(4.0, 90.0, 3e-5, converged=False))
LOSS = record("small", ours=Trial(0.004, 1.0, 0.0), peer=Trial(0.001, 1.0, 0.0))
CAPPED = record("hard", ours=Trial(0.5, 1.0, 0.0), peer=Trial(failure="stopped after 10 s"))


def words(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_a_page_agrees_with_the_data_file(page):
    text = page.read_text("utf-8")
    assert text == pages.filled(text, results.read()), "run python -m benchmarks.pages"
    assert "Not measured" not in text


def test_the_chart_agrees_with_the_data_file():
    assert words(pages.CHART.read_text("utf-8")) == words(chart.svg(results.read()))


def test_every_case_is_measured_and_every_measurement_is_shown():
    records = results.read()
    assert [each["name"] for each in records] == ["machine", *measurements()]
    manual = "".join(page.read_text("utf-8") for page in (pages.ROOT / "docs").glob("*.md"))
    assert [each["name"] for each in records if f"measured: {each['table']} " not in manual] == []
    page = (pages.ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    assert [file for file, maker in SOURCES.values() if f"| `{file}` | {maker} |" not in page] == []


def test_a_figure_changed_by_hand_is_put_right():
    page = "Before\n<!-- measured: ranges -->\n| Fit | 1 | 400× |\n<!-- end -->\nAfter"
    lines = pages.filled(page, [WIN]).splitlines()
    assert [lines[0], lines[-1]] == ["Before", "After"]
    assert [line for line in lines if "×" in line] == ["| Logistic regression | 1 | 4× | 4× | 4× |"]


def test_a_range_has_the_losses_and_a_stopped_peer_has_no_ratio():
    assert pages.ranges([WIN, LOSS, CAPPED])[1:] == [
        ["Logistic regression", 2, "0.25×", "2.1×", "4×"]
    ]
    assert pages.comparison([WIN, CAPPED])[2:] == [
        ["large", "peer", "4×", "1 s", "4 s", "0", "3e-5 †", "5 / 90"],
        ["hard", "peer", "", "0.5 s", "stopped after 10 s", "0", "", "1 / –"],
    ]


def test_the_chart_has_a_dot_at_each_ratio():
    (ax,) = chart.draw([WIN, LOSS, CAPPED]).axes
    assert ax.get_xscale() == "log"
    assert [line.get_xdata()[-1] for line in ax.lines if line.get_marker() == "o"] == [4, 0.25]
    assert "peer: stopped after 10 s" in [text.get_text() for text in ax.texts]


def absent_peer():
    import no_such_peer

    return no_such_peer.work


def unconverged():
    warnings.warn("Out of steps.", ConvergenceWarning, stacklevel=1)
    return 3 * 2**23


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read memory from /proc")
def test_a_race_reports_memory_distances_warnings_caps_and_absent_peers():
    contenders = {
        "ours": lambda: lambda: np.ones(2**24).sum(),
        "rough": lambda: unconverged,
        "slow": lambda: lambda: time.sleep(600),
        "absent": absent_peer,
    }
    ours, rough, slow, absent = race(Job(contenders, float, cap=3, relative=True)).values()
    assert (ours.answer, ours.converged, rough.answer, rough.converged) == (0, True, 0.5, False)
    assert ours.megabytes == pytest.approx(128, rel=0.2)
    assert slow == Trial(failure="stopped after 3 s")
    assert absent == Trial(failure="no_such_peer is not installed")


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [case for suite in SUITES for case in suite.CASES if case.quick], ids=lambda c: c.title
)
def test_a_quick_case_needs_no_data_file_and_gives_the_right_answer(case, monkeypatch, tmp_path):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    job = case.job()
    ours, peer = list(job.contenders.values())[:2]
    answer = run_here(ours, job.judge, job.cap).answer
    published = next(each for each in results.read() if each["name"] == case.title)
    if job.relative:
        assert answer <= run_here(peer, job.judge, job.cap).answer * (1 + 1e-6)
    elif published["measure"] in ("gap", "error"):
        assert answer <= 1e-4
    else:
        assert answer == pytest.approx(published["trials"]["ours"]["answer"], abs=0.01)
