"""Wavefront OBJ, with its materials."""

import codecs
import os
import re
from pathlib import Path

import numpy as np

from lsfm.errors import ReadError
from lsfm.geometry.topology import fan_triangles
from lsfm.io import obj_parser
from lsfm.io.textures import Companions, textured
from lsfm.mesh import Mesh

# The options that may stand before an image's name, each with its values.
MAP_OPTIONS = re.compile(r"^(-[A-Za-z]+(\s+(on|off|[rgbmlz]|[-+]?[\d.]+)(?=\s))+\s+)*")


def read_obj(path: Path, companions: Companions) -> Mesh:
    """Read an OBJ file. Polygons become fans of triangles."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8) + b"\n\n\n\n"
    fault, rows, uvs, corners, counts, others = obj_parser.parse(np.frombuffer(text, np.uint8))
    if fault >= 0:
        line = text[fault : fault + 80].splitlines()[0].decode(errors="replace")
        raise ReadError(
            f"line {len(text[: fault + 1].splitlines())} is damaged or cut short: {line!r}"
        )
    places, face = fan_triangles(counts)
    mesh = Mesh(rows[:, :3], corners[:, 0][places], _colours(rows))

    libraries, material_from = [], {0: ""}
    for start, end, faces_before in others:
        keyword, name = _keyword_and_value(text[start:end])
        if keyword == "mtllib":
            libraries.append(name)
        elif keyword == "usemtl":
            material_from[faces_before] = name
    materials = _read_materials(libraries, companions)
    # Exporters often leave usemtl out, or rename the only material.
    only = next(iter(materials.values())) if len(materials) == 1 else None
    images = [materials.get(name, only) for name in material_from.values()]
    image_index = np.searchsorted(list(material_from), face, side="right") - 1

    uv_index = corners[:, 1][places]
    uv_index[(uv_index < 0) | (uv_index >= len(uvs))] = -1
    uv = np.vstack([uvs, [np.nan, np.nan]]).astype(np.float32).take(uv_index, axis=0)
    mesh = textured(mesh, uv, images, image_index, companions)
    if libraries and len(uvs) and not materials and not mesh.has_colour:
        return mesh.with_note(f"material file {libraries[0]} was not found or is empty")
    return mesh


def _colours(rows: np.ndarray) -> np.ndarray | None:
    colours = rows[:, 3:6]
    if not np.isfinite(colours[:, 2]).any() or np.nanmin(colours) < 0:  # negative: normals
        return None
    colours = np.where(np.isnan(colours), np.nanmean(colours, axis=0), colours)
    return np.minimum(colours / (255 if colours.max() > 1.5 else 1), 1)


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
