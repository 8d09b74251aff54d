"""Write the measured tables into the README and the manual, and draw the chart.

A page asks for a table with `<!-- measured: NAME -->`, and ends it with `<!-- end -->`.
Run this module to write them all afresh from the data file.
"""

import re
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from . import results
from .case import Rows
from .results import Record, figure, speedups

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CHART = ROOT / "docs" / "pictures" / "benchmarks.svg"

_PLACE = re.compile(r"^(<!-- measured: (\w+) -->\n).*?^(?=<!-- end -->)", flags=re.M | re.S)
# These measures are scores. The others are distances from the right answer.
_SCORES = {"best score", "test accuracy", "test log-loss"}
_ROUNDING = 1e-14


def markdown(rows: Rows) -> str:
    header, *body = rows
    lines = [header, ["---"] * len(header), *body]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def duration(seconds: float) -> str:
    return f"{figure(1000 * seconds)} ms" if seconds < 0.1 else f"{figure(seconds)} s"


def distance(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-").replace("e+00", "") if value > _ROUNDING else "0"


def _score(value: float) -> str:
    """The data file keeps five digits."""
    return f"{value:.4f}" if abs(value) < 10 else f"{value:.5g}"


def _cells(trial: Record, measure: str) -> tuple[str, str, str]:
    """A trial's time, answer and memory."""
    if "failure" in trial:
        return trial["failure"], "", "–"
    answer = ""
    if "answer" in trial:
        answer = (_score if measure in _SCORES else distance)(trial["answer"])
    memory = f"{trial['megabytes']:,.0f}" if "megabytes" in trial else "–"
    return duration(trial["seconds"]), answer + ("" if trial["converged"] else " †"), memory


def comparison(cases: list[Record]) -> Rows:
    """A row for each peer of each case, under a row for each kind of case."""
    measure = cases[0]["measure"]
    rows = [["work", "peer", "speed-up", "our time", "its time", f"our {measure}", "its", "MB"]]
    for kind, members in _grouped(cases, "kind").items():
        rows.append([f"**{kind}**", *[""] * 7])
        for case in members:
            name = case["name"].removeprefix(f"{kind}: ")
            our_time, our_answer, our_memory = _cells(next(iter(case["trials"].values())), measure)
            for peer, ratio in speedups(case).items():
                time, answer, memory = _cells(case["trials"][peer], measure)
                speedup = "" if ratio is None else f"{figure(ratio)}×"
                memories = f"{our_memory} / {memory}"
                rows.append([name, peer, speedup, our_time, time, our_answer, answer, memories])
                name = ""
    return rows


def ranges(cases: list[Record]) -> Rows:
    """For each family of cases, the least, median and most speed-up over the first peer."""
    rows = [["work", "cases", "worst", "median", "best"]]
    for family, members in _grouped(cases, "family").items():
        firsts = [next(iter(speedups(case).values())) for case in members]
        if ratios := [ratio for ratio in firsts if ratio is not None]:
            figures = [f"{figure(pick(ratios))}×" for pick in (min, statistics.median, max)]
            rows.append([family, len(ratios), *figures])
    return rows


def _grouped(cases: list[Record], key: str) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case[key]].append(case)
    return groups


def tables(records: list[Record]) -> dict[str, str]:
    """The Markdown for each name that a page may ask for."""
    found: dict[str, Any] = {}
    for name in dict.fromkeys(record["table"] for record in records):
        members = [record for record in records if record["table"] == name]
        if "text" in members[0]:
            found[name] = members[0]["text"]
        else:
            found[name] = markdown(members[0].get("rows") or comparison(members))
    return found | {"ranges": markdown(ranges([each for each in records if "trials" in each]))}


def filled(text: str, records: list[Record]) -> str:
    """A page's text, with its tables made from `records`."""
    made = tables(records)
    return _PLACE.sub(lambda place: f"{place[1]}\n{made.get(place[2], 'Not measured.')}\n\n", text)


def write(records: list[Record]) -> None:
    from . import chart  # Only this needs Matplotlib.

    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8"), records), "utf-8")
    CHART.write_text(chart.svg(records), "utf-8")


if __name__ == "__main__":
    write(results.read())
