"""Landmarks in plain text and CSV, for which there is no standard."""

import re

import numpy as np

from lsfm.errors import ReadError
from lsfm.io.cells import MISSING, Rows, split_cells
from lsfm.units import MILLIMETRES

NO_NUMBER = MISSING | {"none"}  # in metadata, that word is a value
SUMMARIES = {"total", "sum", "mean", "average"}  # rows that a spreadsheet adds below
ROWS_TO_JUDGE = 200
MAX_LINES = 200_000  # room for every vertex of a dense template
GROUPED = re.compile(r"[-+]?\d{1,3}([,. \xa0])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")  # as in 1,030.75
AXIS_NAME = re.compile(
    r"^(?:(?:pos(?:ition)?|coord\w*)[ _.]?)?([xyz])(?:[ _.]?(?:\(.*\)|\[.*\]|[mc]?m|coord\w*))?$"
)


def parse_points(text: str) -> np.ndarray:
    """Return the points of a table with a row each, shape (k, 3) or (k, 2); NaN where missing.

    A title, a header, a column of names or numbers, comments, empty rows, and semicolons with
    decimal commas are all understood.
    """
    if (n_lines := text.count("\n")) > MAX_LINES:
        raise ReadError(f"it has {n_lines:,} lines, and the limit is {MAX_LINES:,}")
    lines = {
        number: line
        for number, line in enumerate(text.replace("\u2212", "-").splitlines(), 1)
        if line.strip() and not line.lstrip().startswith(("#", "//", "%", "sep=", "```"))
    }
    rows = dict(zip(lines, split_cells("\n".join(lines.values()), ";\t| ,", _merit)))
    rows = _without_empty(rows)
    header = next((number for number, row in rows.items() if _axis_columns(row)), None)
    if header is not None:
        columns = _axis_columns(rows[header])
        body = {
            number: row for number, row in rows.items() if number > header and row != rows[header]
        }
        # R writes row names with no heading above them.
        shift = min((len(row) - len(rows[header]) for row in body.values()), default=0) == 1
        columns = [column + shift for column in columns]
    else:
        counts = {number: sum(map(_is_number, row)) for number, row in rows.items()}
        first = next((n for n, row in rows.items() if counts[n] >= 2 or _is_skipped(row)), None)
        if first is None or max(counts.values(), default=0) < 2:
            raise ReadError("it holds no rows of coordinates")
        body = {number: row for number, row in rows.items() if number >= first}
        columns = _coordinate_columns(list(body.values()))
    body = {number: row for number, row in body.items() if row[0].lower() not in SUMMARIES}
    if header is not None and body and _is_units(next(iter(body.values())), columns):
        del body[next(iter(body))]
    if not body:
        raise ReadError("it has a header but no points")
    return np.array([_point(number, row, columns) for number, row in body.items()])


def _is_units(row: list[str], columns: list[int]) -> bool:
    cells = [row[column].strip("()[]").lower() for column in columns if column < len(row)]
    is_unnamed = len(row) > len(columns) and not any(
        c for i, c in enumerate(row) if i not in columns
    )
    return bool(cells) and all(
        cell in MILLIMETRES or (cell == "-" and is_unnamed) for cell in cells
    )


def _without_empty(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """Drop rows of empty cells, but among bare coordinates one is a missing point."""
    filled = [number for number, row in rows.items() if any(row)]
    is_bare = all(len(rows[number]) <= 3 for number in filled)
    points = [number for number in filled if sum(map(_is_number, rows[number])) >= 2] or [0]
    return {
        n: row for n, row in rows.items() if any(row) or (is_bare and points[0] < n < points[-1])
    }


def _merit(rows: Rows) -> float:
    """Count the rows that come out as points. Commas are tried last, since they may be decimal."""
    return sum(
        sum(map(_is_number, row)) >= 2 and not any(cell != cell.strip(",") for cell in row)
        for row in rows[:ROWS_TO_JUDGE]
    )


def _axis_columns(row: list[str]) -> list[int]:
    found = {match[1]: i for i, cell in enumerate(row) if (match := AXIS_NAME.match(cell.lower()))}
    return [found[axis] for axis in "xyz" if axis in found] if {"x", "y"} <= set(found) else []


def parse_number(cell: str) -> float:
    """Return a cell's value, with a decimal point or comma; NaN if it says that there is none."""
    if cell.lower() in NO_NUMBER:
        return np.nan
    grouped = GROUPED.fullmatch(cell)
    value = float((cell.replace(grouped[1], "") if grouped else cell).replace(",", "."))
    if np.isinf(value):
        raise ValueError(cell)
    return value


def _is_number(cell: str) -> bool:
    try:
        return bool(np.isfinite(parse_number(cell)))
    except ValueError:
        return False


def _is_skipped(row: list[str]) -> bool:
    return sum(cell.lower() in NO_NUMBER - {""} for cell in row) >= 2


def _coordinate_columns(rows: list[list[str]]) -> list[int]:
    width = max(map(len, rows))
    numeric = [
        c
        for c in range(width)
        if sum(_is_number(r[c]) for r in rows if c < len(r))
        > sum(c < len(r) and r[c].lower() not in NO_NUMBER for r in rows) / 2
    ]
    if len(numeric) > 2:
        first = [
            parse_number(r[numeric[0]])
            if len(r) > numeric[0] and _is_number(r[numeric[0]])
            else np.nan
            for r in rows
        ]
        counts_up = len(rows) > 3 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())
        if counts_up or (len(numeric) == 4 and all(value == np.floor(value) for value in first)):
            numeric = numeric[1:]
    if len(numeric) not in (2, 3):
        raise ReadError(
            f"it has {len(numeric)} columns of numbers; add a header that names x, y and z"
        )
    return numeric


def _point(number: int, row: list[str], columns: list[int]) -> list[float]:
    try:
        point = [parse_number(row[column]) if column < len(row) else np.nan for column in columns]
    except ValueError:
        raise ReadError(
            f"line {number} has a coordinate that is no number: {' '.join(row)[:80]!r}"
        ) from None
    if np.isnan(point).any() and not np.isnan(point).all():
        raise ReadError(f"line {number} has only some of its {len(columns)} coordinates")
    return point
