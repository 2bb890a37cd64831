"""The meshes of trimesh and menpo as lsfm's own. Neither library is imported here."""

import hashlib
from typing import Any

import numpy as np

from lsfm.errors import LsfmError
from lsfm.io.limits import checked_indices
from lsfm.io.parts import Part, joined
from lsfm.io.textures import rgb_pixels
from lsfm.mesh import Mesh, Texture
from lsfm.scheme import N_LANDMARKS


def _library(thing: Any) -> str | None:
    packages = {kind.__module__.partition(".")[0] for kind in type(thing).__mro__}
    if "trimesh" in packages and (hasattr(thing, "vertices") or hasattr(thing, "geometry")):
        return "trimesh"
    return "menpo" if "menpo" in packages and hasattr(thing, "points") else None


def is_foreign_mesh(thing: Any) -> bool:
    """Return whether this is a mesh, point cloud or scene of trimesh or menpo."""
    return _library(thing) is not None


def from_foreign_mesh(thing: Any) -> Mesh:
    """Return a mesh of trimesh or menpo as a `Mesh`, named after the file that it came from."""
    if _library(thing) == "menpo":
        return _from_menpo(thing).replace(id=getattr(getattr(thing, "path", None), "stem", None))
    name = getattr(getattr(thing, "source", None), "file_name", None)
    return from_trimesh(thing).replace(id=name.rpartition(".")[0] if name else None)


def from_trimesh(thing: Any) -> Mesh:
    """Return a trimesh, or all those of a scene, each where its node puts it."""
    placed = [(np.eye(4), thing)]
    if hasattr(thing, "geometry"):
        order = {name: index for index, name in enumerate(thing.geometry)}
        nodes = sorted(map(thing.graph.get, thing.graph.nodes_geometry), key=lambda n: order[n[1]])
        placed = [(matrix, thing.geometry[name]) for matrix, name in nodes]
    parts: list[Part] = []
    images: dict[int, tuple[int, Any]] = {}
    for matrix, shape in placed:
        if hasattr(shape, "entities"):  # lines
            continue
        vertices = np.asarray(shape.vertices @ matrix[:3, :3].T + matrix[:3, 3])
        faces = np.asarray(getattr(shape, "faces", []), int).reshape(-1, 3)
        checked_indices(faces, len(vertices))
        # trimesh repeats the vertices that the materials of a glTF mesh share.
        key = hashlib.sha256(vertices.tobytes()).digest() if len(placed) > 1 else None
        part = Part(key, vertices, faces, _trimesh_colours(shape.visual))
        if getattr(shape.visual, "uv", None) is not None and (
            image := _trimesh_image(shape.visual)
        ):
            index, _ = images.setdefault(id(image), (len(images), image))
            part = part._replace(uv=np.asarray(shape.visual.uv)[faces], image_index=index)
        parts.append(part)
    if not parts:
        raise LsfmError("it holds no mesh")
    mesh, uv, image_index = joined(parts)
    pixels = tuple(rgb_pixels(image) for _, image in images.values())
    return mesh if uv is None else mesh.replace(texture=Texture(pixels, uv, image_index))


def _trimesh_image(visual: Any) -> Any:
    material = getattr(visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # trimesh gives a mesh that has UVs and no image a tiny plain one.
    if image and image.size == (2, 2) and image.format is None and len(image.getcolors()) == 1:
        return None
    return image


def _trimesh_colours(visual: Any) -> np.ndarray | None:
    # With a material, trimesh leaves the colours as the file has them.
    colours = (
        visual.vertex_colors
        if visual.kind in ("vertex", "face")
        else getattr(visual, "vertex_attributes", {}).get("color")
    )
    if colours is None or not len(colours):
        return None
    full = 1 if colours.dtype.kind == "f" else np.iinfo(colours.dtype).max
    return np.clip(colours[:, :3] / full, 0, 1)


def _from_menpo(shape: Any) -> Mesh:
    triangles = getattr(shape, "trilist", None)
    colours, texture = getattr(shape, "colours", None), None
    if colours is not None:
        colours = np.broadcast_to(colours[:, :3], (len(colours), 3))
        colours = colours / 255 if colours.dtype == np.uint8 else np.clip(colours, 0, 1)
    if hasattr(shape, "tcoords"):
        image = menpo_pixels(shape.texture)
        uv = shape.tcoords.points[shape.trilist]
        texture = Texture((image,), uv, np.zeros(len(uv), int))
    groups = list(shape.landmarks.values()) if shape.has_landmarks else []
    if len(groups) > 1:  # nothing says which is meant, so take that of lsfm's own scheme
        groups = [group for group in groups if group.n_points == N_LANDMARKS]
    landmarks = groups[0].points if len(groups) == 1 else None
    mesh = Mesh(shape.points, triangles, colours, texture=texture, landmarks=landmarks)
    if landmarks is None and shape.has_landmarks:
        return mesh.with_note("it has several groups of landmarks, so none was used")
    return mesh


def menpo_pixels(image: Any) -> np.ndarray:
    """Return a menpo image as uint8 of shape (height, width, 3)."""
    pixels = np.moveaxis(image.pixels[:3], 0, -1)
    if pixels.dtype != np.uint8:
        pixels = np.round(255 * np.clip(pixels, 0, 1)).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
