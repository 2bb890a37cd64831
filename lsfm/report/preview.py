"""The strip of pictures that a worker leaves for each scan."""

from contextlib import suppress

import numpy as np

from lsfm.errors import LsfmError
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths
from lsfm.mesh import Mesh
from lsfm.render.view import View
from lsfm.report.pictures import (
    BACKGROUND,
    far_distance,
    filled_picture,
    jpeg_bytes,
    ramp_picture,
    scan_picture,
    view_of,
)


class Preview:
    """Watches a scan go through the steps, and draws its landmarks, registration and error map."""

    def __init__(self) -> None:
        self._scan: Mesh | None = None
        self._registered: tuple[Mesh, Mesh] | None = None  # before and after
        self._latest: Mesh | None = None

    def see(self, mesh: Mesh) -> None:
        """Take note of the scan as it was read, or of what a step made of it."""
        before, self._latest = self._latest, mesh
        if before is not None and mesh.observed is not None and before.observed is None:
            self._registered = before, mesh
        elif self._scan is None or (self._scan.landmarks is None and self._registered is None):
            self._scan = mesh

    def jpeg(self, error: BaseException | None = None) -> bytes | None:
        """Return the pictures side by side, as far as the scan came; None if nothing was read."""
        if (six_sides := getattr(error, "preview", None)) is not None:
            return jpeg_bytes(np.maximum(six_sides, np.array(BACKGROUND, np.uint8)))
        tiles = []
        with suppress(LsfmError):  # a few bare points have no surface to draw
            if self._scan is not None:
                tiles.append(scan_picture(self._scan))
            if self._registered is not None:
                tiles += _registration_and_error(*self._registered)
        return jpeg_bytes(np.hstack(tiles)) if tiles else None


def _registration_and_error(scan: Mesh, registered: Mesh) -> list[np.ndarray]:
    view = view_of(registered, yaw=-20)
    camera, target, seen = view.camera, clean(scan).surface, view.places.triangle >= 0
    points, hints = view.xyz[seen], View(target, camera).places.triangle[seen]
    far, label = far_distance(registered)
    # A place on the scan within half a pixel is the nearest for all that the picture can tell.
    places = target.nearest(
        points, reach=far, hints=hints, good_enough=camera.span / camera.pixels / 2
    )
    shares = np.zeros(seen.shape)
    shares[seen] = np.fmin(lengths(target.at(places) - points) / far, 1)
    return [filled_picture(view, registered.observed), ramp_picture(view, shares, label)]
