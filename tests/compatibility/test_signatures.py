"""A call that a release's manual shows still works, unless the changelog gives its upgrade step."""

import json
import re
from pathlib import Path

import pytest

from .record import RELEASES, interface

DOCS = Path(__file__).parents[2] / "docs"
# The members that the reference leaves out.
UNDOCUMENTED = re.findall(
    r"\w+",
    (DOCS / "_templates/autosummary/class.rst").read_text("utf-8").partition("exclude-members:")[2],
)


def parameter_name(parameter):
    return parameter.lstrip("*").partition("=")[0]


def broken_parameters(new, old):
    """The old parameters that lost their place or default, and the new ones that are required."""
    positional = [parameter for parameter in old if not parameter.startswith("*")]
    moved = [each for place, each in enumerate(positional) if new[place : place + 1] != [each]]
    changed = [each for each in old if each not in new]
    required = [each for each in new if each not in old and "=" not in each and "**" not in each]
    return {parameter_name(each) for each in moved + changed + required}


def version(text):
    return tuple(map(int, text.split(".")))


def listed_breaks(changelog, since):
    """The words in code type of each table row, in the sections of the releases after `since`."""
    sections = re.findall(r"^## ([\d.]+)$(.*?)(?=^## |\Z)", changelog, flags=re.M | re.S)
    later = "".join(text for release, text in sections if version(release) > version(since))
    rows = re.findall(r"^\|.*", later, flags=re.M)
    return [set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", row)))) for row in rows]


def unlisted_breaks(current, released, listed):
    """Each break for which no one row names the class or function, any method and any parameter."""
    breaks = []
    for path, old in released.items():
        names = set(path.split(".")) - {"sklearn_classic", "exceptions", "export", "plotting"}
        if names & set(UNDOCUMENTED):
            continue
        if path in current:
            breaks += [names | {name} for name in broken_parameters(current[path], old)]
        else:
            breaks.append(names)
    return [names for names in breaks if not any(names <= row for row in listed)]


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (["X", "k=0.0", "*tol=1", "*extra=None"], set()),
        (["X", "k=0.0", "*tol=1", "**params"], set()),
        (["X", "k=1.0", "*tol=1"], {"k"}),
        (["X", "k=0.0"], {"tol"}),
        (["X", "eta=1", "k=0.0", "*tol=1"], {"k"}),
        (["X", "k=0.0", "*tol=1", "*needed"], {"needed"}),
    ],
)
def test_the_comparison_tells_additions_from_breaks(new, broken):
    assert broken_parameters(new, ["X", "k=0.0", "*tol=1"]) == broken


@pytest.mark.parametrize(
    ("changelog", "unlisted"),
    [
        ("## 0.10.0\n| `Model` | `k=None` |\n| `Model.report` | gone |", []),
        ("## 0.10.0\n| `Model` | `k=None` |", [{"Model", "report"}]),
        ("## 0.10.0\n| `Model.report` | k |\n| `Other` | `k=None` |", [{"Model", "k"}]),
        ("## 0.10.0\n| `Model.report` |\n## 0.9.0\n| `Model` | `k=0` |", [{"Model", "k"}]),
    ],
)
def test_only_a_row_of_a_later_release_allows_a_break(changelog, unlisted):
    released = {"Model": ["k=0"], "Model.report": [], "Model.get_metadata_routing": []}
    listed = listed_breaks(changelog, since="0.9.0")
    assert unlisted_breaks({"Model": ["k=None"]}, released, listed) == unlisted


@pytest.mark.parametrize("release", sorted(path.name for path in RELEASES.iterdir()))
def test_documented_signatures_hold_or_the_changelog_lists_the_break(release):
    released = json.loads((RELEASES / release / "interface.json").read_text("utf-8"))
    listed = listed_breaks((DOCS / "changelog.md").read_text("utf-8"), since=release)
    assert unlisted_breaks(interface(), released, listed) == []
