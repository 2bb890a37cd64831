"""Numbers and cells as text."""

import math
from numbers import Real
from typing import Any

import numpy as np

LONGEST_CELL = 40


def is_number(value: Any) -> bool:
    """Return whether a value is a finite number, and no truth value."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def written(value: Any, form: str = ".6g") -> str:
    """Return a cell's text: floats in the given form, and nothing for what is missing."""
    if isinstance(value, float | np.floating):
        return format(value, form) if math.isfinite(value) else ""
    return "" if value is None else str(value)


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, such as ``1,200 scans``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shortened(text: str, length: int = LONGEST_CELL) -> str:
    """Return text that is at most so long."""
    return text if len(text) <= length else text[: length - 1] + "…"
