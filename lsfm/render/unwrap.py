"""Unwrapping a head into a map, as a turning scanner sees it."""

import numpy as np

from lsfm.geometry.surface import Places
from lsfm.render.raster import rasterise


def unwrap(
    coordinates: np.ndarray,
    triangles: np.ndarray,
    window: tuple[float, float, float, float],
    size: tuple[int, int],
) -> Places:
    """Return the outermost place on the mesh at each pixel of the map.

    Parameters
    ----------
    coordinates : ndarray, shape (n_vertices, 3)
        Angle round the head in radians, height (of any kind), and radius.
    triangles : ndarray of int32, shape (n_triangles, 3)
    window : (left, right, bottom, top)
        The angle and height at the centres of the outermost pixels.
    size : (height, width)
    """
    projected = np.column_stack([to_pixels(coordinates, window, size), coordinates[:, 2]])
    projected[np.abs(coordinates[:, 0]) > 0.9 * np.pi] = np.nan  # triangles across the seam
    return rasterise(projected, triangles, size, perspective=False)


def to_pixels(
    coordinates: np.ndarray, window: tuple[float, float, float, float], size: tuple[int, int]
) -> np.ndarray:
    """Return the column and row in the map, shape (n, 2), of each angle and height."""
    left, right, bottom, top = window
    zoom = np.array([(size[1] - 1) / (right - left), (size[0] - 1) / (bottom - top)])
    return (coordinates[:, :2] - [left, top]) * zoom
