"""Stanford PLY.

plyfile is under the GPL, and trimesh renumbers vertices at seams and cannot read a binary file
that mixes triangles with quads.
"""

import codecs
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lsfm.errors import ReadError
from lsfm.geometry.topology import fan_triangles
from lsfm.io.limits import check_counts, checked_indices
from lsfm.io.numbers import MOST_SHARE, all_numbers, padded, whole_number
from lsfm.io.textures import Companions, textured
from lsfm.mesh import Mesh

TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8", "int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2",
    "int32": "i4", "uint32": "u4", "int64": "i8", "uint64": "u8", "float32": "f4", "float64": "f8",
}  # fmt: skip
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
COLOUR_NAMES = [
    ("red", "green", "blue"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("r", "g", "b"),
]
UV_NAMES = [("s", "t"), ("u", "v"), ("texture_u", "texture_v")]


@dataclass
class _Element:
    name: str
    count: int
    types: dict[str, str] = field(default_factory=dict)
    length_types: dict[str, str] = field(default_factory=dict)  # of the properties that are lists
    values: dict[str, np.ndarray] = field(default_factory=dict)  # lists are laid end to end
    lengths: dict[str, np.ndarray] = field(default_factory=dict)

    def columns(self, *choices: tuple[str, ...]) -> np.ndarray | None:
        for names in choices:
            if all(name in self.values for name in names):
                return np.column_stack([self.values[name] for name in names])
        return None


def read_ply(path: Path, companions: Companions) -> Mesh:
    """Read a PLY file, in ASCII or either byte order."""
    elements, image_names = _read_elements(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    vertex, face = (elements.get(name, _Element(name, 0)) for name in ("vertex", "face"))
    vertices = vertex.columns(("x", "y", "z"))
    if vertices is None:
        raise ReadError("it has no vertices with x, y and z")
    colours = vertex.columns(*COLOUR_NAMES)
    if colours is not None:
        kind = next(np.dtype(vertex.types[n[0]]) for n in COLOUR_NAMES if n[0] in vertex.types)
        most = np.nan_to_num(colours).max()
        full = 65535 if most > 255 else 255 if kind.kind in "iu" or most > MOST_SHARE else 1
        colours = np.clip(colours.astype(np.float32) / np.float32(full), 0, 1)
    observed = vertex.values.get("observed")
    key = next((name for name in ("vertex_indices", "vertex_index") if name in face.lengths), None)
    if key is None:
        if face.count or elements.get("tristrips"):
            raise ReadError("its faces are not lists of vertex indices; export plain triangles")
        return Mesh(vertices, None, colours, observed=observed)
    counts, corners = face.lengths[key], checked_indices(face.values[key], len(vertices))
    if (counts == 3).all():
        triangles, places, polygon = corners.reshape(-1, 3), None, np.arange(len(counts))
    else:
        places, polygon = fan_triangles(counts)
        triangles = corners[places]
    mesh = Mesh(vertices, triangles, colours, observed=observed)

    uv = vertex.columns(*UV_NAMES)
    if "texcoord" in face.lengths:
        has_uv = np.repeat(face.lengths["texcoord"] == 2 * counts, counts)
        whole = np.repeat(face.lengths["texcoord"] == 2 * counts, face.lengths["texcoord"])
        uv = np.full((counts.sum(), 2), np.nan, np.float32)
        uv[has_uv] = face.values["texcoord"][whole].reshape(-1, 2)
        uv = uv.reshape(-1, 3, 2) if places is None else uv[places]
    elif uv is not None:
        uv = uv[mesh.triangles]
    image_index = face.values.get("texnumber", np.zeros(len(counts)))[polygon].astype(int)
    images: list[str | Path | None] = [companions.find(name) or name for name in image_names]
    return textured(mesh, uv, images, image_index, companions)


def _read_elements(data: bytes) -> tuple[dict[str, _Element], list[str]]:
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", data[: 1 << 20])
    if not re.match(rb"\s*ply\s", data[:64], re.IGNORECASE) or end is None:
        raise ReadError("it has no PLY header")
    elements: list[_Element] = []
    image_names, form = [], ""
    for line in map(os.fsdecode, data[: end.start()].splitlines()):
        try:
            match line.split():
                case ["format", form, *_]:
                    pass
                case ["element", name, count]:
                    elements.append(_Element(name, whole_number(count)))
                case ["property", "list", length_type, kind, name]:
                    elements[-1].length_types[name] = TYPES[length_type]
                    elements[-1].types[name] = TYPES[kind]
                case ["property", kind, name]:
                    elements[-1].types[name] = TYPES[kind]
                case ["comment", keyword, _, *_] if keyword.lower() == "texturefile":
                    image_names.append(line.split(maxsplit=2)[2].strip())
        except (KeyError, IndexError, ValueError):
            raise ReadError(f"its header has a line that is not PLY: {line!r}") from None
    if form not in BYTE_ORDERS:
        raise ReadError(f"its format {form!r} is not one of PLY's")
    claimed = {element.name: element.count for element in elements}
    check_counts(claimed.get("vertex", 0), claimed.get("face", 0))
    body = memoryview(data)[end.end() :]
    if form == "ascii":
        body = all_numbers(padded(data), end.end())[0].data.cast("B")
    for element in elements:
        if element.count and element.types:
            body = body[_read_rows(element, body, form) :]
    return {element.name: element for element in elements}, image_names


def _read_rows(element: _Element, body: memoryview, form: str) -> int:
    """Fill in the element's values, and return how many bytes they took."""

    def stored(kind: str) -> np.dtype:
        return np.dtype("f8" if form == "ascii" else BYTE_ORDERS[form] + kind)

    def layout_at(offset: int) -> np.dtype:
        fields: list[tuple] = []
        for name, kind in element.types.items():
            if name in element.length_types:
                length_type = stored(element.length_types[name])
                length = int(
                    np.frombuffer(body, length_type, 1, offset + np.dtype(fields).itemsize)[0]
                )
                fields += [(f"{name} length", length_type), (name, stored(kind), (length,))]
            else:
                fields.append((name, stored(kind)))
        return np.dtype(fields)

    # Rows are read in runs whose lists are equally long; most files are one run.
    runs, offset, left, tried = [], 0, element.count, element.count
    try:
        while left:
            layout = layout_at(offset)
            fitting = max((len(body) - offset) // layout.itemsize, 1)
            rows = np.frombuffer(body, layout, min(left, fitting, tried), offset)
            for name in element.length_types:
                differs = rows[f"{name} length"] != rows[f"{name} length"][0]
                rows = rows[: differs.argmax()] if differs.any() else rows
            runs.append(rows)
            offset, left, tried = offset + rows.nbytes, left - len(rows), 4 * len(rows) + 16
    except (ValueError, OverflowError):
        raise ReadError(
            f"it is cut short: the header promises {element.count:,} of {element.name!r} "
            f"and {element.count - left:,} follow"
        ) from None
    for name in element.types:
        element.values[name] = np.concatenate([rows[name].reshape(-1) for rows in runs])
    for name in element.length_types:
        lengths = np.concatenate([rows[f"{name} length"] for rows in runs])
        element.lengths[name] = lengths.astype(int)
    return offset


def ply_bytes(mesh: Mesh) -> bytes:
    """Return the mesh as binary PLY, with colours per vertex and its `observed` flags."""
    # Single precision is exact to a micrometre unless the scan lies very far from the origin.
    far = len(mesh.vertices) and np.abs(mesh.vertices[0]).max() > 100 * np.ptp(mesh.vertices[:, 0])
    columns = {
        name: ("double" if far else "float", mesh.vertices[:, i]) for i, name in enumerate("xyz")
    }
    if mesh.colours is not None:
        levels = mesh.colours * np.float32(255) + np.float32(0.5)
        columns |= {name: ("uchar", levels[:, i]) for i, name in enumerate(COLOUR_NAMES[0])}
    if mesh.observed is not None:
        columns["observed"] = ("uchar", mesh.observed)
    rows = np.empty(
        len(mesh.vertices), [(name, "<" + TYPES[kind]) for name, (kind, _) in columns.items()]
    )
    for name, (_, values) in columns.items():
        rows[name] = values
    faces = np.empty(len(mesh.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.triangles
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    header += [f"property {kind} {name}" for name, (kind, _) in columns.items()]
    header += [
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    return b"".join(["\n".join(header).encode(), rows.tobytes(), faces.tobytes()])
