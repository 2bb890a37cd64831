"""The rasteriser: which triangle is seen at each pixel, and where in it."""

import numpy as np

from lsfm.geometry.surface import Places
from lsfm.jit import kernel


def rasterise(
    projected: np.ndarray, triangles: np.ndarray, size: tuple[int, int], *, perspective: bool
) -> Places:
    """Return the place on the mesh that each pixel shows. Both sides of a triangle are drawn.

    Parameters
    ----------
    projected : ndarray, shape (n_vertices, 3)
        Column, row and nearness of each vertex. Pixel centres are whole numbers, and the
        greatest nearness wins. Triangles with a NaN corner are skipped.
    triangles : ndarray of int32, shape (n_triangles, 3)
    size : (height, width)
    perspective : bool
        Nearness is one over depth, and weights are corrected for it.

    Returns
    -------
    Places
        Of shapes (height, width) and (height, width, 3).
    """
    return Places(*_rasterise(projected, triangles, size[0], size[1], perspective))


@kernel
def _rasterise(
    projected: np.ndarray, triangles: np.ndarray, height: int, width: int, perspective: bool
) -> tuple[np.ndarray, np.ndarray]:
    seen = np.full((height, width), -1, np.int32)
    nearest = np.full((height, width), -np.inf)
    weights = np.zeros((height, width, 3))
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, bx, cx = projected[a, 0], projected[b, 0], projected[c, 0]
        left = max(np.ceil(min(ax, bx, cx)), 0.0)
        right = min(np.floor(max(ax, bx, cx)), width - 1.0)
        if not left <= right:
            continue
        ay, by, cy = projected[a, 1], projected[b, 1], projected[c, 1]
        top = max(np.ceil(min(ay, by, cy)), 0.0)
        bottom = min(np.floor(max(ay, by, cy)), height - 1.0)
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not (top <= bottom and abs(area) > 0):
            continue
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                wb = ((column - ax) * (cy - ay) - (row - ay) * (cx - ax)) / area
                wc = ((bx - ax) * (row - ay) - (by - ay) * (column - ax)) / area
                wa = 1 - wb - wc
                if min(wa, wb, wc) < -1e-9:
                    continue
                za, zb, zc = wa * projected[a, 2], wb * projected[b, 2], wc * projected[c, 2]
                nearness = za + zb + zc
                if nearness > nearest[row, column]:
                    nearest[row, column], seen[row, column] = nearness, t
                    if perspective:
                        wa, wb, wc = za / nearness, zb / nearness, zc / nearness
                    weights[row, column, 0] = wa
                    weights[row, column, 1] = wb
                    weights[row, column, 2] = wc
    return seen, weights
