"""Writing binary glTF. trimesh writes neither morph targets nor UVs per corner."""

import json
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from lsfm.geometry.topology import split_at_seams
from lsfm.io.textures import png_bytes
from lsfm.mesh import Mesh

# Numbers from the glTF 2.0 specification.
COMPONENT_TYPES = {"<u4": 5125, "<f4": 5126}
VERTEX_BUFFER, INDEX_BUFFER = 34962, 34963
POINTS, TRIANGLES = 0, 4
SKIN = {"metallicFactor": 0.0, "roughnessFactor": 0.8}  # the default material is metal


class Glb:
    """A GLB file with one mesh, put together piece by piece."""

    def __init__(self) -> None:
        self.tree: dict[str, Any] = {"asset": {"version": "2.0", "generator": "lsfm"}}
        self.chunks: list[bytes] = []
        self.size = 0

    def add(self, kind: str, entry: Mapping[str, Any]) -> int:
        """Append to one of the file's lists, and return the entry's index."""
        self.tree.setdefault(kind, []).append(entry)
        return len(self.tree[kind]) - 1

    def vectors(self, values: np.ndarray) -> int:
        """Store a row of 2 or 3 numbers per vertex, and return the accessor."""
        values = np.nan_to_num(values.astype("<f4"))
        bounds = {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        return self._accessor(values, f"VEC{values.shape[1]}", VERTEX_BUFFER, bounds)

    def primitive(
        self, attributes: dict[str, int], triangles: np.ndarray, image: np.ndarray | None = None
    ) -> dict[str, Any]:
        """Store triangles, or none for a point cloud, with their material."""
        surface: dict[str, Any] = dict(SKIN)
        if image is not None:
            view = self._view(png_bytes(image))
            source = self.add("images", {"bufferView": view, "mimeType": "image/png"})
            surface["baseColorTexture"] = {"index": self.add("textures", {"source": source})}
        material = self.add("materials", {"pbrMetallicRoughness": surface, "doubleSided": True})
        primitive = {"attributes": attributes, "material": material, "mode": POINTS}
        if not len(triangles):
            return primitive
        indices = self._accessor(triangles.astype("<u4").ravel(), "SCALAR", INDEX_BUFFER, {})
        return primitive | {"indices": indices, "mode": TRIANGLES}

    def finished(self, mesh: Mapping[str, Any], **node: Any) -> bytes:
        """Return the file's content."""
        nodes = [self.add("nodes", {"mesh": self.add("meshes", mesh), **node})]
        self.tree["scene"] = self.add("scenes", {"nodes": nodes})
        self.add("buffers", {"byteLength": self.size})
        text = json.dumps(self.tree, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + self.size, len(text), b"JSON")
        return b"".join([head, text, struct.pack("<I4s", self.size, b"BIN"), *self.chunks])

    def _accessor(self, values: np.ndarray, shape: str, target: int, bounds: dict) -> int:
        view = self._view(values.tobytes(), target=target)
        kind = COMPONENT_TYPES[values.dtype.str]
        entry = {"bufferView": view, "componentType": kind, "count": len(values), "type": shape}
        return self.add("accessors", entry | bounds)

    def _view(self, content: bytes, **more: int) -> int:
        view = {"buffer": 0, "byteOffset": self.size, "byteLength": len(content), **more}
        self.chunks += [content, bytes(-len(content) % 4)]
        self.size += len(content) + len(self.chunks[-1])
        return self.add("bufferViews", view)


def glb_bytes(mesh: Mesh) -> bytes:
    """Return a mesh as GLB, which has one UV per vertex: doubles along seams come last."""
    glb = Glb()
    if mesh.texture is None:
        attributes = {"POSITION": glb.vectors(mesh.vertices)}
        if mesh.colours is not None:
            attributes["COLOR_0"] = glb.vectors(mesh.colours)
        return glb.finished({"primitives": [glb.primitive(attributes, mesh.triangles)]})
    source, triangles, uv = split_at_seams(mesh.triangles, mesh.texture.uv, len(mesh.vertices))
    attributes = {
        "POSITION": glb.vectors(mesh.vertices[source]),
        "TEXCOORD_0": glb.vectors(uv * [1, -1] + [0, 1]),  # glTF counts from the top
    }
    images, image_index = [*mesh.texture.images, None], mesh.texture.image_index
    primitives = [
        glb.primitive(attributes, triangles[image_index == index], images[index])
        for index in np.unique(image_index)
    ]
    return glb.finished({"primitives": primitives})
