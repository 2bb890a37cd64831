"""Single vertices that a scanner threw off the surface."""

from typing import NamedTuple

import numpy as np

from lsfm.geometry.measure import dot_rows, ring_offsets
from lsfm.geometry.surface import Surface

SPIKE = 0.9  # a vertex higher above its neighbours than this times their spacing


class Spikes(NamedTuple):
    """How each vertex lies among its neighbours.

    Attributes
    ----------
    heights, spacings : ndarray, shape (n_vertices,)
        Its height above them, and how far apart they are.
    levelled : ndarray, shape (n_vertices, 3)
        The vertices with each spike moved to their centre; the surface's own array if it has none.
    """

    heights: np.ndarray
    spacings: np.ndarray
    levelled: np.ndarray


def find_spikes(surface: Surface) -> Spikes:
    """Compare each vertex of a surface with its neighbours."""
    offsets, spacings = ring_offsets(surface.vertices, surface.triangles)
    heights = np.abs(dot_rows(offsets, surface.normals))
    is_spike = heights > SPIKE * spacings
    vertices = surface.vertices
    return Spikes(
        heights, spacings, vertices + offsets * is_spike[:, None] if is_spike.any() else vertices
    )
