"""Numbers in the text of mesh files."""

import codecs

import numpy as np

from lsfm.errors import ReadError
from lsfm.io import scanning

MOST_SHARE = 1.5  # colours from 0 to 1 may overshoot; above this they run to 255


def padded(text: bytes) -> bytes:
    """Return text as the scanners need it."""
    return text.removeprefix(codecs.BOM_UTF8) + scanning.PADDING


def some_numbers(text: bytes, start: int, most: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return up to `most` numbers of `padded` text, the count on each line, and where they end."""
    most = min(most, (len(text) - start) // 2 + 1)
    return scanning.scan_numbers(np.frombuffer(text, np.uint8), start, max(most, 0))


def all_numbers(text: bytes, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers from `start` to the end of `padded` text, and the count on each line."""
    gaps = np.count_nonzero(np.frombuffer(text, np.uint8)[start:] <= scanning.SPACE)
    values, counts, end = some_numbers(text, start, int(gaps))
    if end < len(text):
        raise damaged_line(text, end)
    return values, counts


def damaged_line(text: bytes, at: int) -> ReadError:
    """Return the error for the line that holds this offset."""
    mark = b"\n" if b"\n" in text[: at + 1] else b"\r"
    start = text.rfind(mark, 0, at) + 1
    line = text[start : start + 80].splitlines()[0].decode(errors="replace")
    return ReadError(f"line {text.count(mark, 0, at) + 1} is damaged or cut short: {line!r}")


def whole_number(field: str | bytes) -> int:
    """Return a count from a header."""
    if (count := int(field)) < 0:
        raise ValueError(f"a count of {count}")
    return count


def row_colours(fields: np.ndarray) -> np.ndarray | None:
    """Return the three fields after x, y and z as colours; None if they are absent, or normals."""
    if fields.shape[1] < 3 or not np.isfinite(fields[:, 2]).any() or np.nanmin(fields) < 0:
        return None
    colours = np.where(np.isnan(fields), np.nanmean(fields, axis=0), fields)
    return np.minimum(colours / (255 if colours.max() > MOST_SHARE else 1), 1)


def line_fields(values: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return `counts` values from each of `starts`, laid end to end."""
    return values[
        np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    ]
