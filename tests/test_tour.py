import contextlib
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from matplotlib import image

from sklearn_classic.__main__ import main
from sklearn_classic.tour.comparisons import comparisons
from sklearn_classic.tour.no_arguments import report_fits, run_fits
from sklearn_classic.tour.searches import run_searches


def test_with_no_arguments_ours_are_near_the_standardised_built_ins():
    rows = re.findall(r"(?:accuracy|R2) +(\S+) +\w+ +(\S+) +(\S+)$", report_fits(run_fits()), re.M)
    ours, built_in, standardised = np.array(rows, dtype=float).T
    assert len(ours) == 11
    # One of wine's 45 held-out rows is 0.022 of accuracy.
    assert (ours > standardised - 0.05).all()
    assert ours.mean() > built_in.mean() + 0.1


def test_each_pair_searches_grids_of_equal_size():
    for comparison in comparisons():
        ours, theirs = comparison.specs
        assert len(ours.values) == len(theirs.values)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_the_progress_bar_is_drawn_only_on_a_terminal(is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    with contextlib.redirect_stderr(stream):
        run_searches(comparisons()[-1:])
    assert ("searching" in stream.getvalue()) == bool(stream.getvalue()) == is_terminal


@pytest.mark.slow
def test_the_tour_prints_every_search_and_writes_its_pictures(tmp_path):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(["--plots", str(tmp_path / "new")])
    assert printed.getvalue().startswith("With no arguments")
    rows = re.findall(r"(\w+) +(\w+) = \S+ +(\S+) (?:accuracy|R2)", printed.getvalue())
    assert [row[:2] for row in rows] == [
        (spec.name, spec.parameter) for comparison in comparisons() for spec in comparison.specs
    ]
    scores = [float(row[2]) for row in rows]
    assert all(ours > theirs - 0.06 for ours, theirs in zip(scores[::2], scores[1::2], strict=True))
    pictures = list((tmp_path / "new").glob("*.png"))
    assert len(pictures) == 9
    assert all(image.imread(path).std() > 0.05 for path in pictures)


def test_help_names_the_option(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    assert "--plots DIR" in capsys.readouterr().out


@pytest.mark.slow
def test_without_matplotlib_the_message_names_the_extra(tmp_path):
    script = (
        "import sys; sys.modules['matplotlib'] = None;"
        "from sklearn_classic.__main__ import main; main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "--plots", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "pip install '.[plot]'" in result.stderr
