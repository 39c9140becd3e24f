"""Draws a document's charts for a paper, as PDF and PNG."""

import io
import re
import warnings
from collections.abc import Iterator
from textwrap import fill

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from harness.report.charts.axis import Axis
from harness.report.charts.labels import clip
from harness.report.charts.plot import Plot
from harness.report.charts.rows import Bars
from harness.report.document import Chart, Document, Figure

# One column of a two-column paper, as at Interspeech and ICASSP.
WIDTH_INCHES = 3.3
_ROW_INCHES = 0.16
# As many as fit along the shortest axis.
_LABEL_LETTERS = 26
# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#b8a000")
_MARKERS = "os^Dv"
# Names stay text, and publishers refuse Type 3 fonts.
_styled = rc_context({"text.parse_math": False, "pdf.fonttype": 42, "font.size": 7})


@_styled
def figure_files(document: Document) -> dict[str, bytes]:
    files = {}
    for name, chart in _charts(document):
        canvas = _drawn(chart)
        for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
            with io.BytesIO() as file, warnings.catch_warnings(action="ignore"):
                canvas.savefig(file, format=suffix, dpi=300, metadata=metadata)
                files[f"figures/{name}.{suffix}"] = file.getvalue()
    return files


def _charts(document: Document) -> Iterator[tuple[str, Chart]]:
    for part in document.parts:
        for section in part.sections:
            charts = (
                c for block in section.blocks if isinstance(block, Figure) for c in block.charts
            )
            for number, chart in enumerate(charts, 1):
                words = "-".join(re.findall(r"[a-z0-9]+", chart.title.lower()))[:60].strip("-")
                yield f"{part.prefix}{section.name}-{number}-{words}", chart


def _drawn(chart: Chart) -> Canvas:
    canvas = Canvas(layout="constrained")
    axes = canvas.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    # Clear of the data, so that no marker at an end of the scale lies on an axis.
    axes.spines[["left", "bottom"]].set_position(("outward", 6))
    if isinstance(chart, Plot):
        rows = 10 + len(chart.series) / 2
        _plot(axes, chart)
    else:
        rows = len(chart.bars) + 1
        _bars(axes, chart)
    lines = axes.get_lines()
    for line in lines:
        line.set(clip_on=False, in_layout=False)
    if named := [line for line in lines if line.get_gid()]:
        labels = [str(line.get_gid()) for line in named]
        canvas.legend(named, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=6)
    canvas.set_size_inches(WIDTH_INCHES, 0.5 + _ROW_INCHES * rows)
    return canvas


def _colour(index: int | None) -> str:
    return "#999999" if index is None else _COLOURS[index % len(_COLOURS)]


def _x_axis(axes: Axes, axis: Axis) -> None:
    axes.set(xscale="log" if axis.log else "linear", xlabel=fill(axis.title, _LABEL_LETTERS))
    axes.set_xticks(list(axis.ticks), list(axis.ticks.values()))
    axes.set_xlim(axis.low, axis.high)
    axes.minorticks_off()


def _plot(axes: Axes, chart: Plot) -> None:
    for series in chart.series:
        x, y = zip(*series.points, strict=True)
        colour, marker = _colour(series.colour), _MARKERS[series.colour % len(_MARKERS)]
        size = 4 if len(x) == 1 else 2
        axes.plot(x, y, color=colour, marker=marker, ms=size, lw=1, gid=clip(series.label))
        if series.ranges:
            lows, highs = zip(*series.ranges, strict=True)
            axes.vlines(x, lows, highs, color=colour, lw=0.8, alpha=0.5, clip_on=False)
    if chart.front:
        axes.plot(*zip(*chart.steps, strict=True), color="grey", ls="--", lw=0.7, zorder=0)
    if chart.ring:
        axes.plot(*chart.ring, "o", ms=8, mfc="none", mec="black", mew=0.8, gid="the choice")
    _x_axis(axes, chart.x)
    axes.set_yticks(list(chart.y.ticks), list(chart.y.ticks.values()))
    axes.set(ylabel=fill(chart.y.title, _LABEL_LETTERS), ylim=(chart.y.low, chart.y.high))
    axes.grid(lw=0.3, alpha=0.5)


def _bars(axes: Axes, chart: Bars) -> None:
    for row, bar in enumerate(chart.bars):
        axes.barh(row, bar.value, color=_colour(bar.colour), height=0.7)
    axes.set_yticks(range(len(chart.bars)), [clip(bar.label) for bar in chart.bars])
    axes.set_ylim(len(chart.bars) - 0.4, -0.6)
    _x_axis(axes, chart.axis)
