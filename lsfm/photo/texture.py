"""A photo as the texture of the mesh that was fitted to it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from lsfm.mesh import Texture
from lsfm.photo.overlay import colour_sources, pinning

if TYPE_CHECKING:
    from lsfm.photo.fit import PhotoFit

LEAST_HIDDEN = 0.12  # share of the vertices; a face turned less would only get patches on its rim


def photo_texture(fit: PhotoFit) -> Texture:
    """Return the part of the photo around the face, and each corner's place in it.

    The rest of the photo stays out of the file. A hidden triangle takes its colour from the other
    side of the face, if the photo shows that.
    """
    image, triangles = fit.photo.pixels(), fit.shape.triangles
    sources, upright = colour_sources(fit), fit.upright(fit.shape.vertices)
    places, seen = sources[:, :2] + pinning(fit), sources[:, 2]
    unseen = np.unique(triangles[(seen < 0.5)[triangles].any(axis=1)])
    twin = np.arange(len(upright))
    twin[unseen] = KDTree(upright).query(upright[unseen] * [-1, 1, 1])[1]
    is_one_sided = (seen < 0.5) & (seen[twin] >= 0.5)
    borrows = is_one_sided[triangles].any(axis=1) & (is_one_sided.mean() > LEAST_HIDDEN)
    corners = places[np.where(borrows[:, None], twin[triangles], triangles)]
    corners = np.clip(corners, 0, np.array(image.shape[1::-1]) - 1)
    left, top = low = np.floor(corners.min(axis=(0, 1))).astype(int)
    right, bottom = high = np.ceil(corners.max(axis=(0, 1))).astype(int) + 1
    uv = (corners - low + 0.5) / (high - low) * [1, -1] + [0, 1]
    return Texture((image[top:bottom, left:right].copy(),), uv, np.zeros(len(triangles), int))
