"""The forms of a result that the SDKs expect beside Jupyter's own."""

import contextlib
import json
import sys
from typing import Any

from IPython.core.formatters import DisplayFormatter

from .wire import CHART_MIME, DATA_MIME, Json

_MOST_TABLE_CELLS = 1_000_000


class Formatter(DisplayFormatter):
    def format(self, obj: object, include: Any = None, exclude: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        bundle, metadata = super().format(obj, include, exclude)
        if bundle:
            # What cannot be described still has its text or picture.
            with contextlib.suppress(Exception):
                bundle |= _further_forms(obj)
        return bundle, metadata


def _further_forms(value: Any) -> dict[str, Json]:
    if type(value) is str:
        return {"text/plain": value}
    if isinstance(value, dict | list):
        return {"application/json": json.loads(json.dumps(value, allow_nan=False, default=_unwrapped))}
    if _is(value, "pandas", "DataFrame") and value.size <= _MOST_TABLE_CELLS:
        from .plain import plain

        return {DATA_MIME: {str(name): plain(column.tolist()) for name, column in value.items()}}
    if _is(value, "matplotlib.figure", "Figure"):
        from .charts import describe

        return {CHART_MIME: chart} if (chart := describe(value)) else {}
    return {}


def _unwrapped(value: Any) -> Any:
    if _is(value, "numpy", "generic") or _is(value, "numpy", "ndarray"):
        return value.tolist()
    raise TypeError(f"{type(value)} has no JSON form")


def _is(value: object, module: str, name: str) -> bool:
    """isinstance, without importing a library that the code has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
