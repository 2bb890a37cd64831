"""VTK's legacy format. VTK itself takes 140 MB, and meshio reads no polygonal data."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lsfm.errors import ReadError
from lsfm.geometry.topology import fan_triangles
from lsfm.io.limits import check_counts, checked_indices
from lsfm.io.numbers import MOST_SHARE, line_fields, padded, some_numbers, whole_number
from lsfm.io.scanning import list_starts
from lsfm.io.textures import Companions, textured
from lsfm.mesh import Mesh

TYPES = {
    "char": "i1", "signed_char": "i1", "unsigned_char": "u1", "short": "i2", "unsigned_short": "u2",
    "int": "i4", "unsigned_int": "u4", "long": "i8", "unsigned_long": "u8", "vtkidtype": "i4",
    "vtktypeint32": "i4", "vtktypeint64": "i8", "vtktypeuint64": "u8",
    "float": "f4", "double": "f8",
}  # fmt: skip
HEADER = re.compile(
    rb"\s*# vtk DataFile Version (\d+)[^\n]*\n[^\n]*\n\s*(ASCII|BINARY)", re.IGNORECASE
)
LINE = re.compile(rb"\s*([^\n]*)\n?")
BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")
WIDTHS = {"vectors": 3, "normals": 3, "tensors": 9, "global_ids": 1, "pedigree_ids": 1}
COLOUR_ARRAYS = ("rgb", "rgba", "color", "colors", "colour", "colours")
POLYGON_CELLS, STRIP_CELL, FIRST_SURFACE_CELL = (5, 7, 9), 6, 5  # VTK's numbers for kinds of cell

Cells = tuple[np.ndarray, np.ndarray]  # the corners laid end to end, and how many each cell has


@dataclass
class PolyData:
    """What lsfm takes from either of VTK's formats."""

    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    polygons: Cells | None = None
    strips: Cells | None = None
    colours: np.ndarray | None = None
    uv: np.ndarray | None = None

    def offer_colours(self, name: str, values: np.ndarray, kind: str) -> None:
        """Take an array at the points for their colours, if it looks like that."""
        if values.shape[1] in (3, 4) and (kind == "u1" or name.lower() in COLOUR_ARRAYS):
            full = 255 if kind == "u1" or values.max(initial=0) > MOST_SHARE else 1
            self.colours = np.clip(values[:, :3] / full, 0, 1)

    def triangles(self) -> np.ndarray:
        """Return the polygons and then the strips as triangles."""
        triangles = [np.empty((0, 3), np.int32)]
        for cells in filter(None, (self.polygons, self.strips)):
            places = fan_triangles(cells[1])[0]
            if cells is self.strips:
                is_odd = (places[:, 1] - places[:, 0]) % 2 == 0
                places[:, 0] = places[:, 1] - 1
                places[is_odd, :2] = places[is_odd, 1::-1]
            triangles.append(checked_indices(cells[0], len(self.points))[places])
        return np.vstack(triangles)


def read_vtk(path: Path, companions: Companions) -> Mesh:
    """Read polygonal data, or a grid of surface cells, in ASCII or binary, up to version 5."""
    data = _Sections(padded(path.read_bytes())).read()
    mesh = Mesh(data.points, data.triangles(), data.colours)
    uv = None if data.uv is None else data.uv[mesh.triangles]
    return textured(mesh, uv, [], np.zeros(len(mesh.triangles), int), companions)


