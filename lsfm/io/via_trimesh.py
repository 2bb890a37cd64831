"""The formats that trimesh reads and writes well: STL, glTF and OFF."""

import io
import urllib.parse
from pathlib import Path
from typing import Any

import numpy as np

from lsfm.errors import LsfmError, ReadError
from lsfm.geometry.topology import compact, first_at_same_place
from lsfm.io.textures import Companions, rgb_pixels
from lsfm.mesh import Mesh, Texture


def read_stl(path: Path, companions: Companions) -> Mesh:
    """Read STL. Its triangles share no vertices, so equal corners are joined as they come."""
    soup = read_scene(path, companions)
    used, triangles = compact(first_at_same_place(soup.vertices)[soup.triangles])
    return Mesh(soup.vertices[used], triangles)


def read_scene(path: Path, companions: Companions) -> Mesh:
    """Read every mesh of a file into one, each where its node puts it."""
    import trimesh

    class Resolver(trimesh.resolvers.FilePathResolver):
        def get(self, name: str) -> bytes:
            if found := companions.find(urllib.parse.unquote(name)):
                return found.read_bytes()
            raise FileNotFoundError(name)

    kind = path.suffix[1:].lower()
    try:
        with path.open("rb") as file:
            scene = trimesh.load_scene(file, kind, Resolver(str(path)), process=False)
    except Exception as error:  # trimesh raises whatever its parser tripped over
        raise ReadError(f"it is not a whole {kind.upper()} file ({error!r})") from None
    order = {name: index for index, name in enumerate(scene.geometry)}
    placed = sorted(map(scene.graph.get, scene.graph.nodes_geometry), key=lambda p: order[p[1]])
    parts = [(matrix, scene.geometry[name]) for matrix, name in placed]
    if not parts:
        raise ReadError(f"it is not a whole {kind.upper()} file, or holds no mesh")
    return _joined(parts)


def _joined(parts: list[tuple[np.ndarray, Any]]) -> Mesh:
    vertices, triangles, colours, uvs, image_index = [], [], [], [], []
    images: list[np.ndarray] = []
    offset = 0
    for matrix, part in parts:
        faces = np.asarray(getattr(part, "faces", np.empty((0, 3), int)))
        vertices.append(part.vertices @ matrix[:3, :3].T + matrix[:3, 3])
        triangles.append(faces + offset)
        offset += len(part.vertices)
        colours.append(_vertex_colours(part.visual))
        image = getattr(getattr(part.visual, "material", None), "baseColorTexture", None)
        if image is not None and part.visual.uv is not None:
            uvs.append(part.visual.uv[faces])
            image_index.append(np.full(len(faces), len(images)))
            images.append(rgb_pixels(image))
        else:
            uvs.append(np.zeros((len(faces), 3, 2)))
            image_index.append(np.full(len(faces), -1))
    tints = [np.full(v.shape, 0.5) if c is None else c for v, c in zip(vertices, colours)]
    return Mesh(
        np.vstack(vertices),
        np.vstack(triangles),
        np.vstack(tints) if any(c is not None for c in colours) else None,
        texture=Texture(tuple(images), np.vstack(uvs), np.hstack(image_index)) if images else None,
    )


def _vertex_colours(visual: Any) -> np.ndarray | None:
    # With a material, trimesh leaves the colours as the file has them.
    colours = (
        visual.vertex_colors
        if visual.kind == "vertex"
        else getattr(visual, "vertex_attributes", {}).get("color")
    )
    if colours is None or not len(colours):
        return None
    return np.clip(
        colours[:, :3] / (1 if colours.dtype.kind == "f" else np.iinfo(colours.dtype).max), 0, 1
    )


def exported_bytes(mesh: Mesh, kind: str) -> bytes:
    """Return the mesh's shape as a file of the given kind."""
    import trimesh

    if kind == "stl" and not len(mesh.triangles):
        raise LsfmError("STL cannot hold a point cloud; use .ply")
    file = io.BytesIO()
    trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False).export(file, kind)
    return file.getvalue()
