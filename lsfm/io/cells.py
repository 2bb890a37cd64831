"""What the readers of typed and spreadsheet tables share."""

import csv
import io
from collections.abc import Callable

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
SAMPLE_LENGTH = 1 << 16  # characters by which the marks are compared

Rows = list[list[str]]


def split_cells(text: str, marks: str, merit: Callable[[Rows], float]) -> Rows:
    """Return the rows as split by the mark of most merit; of equals, the first.

    A space among the marks stands for any gap.
    """

    def split(text: str, mark: str) -> Rows:
        lines = io.StringIO(text, newline=None)
        cells = csv.reader(
            (" ".join(line.split()) for line in lines) if mark == " " else lines,
            delimiter=mark,
            skipinitialspace=True,
        )
        return [[cell.strip() for cell in row] for row in cells]

    return split(text, max(marks, key=lambda mark: merit(split(text[:SAMPLE_LENGTH], mark))))
