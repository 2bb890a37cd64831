"""Whether two shapes in correspondence have their features at the same vertices."""

import numpy as np

from lsfm.geometry.measure import closeness, lengths
from lsfm.geometry.procrustes import centroid_size, procrustes

REACH = 0.3  # of the shape's size: what is broader than this is form, and not relief
PLAIN = 0.1  # a shape whose normals vary less has no features to mismatch


class Relief:
    """The local pattern of a reference shape's normals, at some evenly spread `points`."""

    def __init__(self, points: np.ndarray, normals: np.ndarray) -> None:
        self._points = points
        near = closeness(points, points, REACH * centroid_size(points))
        self._around = near / near.sum(axis=1, keepdims=True)
        self._relief = self._local(normals)

    def mismatch(
        self, points: np.ndarray, normals: np.ndarray, weights: np.ndarray | None = None
    ) -> float:
        """Return 0 for the same relief, about 0.1 for another person, and 1 for an unrelated one.

        A slid template still lies on its scan, but its nose and lips are then on other things.
        """
        relief = self._local(normals @ procrustes(points, self._points).rotation.T)
        total = lengths(relief) ** 2 + lengths(self._relief) ** 2 + 2 * PLAIN**2
        return float(
            np.average(lengths(relief - self._relief) ** 2, weights=weights)
            / np.average(total, weights=weights)
        )

    def _local(self, normals: np.ndarray) -> np.ndarray:
        return normals - self._around @ normals.astype(np.float32)
