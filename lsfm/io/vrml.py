"""The surfaces of a VRML 1 or 2 scene."""

import gzip
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from lsfm.errors import ReadError
from lsfm.geometry.topology import fan_triangles
from lsfm.io.limits import check_counts, checked_indices
from lsfm.io.parts import Part, joined
from lsfm.io.textures import Companions, Inline, textured
from lsfm.io.vrml_syntax import Node, parse_vrml
from lsfm.mesh import Mesh

MAX_UNPACKED_BYTES = 512 << 20
MAX_VISITS = 20_000  # USE can make a tiny file stand for an endless scene
SEPARATORS = ("Separator", "WWWAnchor")  # in VRML 1, only these restore the state that they found
PLACEMENTS = ("Transform", "MatrixTransform", "Translation", "Rotation", "Scale")


def read_vrml(path: Path, companions: Companions) -> Mesh:
    """Read every face set and point set into one mesh, each where its transforms put it."""
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        with gzip.open(path) as file:
            if len(content := file.read(MAX_UNPACKED_BYTES)) == MAX_UNPACKED_BYTES:
                raise ReadError("unpacked, it is larger than the limit of 512 MB")
    if not (header := re.match(rb"(?:\xef\xbb\xbf)?\s*#VRML V([12])", content[:100])):
        raise ReadError("it has no VRML header")
    scene = _Scene(companions, is_first_version=header[1] == b"1")
    scene.visit(parse_vrml(content), _State())
    if not scene.parts:
        raise ReadError("it holds no IndexedFaceSet or PointSet")
    mesh, uv, image_index = joined(scene.parts)
    return textured(
        mesh, uv, [scene.image(node) for node in scene.textures], image_index, companions
    )


@dataclass
class _State:
    """The transform so far, and for VRML 1 the latest node of each kind."""

    matrix: np.ndarray = field(default_factory=lambda: np.eye(4))
    latest: dict[str, Node] = field(default_factory=dict)

    def __getitem__(self, kind: str) -> Node:
        return self.latest.get(kind) or Node("")


