"""The look that the Displays share. Text that comes from the user is never read as TeX."""

import math
import textwrap
from collections.abc import Sequence
from itertools import compress
from typing import Any

from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.legend import Legend

# Okabe and Ito's palette, which stays distinct under each kind of colour blindness. The cycles
# have different lengths, so a colour that comes round again has another marker or dash.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555")
_MARKERS = "os^Dv"
_DASHES = ("-", "--", "-.", ":")
# The palette's vermilion, for what must stand out from data in its first colour.
ACCENT = _COLOURS[5]

# Options that keep Matplotlib from reading text as TeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

# Positive values that span more than this factor get a logarithmic axis.
LOG_SPAN = 10

# One line of a legend.
Entry = tuple[Artist, str]


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def dash(index: int) -> str:
    return _DASHES[index % len(_DASHES)]


def unused_index(ax: Axes) -> int:
    """The index of the first style that no line on the axes has."""
    used = {(str(line.get_color()), line.get_linestyle()) for line in ax.lines}
    for index in range(len(used)):
        if (colour(index), dash(index)) not in used:
            return index
    return len(used)


def legend_entries(ax: Axes) -> list[Entry]:
    """What the legend of the axes holds so far."""
    legend = ax.get_legend()
    if legend is None:
        return []
    pairs = zip(legend.legend_handles, legend.get_texts(), strict=True)
    return [(handle, text.get_text()) for handle, text in pairs if handle is not None]


class Display:
    """Holds what a picture shows. `plot` draws it, and sets `ax_` and `figure_`."""

    def _set_up_axes(self, ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
        if ax is None:
            _, ax = pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")
        ax.set_xlabel(xlabel, **PLAIN_TEXT)
        ax.set_ylabel(ylabel, **PLAIN_TEXT)
        self.ax_ = ax
        self.figure_ = ax.figure
        return ax

    def _show_dates(self, dates: Sequence[bool]) -> None:
        """Format the axes that hold dates. Call it last: a date axis misreads a grid of numbers."""
        for axis in compress((self.ax_.xaxis, self.ax_.yaxis), dates):
            axis.axis_date()
            locator = AutoDateLocator()
            axis.set_major_locator(locator)
            axis.set_major_formatter(ConciseDateFormatter(locator))

    def _legend(self, entries: Sequence[Entry]) -> None:
        """A legend that fits in the figure: long labels are wrapped, and many are set smaller."""
        handles, labels = zip(*entries, strict=True)
        legend = self._draw_legend(handles, labels)

        # 1. Wrap the labels, so that it takes at most half of the figure's width.
        share_that_fits = self.figure_.bbox.width / 2 / legend.get_window_extent().width
        if share_that_fits < 1:
            longest = max(len(line) for label in labels for line in label.split("\n"))
            width = math.ceil(share_that_fits * longest)
            labels = tuple(textwrap.fill(label, width) for label in labels)
            legend = self._draw_legend(handles, labels)

        # 2. Shrink the font, so that it is no taller than the axes.
        share_that_fits = self.ax_.bbox.height / legend.get_window_extent().height
        if share_that_fits < 1:
            self._draw_legend(handles, labels, share_that_fits * legend.prop.get_size_in_points())

    def _draw_legend(
        self, handles: Sequence[Artist], labels: Sequence[str], fontsize: float | None = None
    ) -> Legend:
        """Beside the axes, where it hides no data, if the figure's layout makes room there."""
        beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
        has_layout = self.figure_.figure.get_layout_engine() is not None
        style: dict[str, Any] = beside if has_layout else {"loc": "best"}
        # The labels are set afterwards: before 3.10, Matplotlib drops any that starts with "_".
        legend = self.ax_.legend(handles, [""] * len(labels), fontsize=fontsize, **style)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **PLAIN_TEXT)
        return legend
