"""Triangles for a point cloud."""

import numpy as np

from lsfm.jit import kernel

NEIGHBOURS = 24


def triangulate(points: np.ndarray) -> np.ndarray:
    """Return triangles, of any winding, over distinct points that sample a surface.

    Each point proposes the Delaunay triangles around it in its own tangent plane, and those that
    two of their corners propose are kept. Gaps much wider than the local spacing stay open.
    """
    from scipy.spatial import KDTree

    if len(points) <= NEIGHBOURS:
        return np.empty((0, 3), np.int32)
    near = KDTree(points).query(points, NEIGHBOURS + 1)[1]
    offsets = points[near] - points[:, None]
    centred = offsets - offsets.mean(axis=1, keepdims=True)
    tangents = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][:, :, 1:]
    proposed = np.sort(_delaunay_fans(offsets @ tangents, near), axis=1)
    proposed = proposed[np.lexsort(proposed.T)]
    repeats = np.r_[False, (proposed[1:] == proposed[:-1]).all(axis=1)]
    return proposed[repeats & ~np.roll(repeats, 1)]


@kernel
def _delaunay_fans(flat: np.ndarray, near: np.ndarray) -> np.ndarray:
    fans = np.empty((len(near) * NEIGHBOURS, 3), np.int32)
    count = 0
    for i in range(len(near)):
        x, y = flat[i, :, 0], flat[i, :, 1]
        reach = x[NEIGHBOURS] ** 2 + y[NEIGHBOURS] ** 2
        for a in range(1, NEIGHBOURS + 1):
            # The circles through this point and `a` have centres on a line. Each other point
            # closes off one end of it, and the nearest on the left completes the triangle.
            least, most, third = -np.inf, np.inf, -1
            for b in range(1, NEIGHBOURS + 1):
                side = x[a] * y[b] - y[a] * x[b]
                power = x[b] * (x[b] - x[a]) + y[b] * (y[b] - y[a])
                if b == a:
                    continue
                if side > 0 and power / side < most:
                    most, third = power / side, b
                elif side < 0:
                    least = max(least, power / side)
                elif side == 0 and power < 0:
                    least = np.inf
            radius_squared = (x[a] ** 2 + y[a] ** 2) * (1 + most * most) / 4
            if third >= 0 and least < most and radius_squared < 1.5 * reach:
                fans[count, 0], fans[count, 1], fans[count, 2] = i, near[i, a], near[i, third]
                count += 1
    return fans[:count]