class _Scene:
    def __init__(self, companions: Companions, is_first_version: bool) -> None:
        self.companions, self.is_first_version = companions, is_first_version
        self.parts: list[Part] = []
        self.textures: dict[Node, int] = {}
        self.n_visits = self.n_points = self.n_corners = 0

    def visit(self, node: Node, state: _State) -> None:
        self.n_visits += 1
        if self.n_visits > MAX_VISITS:
            raise ReadError(f"its scene has more than {MAX_VISITS:,} nodes")
        if not self.is_first_version or node.kind in SEPARATORS:
            state = replace(state, latest=dict(state.latest))
        if node.kind in PLACEMENTS:
            state.matrix = state.matrix @ _matrix(node)
        if node.kind == "Shape":
            self._add_shape(node.child("geometry"), node.child("appearance"), state)
        elif node.kind in ("IndexedFaceSet", "PointSet") and self.is_first_version:
            self._add_shape(*_as_second_version(node, state), state)
        else:
            state.latest[node.kind] = node
            before = state.matrix
            for child in _shown_children(node):
                self.visit(child, state)
            if node.kind == "TransformSeparator":
                state.matrix = before

    def _add_shape(self, shape: Node, appearance: Node, state: _State) -> None:
        points = shape.child("coord").rows("point", 3)
        if shape.kind not in ("IndexedFaceSet", "PointSet") or not len(points):
            return
        listed = shape.numbers.get("coordIndex", np.empty(0))
        key = (shape.child("coord"), state.matrix.tobytes())
        known = next((part.vertices for part in self.parts[-50:] if part.key == key), None)
        self.n_points += len(points) * (known is None)
        self.n_corners += len(listed)
        check_counts(self.n_points, self.n_corners // 4)

        is_corner = listed != -1
        counts = np.diff(np.flatnonzero(np.append(~is_corner, True)), prepend=-1) - 1
        places, polygon = fan_triangles(counts)
        if (shape.word("ccw") == "FALSE") != (np.linalg.det(state.matrix) < 0):
            places = places[:, [0, 2, 1]]
        triangles = checked_indices(listed[is_corner], len(points))[places]

        def at_corners(values: np.ndarray, name: str) -> np.ndarray | None:
            """Return a row of values per corner; NaN for those that name none."""
            own = shape.numbers.get(name, np.empty(0))
            if not len(values):
                return None
            index = own[own != -1] if len(own) else listed[is_corner]
            if len(index) != counts.sum():
                raise ReadError(
                    f"its {name} has {len(index):,} corners and its faces {counts.sum():,}"
                )
            index = np.where((index >= 0) & (index < len(values)), index, -1).astype(int)
            return np.vstack([values, np.full(values.shape[1], np.nan)])[index[places]]

        palette, colours = shape.child("color").rows("color", 3), None
        if shape.kind == "PointSet" or not len(triangles):
            colours = palette if len(palette) == len(points) else None
        elif len(palette):
            colours = np.full(points.shape, np.nan)
            if shape.word("colorPerVertex") == "FALSE":
                own = shape.numbers.get("colorIndex", np.empty(0))
                index = checked_indices(
                    own[polygon] if len(own) else polygon, len(palette), "colour"
                )
                colours[triangles] = palette[index][:, None]
            else:
                colours[triangles] = at_corners(palette, "colorIndex")
        uv = at_corners(shape.child("texCoord").rows("point", 2), "texCoordIndex")
        texture = appearance.child("texture")
        self.parts.append(
            Part(
                key,
                points @ state.matrix[:3, :3].T + state.matrix[:3, 3] if known is None else known,
                triangles,
                None if colours is None else np.clip(colours, 0, 1),
                None
                if uv is None
                else _placed_uv(uv, appearance.child("textureTransform"), self.is_first_version),
                self.textures.setdefault(texture, len(self.textures)) if texture.kind else -1,
            )
        )

    def image(self, texture: Node) -> str | Path | Inline | None:
        """Return a texture node's image, as `textured` takes it."""
        names = list(filter(None, texture.words.get("url") or texture.words.get("filename", [])))
        if names:
            names += [unquote(name) for name in names if "%" in name]
            if (stem := self.companions.mesh_path.stem).endswith("_RAW"):
                names.append(stem.removesuffix("_RAW") + "_F3D.bmp")  # all that BU-3DFE has
            return next(filter(None, map(self.companions.find, names)), names[0])
        values = texture.numbers.get("image", np.empty(0))
        if len(values) <= 3:
            return None
        width, height, depth = values[:3].tolist()
        shifts = {1: [0] * 3, 2: [8] * 3, 3: [16, 8, 0], 4: [24, 16, 8]}[depth]
        rows = values[3:].reshape(height, width, 1)[::-1]  # they start at the bottom
        return Inline((rows >> np.array(shifts, np.uint32)).astype(np.uint8))


def _shown_children(node: Node) -> list[Node]:
    children = [c for name in ("children", "choice", "level") for c in node.nodes.get(name, [])]
    if node.kind == "Switch":
        chosen = int(node.numbers.get("whichChoice", node.numbers.get("whichChild", [-1]))[0])
        return children if chosen == -3 else children[chosen : chosen + 1] if chosen >= 0 else []
    return children[:1] if node.kind == "LOD" else children


def _as_second_version(shape: Node, state: _State) -> tuple[Node, Node]:
    """Return the geometry and the appearance that VRML 2 would give a shape in this state."""
    binding = state["MaterialBinding"].word("value")
    listed = shape.numbers.get("coordIndex", np.empty(0))

    def indices(name: str) -> np.ndarray:
        values = shape.numbers.get(name, np.empty(0))
        return values if (values >= 0).any() else np.empty(0)

    palette = state["Material"].numbers.get("diffuseColor", np.empty(0))
    colour_index = indices("materialIndex") if binding.endswith("INDEXED") else np.empty(0)
    if binding == "PER_VERTEX" and len(palette) == 3 * np.count_nonzero(listed >= 0):
        colour_index = np.where(listed >= 0, np.cumsum(listed >= 0) - 1, -1)
    is_coloured = binding.startswith(("PER_VERTEX", "PER_FACE")) and len(palette) > 3
    geometry = Node(
        shape.kind,
        {
            "coordIndex": listed,
            "texCoordIndex": indices("textureCoordIndex"),
            "colorIndex": colour_index,
        },
        {
            "ccw": [
                "FALSE" if state["ShapeHints"].word("vertexOrdering") == "CLOCKWISE" else "TRUE"
            ],
            "colorPerVertex": ["FALSE" if binding.startswith("PER_FACE") else "TRUE"],
        },
        {
            "coord": [state["Coordinate3"]],
            "texCoord": [state["TextureCoordinate2"]],
            "color": [Node("Color", {"color": palette})] if is_coloured else [],
        },
    )
    textures = {"texture": [state["Texture2"]], "textureTransform": [state["Texture2Transform"]]}
    return geometry, Node("Appearance", nodes=textures)


def _matrix(node: Node) -> np.ndarray:
    if "matrix" in node.numbers:
        return node.numbers["matrix"].reshape(4, 4).T
    if not node.numbers:
        return np.eye(4)
    from scipy.spatial.transform import Rotation

    def turn(name: str) -> np.ndarray:
        *axis, angle = node.numbers.get(name, [0, 0, 1, 0])
        return Rotation.from_rotvec(
            angle * np.array(axis) / (np.linalg.norm(axis) or 1)
        ).as_matrix()

    scale = node.numbers.get("scale", node.numbers.get("scaleFactor", np.ones(3)))
    centre, shift = (node.numbers.get(name, np.zeros(3)) for name in ("center", "translation"))
    matrix, stretch_axes = np.eye(4), turn("scaleOrientation")
    matrix[:3, :3] = turn("rotation") @ stretch_axes @ np.diag(scale) @ stretch_axes.T
    matrix[:3, 3] = shift + centre - matrix[:3, :3] @ centre
    return matrix


def _placed_uv(uv: np.ndarray, transform: Node, is_first_version: bool) -> np.ndarray:
    if not (numbers := transform.numbers):
        return uv
    angle = numbers.get("rotation", [0])[0]
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    centre, shift = numbers.get("center", 0), numbers.get("translation", 0)
    if is_first_version:
        return ((uv - centre) * numbers.get("scaleFactor", 1)) @ turn + centre + shift
    return ((uv + shift + centre) @ turn) * numbers.get("scale", 1) - centre
