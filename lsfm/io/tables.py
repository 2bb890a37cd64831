"""Tables of text, as spreadsheets save and open them."""

import csv
import io
import math
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

# Where a formula would start. A spreadsheet that splits at semicolons or tabs ignores the quotes
# around a cell between commas, so those places count too.
FORMULA_START = re.compile(r"""^(?=[=+\-@\t\r])|(?<=[;\t\r\n])(?="*[=+\-@])""")
ROWS_AT_ONCE = 1 << 16


def csv_bytes(rows: Iterable[Mapping[str, Any]], first_columns: Iterable[str] = ()) -> bytes:
    """Return rows as CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    rows = list(rows)
    columns = list(dict.fromkeys([*first_columns, *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def beside(metadata: Mapping[str, Any], taken: Container[str]) -> dict[str, Any]:
    """Return a user's columns, with ``metadata_`` before each name that lsfm's own have taken."""
    return {f"metadata_{name}" if name in taken else name: v for name, v in metadata.items()}


def csv_cell(value: str) -> bytes:
    """Return one cell as `csv_bytes` would write it."""
    text = io.StringIO()
    csv.writer(text).writerow([_cell(value)])
    return text.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")


def text_rows(form: str, rows: np.ndarray) -> bytes:
    """Return a line per row of numbers, in a form such as ``"v %g %g"``."""
    blocks = (rows[at : at + ROWS_AT_ONCE] for at in range(0, len(rows), ROWS_AT_ONCE))
    line = form.encode() + b"\n"
    return b"".join(line * len(block) % tuple(block.ravel().tolist()) for block in blocks)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        digits = 15 if value.is_integer() else 6  # a whole number may be a subject's code
        return f"{value:.{digits}g}" if math.isfinite(value) else ""
    return FORMULA_START.sub("'", value) if isinstance(value, str) else value
