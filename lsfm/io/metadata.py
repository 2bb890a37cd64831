"""Tables of facts about the scanned people, as spreadsheets save them."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lsfm.errors import ReadError, warn_naming
from lsfm.io.cells import MISSING, Rows, split_cells
from lsfm.io.files import PathLike
from lsfm.io.limits import reading
from lsfm.io.meshes import READERS
from lsfm.io.textures import IMAGE_SUFFIXES

MAX_FILE_BYTES = 256 << 20
ID_COLUMN = re.compile(r"((scan|subject|patient|face)[ _-]?)?id|scan|file[ _]?(name)?")
SAME_COLUMN = {"gender": "sex", "age (years)": "age", "age_years": "age", "age in years": "age"}
SEXES = {
    "m": "male",
    "male": "male",
    "man": "male",
    "f": "female",
    "female": "female",
    "woman": "female",
}
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class MetadataTable:
    """Rows of facts by ID; see `read_metadata`."""

    rows: dict[str, dict[str, Any]]

    @cached_property
    def _by_loose_id(self) -> dict[str, list[str]]:
        loose: dict[str, list[str]] = {}
        for id in self.rows:
            loose.setdefault(_loosely(id), []).append(id)
        return loose

    def key_of(self, scan_id: str) -> str | None:
        """Return the table's ID for a scan, whatever its case, suffix, folder or leading zeros."""
        if scan_id in self.rows:
            return scan_id
        for name in (scan_id, scan_id.rpartition("/")[2]):
            if len(found := self._by_loose_id.get(_loosely(name), [])) == 1:
                return found[0]
        return None

    def row_of(self, scan_id: str) -> dict[str, Any]:
        """Return a scan's facts, found as by `key_of`; none if it has no row."""
        return self.rows.get(self.key_of(scan_id) or "", {})

    def warn_of_unmatched(self, scan_ids: list[str]) -> None:
        """Name the scans without a row, the rows without a scan, and rows that several took."""
        keys = {id: self.key_of(id) for id in scan_ids}
        uses = Counter(keys.values())
        for what, names in {
            "scans have no row in the metadata": [id for id, key in keys.items() if key is None],
            "rows of the metadata match no scan": [key for key in self.rows if not uses[key]],
            "rows of the metadata match several scans": [key for key in self.rows if uses[key] > 1],
        }.items():
            warn_naming(names, what)


def read_metadata(path: PathLike) -> MetadataTable:
    """Read a CSV or xlsx table that has a column ``id`` (or ``scan``, ``file``, ``subject id``).

    Column names are put in lower case, and ``gender`` becomes ``sex``, with the values ``male`` and
    ``female``. A column of numbers becomes floats. Empty cells are left out of their row.

    Raises
    ------
    ReadError
        With the file's name and the cause.
    """
    path = Path(path)
    with reading(path, "table", MAX_FILE_BYTES):
        cells = _workbook_cells(path) if path.suffix.lower() == ".xlsx" else _text_cells(path)
        return MetadataTable(_rows([[cell.strip() for cell in row] for row in cells]))


def _workbook_cells(path: Path) -> list[list[str]]:
    from openpyxl import load_workbook

    with path.open("rb") as file:
        sheet = load_workbook(file, read_only=True, data_only=True).worksheets[0]
        return [["" if cell is None else str(cell) for cell in row] for row in sheet.values]


def _text_cells(path: Path) -> Rows:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ReadError('save it as "CSV UTF-8" or as xlsx') from None
    return split_cells(
        text, ",;\t|", lambda rows: 0 if (at := _header_at(rows)) is None else len(rows[at])
    )


def _header_at(rows: list[list[str]]) -> int | None:
    return next(
        (
            i
            for i, row in enumerate(rows[:50])
            if any(ID_COLUMN.fullmatch(c.strip().lower()) for c in row)
        ),
        None,
    )


def _rows(cells: list[list[str]]) -> dict[str, dict[str, Any]]:
    if (at := _header_at(cells)) is None:
        raise ReadError("no row names a column id, scan or file")
    names = [SAME_COLUMN.get(cell.lower(), cell.lower()) for cell in cells[at]]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ReadError(f"it has two columns for {twice[0]}")
    id_name = "id" if "id" in names else next(filter(ID_COLUMN.fullmatch, names))
    rows: dict[str, dict[str, Any]] = {}
    for number, row in enumerate(cells[at + 1 :], at + 2):
        if any(row[len(names) :]):
            raise ReadError(f"row {number} has more cells than the header")
        facts: dict[str, Any] = {
            n: cell for n, cell in zip(names, row) if n and cell.lower() not in MISSING
        }
        if (
            row != cells[at]
            and (id := facts.pop(id_name, None))
            and rows.setdefault(id, facts) != facts
        ):
            raise ReadError(f"row {number} has the ID {id} again, with other values")
    for name in names:
        holders = {id: facts for id, facts in rows.items() if name in facts}
        words = [id for id, facts in holders.items() if not NUMBER.fullmatch(facts[name])]
        if name == "age" and words:
            raise ReadError(
                f"the age of {words[0]} is {rows[words[0]][name]!r}, and not a number of years"
            )
        for facts in holders.values():
            if not words:
                facts[name] = float(facts[name].replace(",", "."))
            elif name == "sex":
                facts[name] = SEXES.get(facts[name].lower().rstrip("."), facts[name])
    return rows


def _loosely(id: str) -> str:
    id = re.sub(r"(?<![^;\t\r\n])'", "", id.casefold().replace("\\", "/"))  # see csv_bytes
    suffixes = (*READERS, *IMAGE_SUFFIXES)
    id = next((id.removesuffix(suffix) for suffix in suffixes if id.endswith(suffix)), id)
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", id)
