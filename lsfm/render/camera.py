"""Cameras. Faces look along +z with +y up; images have x to the right and y down."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lsfm.jit import kernel, plain


def turn(yaw: float = 0, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """Return the rotation from the world to a camera that has gone round the origin.

    In degrees: `yaw` carries the camera towards +x, `pitch` upwards, and `roll` turns the picture
    anticlockwise. The rows are the camera's right, up and backward directions.
    """
    (cy, cp, cr), (sy, sp, sr) = (f(np.radians([yaw, pitch, roll])) for f in (np.cos, np.sin))
    around = np.array([[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]])
    above = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    return np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]]) @ above @ around


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera with a square picture.

    Attributes
    ----------
    rotation : ndarray, shape (3, 3)
        See `turn`.
    target : ndarray, shape (3,)
        The point in the middle of the picture.
    span : float
        The width of the picture at the target, in the scene's unit.
    pixels : int
    distance : float
        From the target. Infinity gives a parallel projection.
    """

    rotation: np.ndarray
    target: np.ndarray
    span: float
    pixels: int
    distance: float = np.inf

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return column, row and nearness for points of shape (n, 3); NaN behind the camera."""
        return _project(
            plain(points),
            plain(self.rotation),
            self.rotation @ self.target,
            float(self.pixels / self.span),
            (self.pixels - 1) / 2,
            float(self.distance),
        )

    def rays(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where rays through (column, row), shape (n, 2), cross the target's plane.

        Also returns their directions, which advance by one unit of depth.
        """
        offsets = (pixels - (self.pixels - 1) / 2) * [1, -1] * self.span / self.pixels
        sideways = offsets @ self.rotation[:2]
        return self.target + sideways, sideways / self.distance - self.rotation[2]


@kernel
def _project(
    points: np.ndarray,
    axes: np.ndarray,
    origin: np.ndarray,
    zoom: float,
    middle: float,
    away: float,
) -> np.ndarray:
    result = np.empty((len(points), 3))
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        x = axes[0, 0] * px + axes[0, 1] * py + axes[0, 2] * pz - origin[0]
        y = axes[1, 0] * px + axes[1, 1] * py + axes[1, 2] * pz - origin[1]
        z = axes[2, 0] * px + axes[2, 1] * py + axes[2, 2] * pz - origin[2]
        growth = 1.0
        if away < np.inf:
            z = growth = away / (away - z) if z < 0.95 * away else np.nan
        result[i, 0] = middle + zoom * growth * x
        result[i, 1] = middle - zoom * growth * y
        result[i, 2] = z
    return result