class _Sections:
    """A legacy file: lines of keywords, each followed by an array."""

    def __init__(self, text: bytes) -> None:
        if not (header := HEADER.match(text)):
            raise ReadError("it has no VTK header")
        self.text, self.at = text, header.end()
        self.has_offsets, self.is_binary = int(header[1]) >= 5, header[2].upper() == b"BINARY"
        self.data = PolyData()

    def read(self) -> PolyData:
        data, grid = self.data, None
        n_rows, at_points = 0, False
        while words := self._words():
            match words:
                case ["dataset", kind] if kind not in ("polydata", "unstructured_grid"):
                    raise ReadError(f"it holds {kind}, and not a surface")
                case ["dataset", _]:
                    pass
                case ["points", count, kind]:
                    check_counts(int(count))
                    data.points = self._array(count, 3, kind)
                case ["polygons", count, size]:
                    data.polygons = self._cells(count, size)
                case ["triangle_strips", count, size]:
                    data.strips = self._cells(count, size)
                case ["vertices" | "lines", count, size]:
                    self._cells(count, size)
                case ["cells", count, size]:
                    grid = self._cells(count, size)
                case ["cell_types", count] if grid:
                    self._sort_cells(grid, self._array(count, 1, "int").ravel())
                    grid = None
                case ["point_data" | "cell_data" as where, count]:
                    n_rows, at_points = int(count), where == "point_data"
                case _:
                    self._attribute(words, n_rows, data if at_points else PolyData())
        if grid:
            raise ReadError("it is cut short: its cells have no types")
        return data

    def _attribute(self, words: list[str], n_rows: int, owner: PolyData) -> None:
        byte, full = ("unsigned_char", 255) if self.is_binary else ("float", 1)
        match words:
            case ["texture_coordinates", _, width, kind]:
                owner.uv = self._array(n_rows, int(width), kind)[:, :2]
            case ["color_scalars", _, width]:
                owner.offer_colours("rgb", self._array(n_rows, int(width), byte) / full, "f4")
            case ["scalars", name, kind, *widths]:
                self._words()  # names the lookup table
                values = self._array(n_rows, int(widths[0]) if widths else 1, kind)
                owner.offer_colours(name, values, TYPES[kind])
            case ["lookup_table", _, count]:
                self._array(count, 4, byte)
            case [keyword, _, kind] if keyword in WIDTHS:
                self._array(n_rows, WIDTHS[keyword], kind)
            case ["field", _, count]:
                for _ in range(int(count)):
                    name, width, length, kind = self._words()
                    if kind in ("string", "utf8_string"):
                        self._skip_strings(int(width) * int(length))
                    else:
                        values = self._array(length, int(width), kind)
                        owner.offer_colours(name, values, TYPES[kind])
            case _:
                raise ReadError(f"it is damaged or cut short at {' '.join(words)[:60]!r}")

    def _words(self) -> list[str]:
        line = LINE.match(self.text, self.at)
        assert line is not None
        self.at, words = line.end(), line[1][:300].decode("latin-1").lower().split()
        if words == ["metadata"]:
            self.at = BLANK_LINE.search(self.text, self.at - 1).end()  # type: ignore[union-attr]
            return self._words()
        return words

    def _skip_strings(self, count: int) -> None:
        for _ in range(count):
            if self.is_binary:  # two bits tell how many bytes tell the length
                width = 8 >> (self.text[self.at] >> 6)
                length = int.from_bytes(self.text[self.at : self.at + width])
                self.at += width + length % (1 << 8 * width - 2)
            else:
                self.at = self.text.index(b"\n", self.at) + 1

    def _array(self, n_rows: str | int, width: int, kind: str) -> np.ndarray:
        count = whole_number(str(n_rows)) * whole_number(str(width))
        if self.is_binary:
            stored = np.dtype(">" + TYPES[kind])
            room = (len(self.text) - len(padded(b"")) - self.at) // stored.itemsize
            values = np.frombuffer(self.text, stored, max(min(count, room), 0), self.at)
            self.at += values.nbytes
        else:
            values, _, self.at = some_numbers(self.text, self.at, count)
        if len(values) < count:
            raise ReadError(
                f"it is cut short or damaged: {count:,} numbers are promised "
                f"and {len(values):,} follow"
            )
        return values.reshape(int(n_rows), width)

    def _cells(self, count: str, size: str) -> Cells:
        check_counts(0, int(count))
        if self.has_offsets:
            offsets = self._array(count, 1, self._words()[1]).ravel()
            corners = self._array(size, 1, self._words()[1]).ravel()
            return cells_between(corners, offsets[1:])
        values = self._array(size, 1, "int").ravel().astype(float)
        starts = list_starts(values)
        if len(starts) != int(count):
            raise ReadError(f"it is damaged: {count} cells are promised and {len(starts)} follow")
        counts = values[starts].astype(int)
        return line_fields(values, starts + 1, counts), counts

    def _sort_cells(self, cells: Cells, kinds: np.ndarray) -> None:
        is_polygon, is_strip = np.isin(kinds, POLYGON_CELLS), kinds == STRIP_CELL
        if (~is_polygon & ~is_strip & (kinds >= FIRST_SURFACE_CELL)).any():
            raise ReadError("it holds solid or curved cells; extract its surface first")
        self.data.polygons, self.data.strips = (
            (cells[0][np.repeat(chosen, cells[1])], cells[1][chosen])
            for chosen in (is_polygon, is_strip)
        )


def cells_between(corners: np.ndarray, ends: np.ndarray) -> Cells:
    """Return cells from their corners and the offset at which each ends."""
    counts = np.diff(ends, prepend=0)
    if not (counts >= 0).all() or counts.sum() != len(corners):
        raise ReadError("it is damaged: the offsets of its cells do not fit their corners")
    return corners, counts.astype(int)
