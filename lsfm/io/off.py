"""OFF, and XYZ point clouds: rows of numbers and little else.

trimesh drops the colours of OFF, and takes a file that was cut short for a whole one.
"""

import re
from pathlib import Path

import numpy as np

from lsfm.errors import ReadError
from lsfm.geometry.topology import fan_triangles
from lsfm.io.limits import check_counts, checked_indices
from lsfm.io.numbers import all_numbers, line_fields, padded, row_colours
from lsfm.io.textures import Companions, textured
from lsfm.mesh import Mesh

GAP = rb"(?:\s|#[^\n\r]*+)*+"
OFF_HEADER = re.compile(GAP + rb"(ST)?(C)?(N)?(C)?OFF" + GAP + rb"(\d+)\s+(\d+)[^\n\r]*")
# Lines of names, or with only a count.
XYZ_HEADER = re.compile(rb"(?:\s*+(?:(?!(?i:nan))[^-+.\d\s][^\n\r]*+|\d++[ \t]*+(?=[\n\r])))*+")


def read_off(path: Path, companions: Companions) -> Mesh:
    """Read OFF, with the colours of COFF and the UVs of STOFF."""
    text = padded(path.read_bytes())
    if not (header := OFF_HEADER.match(text)):
        raise ReadError("it has no OFF header in text")
    n_vertices, n_faces = int(header[5]), int(header[6])
    check_counts(n_vertices, n_faces)
    values, counts = all_numbers(text, header.end())
    if len(counts) < n_vertices + n_faces:
        raise ReadError(
            f"it is cut short: the header promises {n_vertices + n_faces:,} vertices and faces, "
            f"and {len(counts):,} follow"
        )
    rows = _table(values, counts[:n_vertices])
    faces = slice(n_vertices, n_vertices + n_faces)
    starts = (np.cumsum(counts) - counts)[faces]
    if not ((values[starts] >= 0) & (values[starts] < counts[faces])).all():
        raise ReadError("it is cut short or damaged: a face has fewer corners than it promises")
    sizes = values[starts].astype(int)
    corners = checked_indices(line_fields(values, starts + 1, sizes), n_vertices)
    colour_at = 6 if header[3] else 3
    colours = row_colours(rows[:, colour_at : colour_at + 3]) if header[2] or header[4] else None
    mesh = Mesh(rows[:, :3], corners[fan_triangles(sizes)[0]], colours)
    uv = rows[:, -2:][mesh.triangles] if header[1] else None
    return textured(mesh, uv, [], np.zeros(len(mesh.triangles), int), companions)


def read_xyz(path: Path, companions: Companions) -> Mesh:
    """Read a point per line: x, y and z, then perhaps a colour or a normal."""
    text = padded(path.read_bytes())
    start = XYZ_HEADER.match(text).end()  # type: ignore[union-attr]
    first_line = text[start : start + 400].lstrip().partition(b"\n")[0]
    # Commas part the numbers, unless something else does and there are no decimal points.
    is_decimal = b"." not in first_line and re.search(rb";|\d[ \t]+[-+\d]", first_line)
    marks = bytes.maketrans(b",;", b". " if is_decimal else b"  ")
    values, counts = all_numbers(text.translate(marks), start)
    check_counts(len(counts))
    rows = _table(values, counts)
    extra = rows[:, 4:7] if rows.shape[1] == 7 else rows[:, 3:6]  # of seven, one is intensity
    are_normals = np.allclose(np.linalg.norm(extra, axis=1), 1, atol=0.01)
    return Mesh(rows[:, :3], None, None if are_normals else row_colours(extra))


def _table(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if not len(counts):
        return np.empty((0, 3))
    if (odd := np.flatnonzero((counts != counts[0]) | (counts < 3))).size:
        raise ReadError(
            f"it is cut short or damaged: point {odd[0] + 1:,} has {counts[odd[0]]} numbers, "
            f"and needs {max(counts[0], 3)}"
        )
    return values[: counts.sum()].reshape(len(counts), -1)
