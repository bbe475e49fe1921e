"""Values of numpy and pandas as JSON."""

import datetime
import math

import numpy
import pandas

from .wire import Json


def plain(value: object) -> Json:
    """What is missing or not finite becomes null, a time its ISO form, and anything else its text."""
    if isinstance(value, numpy.datetime64):
        value = pandas.Timestamp(value)
    elif isinstance(value, numpy.number | numpy.bool_):
        value = value.item()
    match value:
        case None | bool() | int() | str():
            return value
        case _ if value is pandas.NaT or value is pandas.NA or value is numpy.ma.masked:
            return None
        case float():
            return value if math.isfinite(value) else None
        case datetime.date() | datetime.time():
            return value.isoformat()
        case list() | tuple() | numpy.ndarray():
            return [plain(item) for item in value]
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
    return str(value)
