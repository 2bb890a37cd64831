"""Cameras. Faces look along +z with +y up; images have x to the right and y down."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lsfm.geometry.procrustes import Similarity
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


def angles_of(rotation: np.ndarray) -> tuple[float, float, float]:
    """Return the yaw, pitch and roll in degrees that `turn` makes this rotation from."""
    x, y, z = rotation[2]
    sines, cosines = [x, y, -rotation[0, 1]], [z, np.hypot(x, z), rotation[1, 1]]
    yaw, pitch, roll = np.degrees(np.arctan2(sines, cosines)).tolist()
    return yaw, pitch, roll


@dataclass(frozen=True, eq=False)
class PhotoCamera:
    """The camera of a photo: a pinhole, or an affine one.

    Attributes
    ----------
    matrix : ndarray, shape (3, 4)
        From (x, y, z, 1) to a multiple of (column, row, 1).
    rotation : ndarray, shape (3, 3)
        See `turn`. For an affine camera, the nearest true rotation.
    focal_length : float
        In pixels; infinity for an affine camera.
    """

    matrix: np.ndarray
    rotation: np.ndarray
    focal_length: float = np.inf

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return column, row and nearness, in the points' unit, for points of shape (n, 3)."""
        x, y, divisor = self.matrix[:, :3] @ points.T + self.matrix[:, 3:]
        return np.column_stack([x / divisor, y / divisor, points @ self.rotation[2]])

    def towards(self, point: np.ndarray) -> np.ndarray:
        """Return the unit vector from a point, shape (3,), to the camera."""
        here = np.append(point, 1)
        planes = self.matrix[:2] * (self.matrix[2] @ here) - np.outer(
            self.matrix[:2] @ here, self.matrix[2]
        )
        ray = np.cross(planes[1, :3], planes[0, :3])
        return ray / np.linalg.norm(ray)

    def after(self, move: Similarity) -> PhotoCamera:
        """Return the camera that shows points as this one shows them once they are moved."""
        linear, matrix = self.matrix[:, :3], np.empty((3, 4))
        matrix[:, :3] = move.scale * linear @ move.rotation
        matrix[:, 3] = linear @ move.shift + self.matrix[:, 3]
        return PhotoCamera(matrix, self.rotation @ move.rotation, self.focal_length)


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
