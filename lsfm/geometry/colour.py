"""The colour of a mesh at places on its surface."""

import numpy as np

from lsfm.geometry.images import sample_image
from lsfm.geometry.measure import interpolate
from lsfm.geometry.surface import Places
from lsfm.mesh import Mesh


def colours_at(mesh: Mesh, places: Places) -> np.ndarray:
    """Return red, green and blue from 0 to 1, shape (..., 3); NaN where there is no colour.

    A texture goes before colours per vertex.
    """
    triangle, weights = places.triangle.reshape(-1), places.weights.reshape(-1, 3)
    if mesh.colours is None:
        colours = np.full((len(triangle), 3), np.nan)
    else:
        colours = interpolate(mesh.colours, mesh.triangles, triangle, weights)
    if mesh.texture is not None:
        image_index = np.where(triangle >= 0, mesh.texture.image_index[triangle], -1)
        for index, image in enumerate(mesh.texture.images):
            chosen = np.flatnonzero(image_index == index)
            uv = np.einsum("nk,nkd->nd", weights[chosen], mesh.texture.uv[triangle[chosen]])
            uv = np.where((uv < 0) | (uv > 1), uv % 1, uv)  # textures repeat
            size = np.array(image.shape[1::-1])
            colours[chosen] = sample_image(image, (uv * [1, -1] + [0, 1]) * size - 0.5) / 255
    return colours.reshape(*places.triangle.shape, 3)


def vertex_colours(mesh: Mesh) -> np.ndarray | None:
    """Return a colour per vertex, from the texture if there is one; grey where it has none."""
    if mesh.texture is None:
        return mesh.colours
    corner = np.full(len(mesh.vertices), -1)
    corner[mesh.triangles.ravel()] = np.arange(mesh.triangles.size)
    places = Places((corner // 3).astype(np.int32), np.eye(3)[corner % 3])
    return np.nan_to_num(colours_at(mesh, places), nan=0.5)
