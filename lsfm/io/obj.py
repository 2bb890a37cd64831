"""Wavefront OBJ, with its materials."""

import codecs
import os
import re
from pathlib import Path

import numpy as np

from lsfm.errors import ReadError
from lsfm.geometry.topology import fan_triangles
from lsfm.io import scanning
from lsfm.io.limits import check_counts, checked_indices
from lsfm.io.numbers import damaged_line, padded, row_colours
from lsfm.io.textures import Companions, textured
from lsfm.mesh import Mesh

# The options that may stand before an image's name, each with its values.
MAP_OPTIONS = re.compile(r"^(-[A-Za-z]+(\s+(on|off|[rgbmlz]|[-+]?[\d.]+)(?=\s))+\s+)*")
FEWEST_TO_JUDGE = 20  # vertices: smaller files are typed by hand, with any ending
MOST_UNUSED = 0.1  # share of vertices that no face uses, in a file that is whole


def read_obj(path: Path, companions: Companions) -> Mesh:
    """Read an OBJ file. Polygons become fans of triangles."""
    text = padded(path.read_bytes())
    rows, uvs, corners, counts, others = _scanned(text)
    places, face = fan_triangles(counts)
    mesh = Mesh(
        rows[:, :3],
        checked_indices(corners[:, 0], len(rows), first=1)[places],
        row_colours(rows[:, 3:6]),
    )
    _check_whole(text, mesh, len(uvs))
    if not len(counts) and not text.endswith((b"\n" + scanning.PADDING, b"\r" + scanning.PADDING)):
        mesh = mesh.with_note("it may be cut short: it has no faces, and its last line no end")

    libraries, material_from = [], {0: ""}
    for start, end, faces_before in others:
        keyword, name = _keyword_and_value(text[start:end])
        if keyword == "mtllib":
            libraries.append(name)
        elif keyword == "usemtl":
            material_from[faces_before] = name
    materials = _read_materials(libraries, companions)
    # Exporters often leave usemtl out, or rename the only material.
    named = set(filter(None, materials.values()))
    uses_none = not set(materials).intersection(material_from.values())
    only = named.pop() if len(named) == 1 and (uses_none or len(materials) == 1) else None
    images = [materials.get(name, only) for name in material_from.values()]
    image_index = np.searchsorted(list(material_from), face, side="right") - 1

    uv_index = corners[:, 1][places]
    uv_index[(uv_index < 0) | (uv_index >= len(uvs))] = -1
    uv = np.vstack([uvs, [np.nan, np.nan]]).astype(np.float32).take(uv_index, axis=0)
    mesh = textured(mesh, uv, images, image_index, companions)
    if libraries and len(uvs) and not mesh.has_colour:
        if not materials:
            return mesh.with_note(f"material file {libraries[0]} was not found or is empty")
        if uses_none and len(named) > 1:
            return mesh.with_note(f"no usemtl says which of {len(named)} images is meant")
    return mesh


def _scanned(text: bytes) -> list[np.ndarray]:
    content = np.frombuffer(text, np.uint8)
    n_rows, n_uvs, n_corners, n_faces, n_others = scanning.obj_bounds(content)
    check_counts(n_rows, n_faces)
    rows, uvs = np.empty((n_rows, 7)), np.empty((n_uvs, 2))
    corners, counts = np.empty((n_corners, 2), np.int32), np.empty(n_faces, np.int32)
    arrays: list[np.ndarray] = [rows, uvs, corners, counts, np.empty((n_others, 3), np.int64)]
    fault, *filled = scanning.scan_obj(content, *arrays)
    if fault >= 0:
        raise damaged_line(text, fault)
    return [array[:n] for array, n in zip(arrays, filled)]


def _check_whole(text: bytes, mesh: Mesh, n_uvs: int) -> None:
    """Raise on the signs of a copy that broke off, since OBJ states no counts."""
    n_vertices = len(mesh.vertices)
    if n_vertices < FEWEST_TO_JUDGE:
        return
    tail = text[-4000 : -len(scanning.PADDING)]
    if not len(mesh.triangles) and n_uvs:
        raise ReadError("it is cut short: it has UVs, but ends before its faces")
    if tail.endswith((b"\n", b"\r")):
        return
    *earlier, last = (line.split() or [b""] for line in tail.splitlines()[1:] or [b""])
    alike = [_spelling(fields) for fields in earlier if fields[0] == last[0]]
    is_shorter = len(alike) > 10 and len(set(alike)) == 1 and _spelling(last) < alike[0]
    unused = np.count_nonzero(np.bincount(mesh.triangles.ravel(), minlength=n_vertices) == 0)
    if (is_shorter and last[0] != b"f") or (last[0] == b"f" and unused > MOST_UNUSED * n_vertices):
        raise ReadError("it is cut short: its last line has no end, and faces are missing")


def _spelling(fields: list[bytes]) -> tuple[int, int]:
    return len(fields), len(fields[-1].partition(b".")[2])


def _keyword_and_value(line: bytes) -> tuple[str, str]:
    keyword, value = [*os.fsdecode(line).strip().split(maxsplit=1), "", ""][:2]
    return keyword.lower(), value


def _read_materials(libraries: list[str], companions: Companions) -> dict[str, str | Path | None]:
    """Return each material's image: its path, its name if it was not found, or None."""
    materials: dict[str, str | Path | None] = {}
    for names in libraries:
        # One name with spaces, or several names, or a pair of files that was renamed.
        renamed = companions.mesh_path.stem + ".mtl"
        whole = companions.find(names)
        found = [whole] if whole else list(filter(None, map(companions.find, names.split())))
        for library in found or filter(None, [companions.find(renamed)]):
            material = ""
            for line in library.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines():
                keyword, value = _keyword_and_value(line)
                if keyword == "newmtl":
                    material = value
                    materials[material] = None
                elif keyword == "map_kd" and value:
                    name = MAP_OPTIONS.sub("", value, count=1)
                    materials[material] = companions.find(name, beside=library) or name
    return materials
