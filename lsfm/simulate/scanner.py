"""A simulated scanner: it samples the outside of a head on a grid of its own."""

import numpy as np

from lsfm.geometry.measure import lengths
from lsfm.geometry.surface import Places, Surface
from lsfm.geometry.topology import compact
from lsfm.mesh import Mesh
from lsfm.render.unwrap import unwrap

EAR_TO_EAR = (-1.9, 1.9, -1.25, 1.05)  # left, right, bottom, top in radians


def sweep(
    head: Surface, centre: np.ndarray, n_vertices: int, window: tuple[float, float, float, float]
) -> Places:
    """Return the outermost place along each of about `n_vertices` directions from `centre`."""
    x, y, z = (head.vertices - centre).T
    level = np.hypot(x, z)
    polar = np.column_stack([np.arctan2(x, z), np.arctan2(y, level), np.hypot(level, y)])
    width, height = window[1] - window[0], window[3] - window[2]
    step = np.sqrt(width * height / n_vertices)
    return unwrap(polar, head.triangles, window, (round(height / step), round(width / step)))


def grid_mesh(points: np.ndarray, colours: np.ndarray | None = None) -> Mesh:
    """Triangulate a grid of points, shape (rows, columns, 3), but for NaN and leaps in depth."""
    index = np.arange(points.shape[0] * points.shape[1], dtype=np.int32).reshape(points.shape[:2])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    down, across = lengths(np.diff(points, axis=0)), lengths(np.diff(points, axis=1))
    longest = max(8.0, 5 * float(np.nanmedian(down)))
    lower = (down[:, :-1] < longest) & (across[1:] < longest)
    upper = (down[:, 1:] < longest) & (across[:-1] < longest)
    used, triangles = compact(np.vstack([np.dstack([a, b, c])[lower], np.dstack([a, c, d])[upper]]))
    tints = None if colours is None else np.clip(colours.reshape(-1, 3)[used], 0, 1)
    return Mesh(points.reshape(-1, 3)[used], triangles, tints)


def head_centre(landmarks: np.ndarray) -> np.ndarray:
    """Return a point between the ears, from 68 landmarks in the head's own frame."""
    return landmarks[[1, 15]].mean(axis=0) - [0, 0, 8]
