"""Reads a chart's data back from what a matplotlib figure holds."""

from collections.abc import Callable

import numpy
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer, Container
from matplotlib.figure import Figure
from matplotlib.patches import Wedge
from numpy.typing import ArrayLike

from . import chart_axes
from .plain import plain
from .wire import Json

type Chart = dict[str, Json]

_MOST_POINTS = 100_000


def describe(figure: Figure) -> Chart | None:
    charts = [_chart(axes) for axes in figure.axes if axes.axison or axes.has_data() if axes.get_label() != "<colorbar>"]
    title = figure.get_suptitle() or None
    if len(charts) > 1:
        return {"type": "superchart", "title": title, "elements": list(charts)}
    return charts[0] | {"title": charts[0]["title"] or title} if charts else None


def _chart(axes: Axes) -> Chart:
    readers: list[Callable[[Axes], Chart | None]] = [_pie, _bars, _scatter, _lines]
    unknown: Chart = {"type": "unknown", "elements": []}
    chart = next((chart for read in readers if (chart := read(axes))), unknown)
    return chart | {"title": axes.get_title() or None}


def _pie(axes: Axes) -> Chart | None:
    slices: list[Json] = [
        {"label": str(wedge.get_label()), "angle": plain(abs(wedge.theta2 - wedge.theta1)), "radius": plain(wedge.r)}
        for wedge in axes.patches
        if isinstance(wedge, Wedge)
    ]
    return {"type": "pie", "elements": slices} if slices else None


def _bars(axes: Axes) -> Chart | None:
    groups = [container for container in axes.containers if isinstance(container, BarContainer)]
    if not groups:
        return None
    # x is always the axis of the labels, and y that of the values.
    lying = groups[0].orientation == "horizontal"
    across, along = (axes.yaxis, axes.xaxis) if lying else (axes.xaxis, axes.yaxis)
    bars: list[Json] = []
    for index, group in enumerate(groups):
        middles = [bar.get_y() + bar.get_height() / 2 if lying else bar.get_x() + bar.get_width() / 2 for bar in group]
        for bar, label in zip(group, chart_axes.names_at(across, [float(at) for at in middles]), strict=True):
            bars.append(
                {"label": label, "group": _name(group, f"Group {index}"), "value": plain(bar.get_width() if lying else bar.get_height())}
            )
    chart: Chart = {"type": "bar", "elements": bars}
    return chart | chart_axes.caption(across, "x") | chart_axes.caption(along, "y")


def _scatter(axes: Axes) -> Chart | None:
    groups = [collection for collection in axes.collections if isinstance(collection, PathCollection)]
    return _points("scatter", axes, [(_name(group, f"Group {index}"), group.get_offsets()) for index, group in enumerate(groups)])


def _lines(axes: Axes) -> Chart | None:
    # axhline and its like are not in the data's coordinates.
    lines = [line for line in axes.lines if line.get_transform() == axes.transData and numpy.size(line.get_xydata())]
    # A box plot is made of lines too, none of which would have a place in a legend.
    if any(line.get_label() == "_nolegend_" for line in lines) and not axes.containers:
        return None
    kind = "scatter" if all(line.get_linestyle() == "None" for line in lines) else "line"
    return _points(kind, axes, [(_name(line, f"Line {index}"), line.get_xydata()) for index, line in enumerate(lines)])


def _points(kind: str, axes: Axes, series: list[tuple[str, ArrayLike]]) -> Chart | None:
    if not series or sum(numpy.size(points) for _, points in series) > 2 * _MOST_POINTS:
        return None
    elements: list[Json] = []
    for label, points in series:
        xs, ys = numpy.ma.filled(points, numpy.nan).T.tolist()
        pairs = zip(chart_axes.values(axes.xaxis, xs), chart_axes.values(axes.yaxis, ys), strict=True)
        elements.append({"label": label, "points": [[x, y] for x, y in pairs]})
    chart: Chart = {"type": kind, "elements": elements}
    for axis, name in ((axes.xaxis, "x"), (axes.yaxis, "y")):
        chart |= chart_axes.caption(axis, name) | chart_axes.graduation(axis, name)
    return chart


def _name(artist: Artist | Container, otherwise: str) -> str:
    label = str(artist.get_label() or "_")
    return otherwise if label.startswith("_") else label
