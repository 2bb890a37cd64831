"""Points that are pinned to a mesh, and follow it when it changes shape, pose or size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lsfm.geometry.measure import interpolate
from lsfm.geometry.procrustes import procrustes
from lsfm.geometry.surface import Places, Surface
from lsfm.jit import plain


@dataclass(frozen=True, eq=False)
class Anchors:
    """Each point as its nearest place on a mesh, and its offset from there."""

    triangles: np.ndarray
    places: Places
    feet: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, surface: Surface) -> Anchors:
        """Pin points, shape (k, 3), to a surface. A row of NaN stays one."""
        places = surface.nearest(np.nan_to_num(points))
        feet = surface.at(places)
        return cls(surface.triangles, places, feet, points - feet)

    def on(self, vertices: np.ndarray) -> np.ndarray:
        """Return the points on the same mesh with other vertices."""
        feet = interpolate(plain(vertices), self.triangles, *self.places)
        if len(feet) < 3:
            return feet + 0 * self.offsets
        pose = procrustes(self.feet, feet)
        return feet + pose.scale * self.offsets @ pose.rotation.T
