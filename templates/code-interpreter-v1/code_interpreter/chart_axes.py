"""An axis of a matplotlib chart, in the SDKs' terms."""

import math
import re

import pandas
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryConverter

from .plain import plain
from .wire import Json

_UNIT = re.compile(r"\s\(([^()]+)\)\s*$|\[([^\[\]]+)\]\s*$")


def caption(axis: Axis, name: str) -> dict[str, Json]:
    """The label, and the unit that it ends with, as in `Time (s)` or `Mass [kg]`."""
    label = axis.get_label_text()
    unit = _UNIT.search(label)
    return {f"{name}_label": label or None, f"{name}_unit": (unit[1] or unit[2]) if unit else None}


def graduation(axis: Axis, name: str) -> dict[str, Json]:
    return {
        f"{name}_scale": scale(axis),
        f"{name}_ticks": [_time(axis, tick) if _has_dates(axis) else plain(tick) for tick in axis.get_ticklocs()],
        f"{name}_tick_labels": [label.get_text() for label in axis.get_ticklabels()],
    }


def scale(axis: Axis) -> str:
    if _has_dates(axis):
        return "datetime"
    return "categorical" if isinstance(axis.get_converter(), StrCategoryConverter) else axis.get_scale()


def values(axis: Axis, positions: list[float]) -> list[Json]:
    """What was plotted at these positions: numbers, times or categories."""
    match scale(axis):
        case "datetime":
            return [_time(axis, at) for at in positions]
        case "categorical":
            names = _tick_names(axis)
            return [names.get(at, plain(at)) for at in positions]
    return [plain(at) for at in positions]


def names_at(axis: Axis, positions: list[float]) -> list[str]:
    """The label of the tick that each bar or box stands by, or else its position."""
    names = _tick_names(axis)
    chosen_by_hand = type(axis.get_major_locator()).__name__ == "FixedLocator"
    if names and (chosen_by_hand or scale(axis) == "categorical"):
        return [names[min(names, key=lambda tick: abs(tick - at))] for at in positions]
    return [f"{value:g}" if isinstance(value, float) else str(value) for value in values(axis, positions)]


def _tick_names(axis: Axis) -> dict[float, str]:
    return {float(tick): label.get_text() for tick, label in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=False)}


def _has_dates(axis: Axis) -> bool:
    # matplotlib's default converter for dates is a private class that wraps the public ones.
    return any(kind.__module__ == dates.__name__ for kind in type(axis.get_converter()).__mro__)


def _time(axis: Axis, position: float) -> str | None:
    if not math.isfinite(position):
        return None
    # pandas plots a regular series by counting its periods, not days.
    if period := getattr(axis, "freq", None):
        return str(pandas.Period(ordinal=int(position), freq=period).to_timestamp().isoformat())
    return str(dates.num2date(position).isoformat())
