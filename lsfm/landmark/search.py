"""Looking round a scan of unknown pose and unit for things that look like a face."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lsfm.cache import cache_folder
from lsfm.geometry.cleaning import Cleaned
from lsfm.geometry.measure import lengths, normalised, sphere_directions
from lsfm.geometry.procrustes import Similarity
from lsfm.geometry.surface import Surface
from lsfm.io.files import replacing
from lsfm.landmark.framing import FACE_BOX_SPAN, FACE_CENTRE
from lsfm.render.camera import Camera, turn
from lsfm.render.view import LIGHT_FROM_ABOVE, View

ROLLS = (0, 180, 90, 270, 45, 225, 135, 315)
# dlib finds faces of 80 pixels or more, so a bust needs a larger picture than a head does.
HEAD_PIXELS, BUST_PIXELS = 160, 352
LEAST_SCORE = -0.35  # lenient: every find is checked in 3D afterwards
N_DIRECTIONS = 26  # about 40 degrees apart
OPEN = 0.15  # a closed surface's normals cancel; a longer mean than this points to a front
RADII_IN_VIEW = 2.1  # the width of a picture of a whole scan

Pose = tuple[np.ndarray, tuple[int, ...]]  # a camera's rotation, and the rolls to try with it


class Bulk(NamedTuple):
    """Most of a scan: a ball around it, its mean normal, and its axes as rows, shortest first."""

    centre: np.ndarray
    radius: float
    normal: np.ndarray
    axes: np.ndarray


def bulk_of(scan: Cleaned) -> Bulk:
    """Return where a scan lies, leaving out debris far away."""
    running = np.cumsum(scan.area)
    picks = np.searchsorted(running, (np.arange(2000) + 0.5) / 2000 * running[-1])
    corners = scan.surface.vertices[scan.surface.triangles[picks]]
    points = corners.mean(axis=1)
    normals = normalised(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    distance = lengths(points - np.median(points, axis=0))
    points = points[distance <= 4 * np.median(distance)]
    centre = points.mean(axis=0)
    for step in range(2, 60):  # towards the centre of the smallest ball
        centre = centre + (points[lengths(points - centre).argmax()] - centre) / (step + 4)
    radius = float(lengths(points - centre).max()) + 1e-30
    return Bulk(centre, radius, normals.mean(axis=0), np.linalg.eigh(np.cov(points.T))[1].T)


def candidates(scan: Cleaned) -> Iterator[list[Similarity]]:
    """Yield the frames of the possible faces in each picture, likeliest poses first."""
    bulk = bulk_of(scan)
    for poses in _poses(bulk):
        for pixels, (rotation, rolls) in product((HEAD_PIXELS, BUST_PIXELS), poses):
            camera = Camera(rotation, bulk.centre, RADII_IN_VIEW * bulk.radius, pixels)
            view = View(scan.surface, camera)
            for roll in rolls:
                if frames := _faces_in(view, roll):
                    yield frames


def _poses(bulk: Bulk) -> Iterator[list[Pose]]:
    """Yield the poses to try in three rounds: the usual ones, along the scan's axes, and all."""
    ahead, is_open = np.array([0.0, 0, 1]), lengths(bulk.normal) > OPEN
    front = normalised(bulk.normal) if is_open else ahead
    upright: list[Pose] = [(np.eye(3), ROLLS[:1])] if front[2] > 0.5 else []
    yield upright + [(_looking_from(front), ROLLS)] * bool(is_open)
    # A head or a bust is symmetric and upright, so the face looks roughly along one of its axes.
    yield [
        (np.array([np.cross(up, sign * back), up, sign * back]), ROLLS[:4])
        for back, up in zip(bulk.axes, np.roll(bulk.axes, -1, axis=0))
        for sign in (1, -1)
    ]
    around = sphere_directions(N_DIRECTIONS)
    yield [(_looking_from(direction), ROLLS) for direction in around[np.argsort(-around @ front)]]


def _looking_from(direction: np.ndarray) -> np.ndarray:
    return turn(*np.degrees([np.arctan2(direction[0], direction[2]), np.arcsin(direction[1])]))


def _faces_in(view: View, roll: int) -> list[Similarity]:
    camera, rolled = view.camera, turn(roll=roll)
    source = _rolled_pixels(camera.pixels, roll)
    lit = np.maximum(view.normals.reshape(-1, 3) @ (rolled.T @ LIGHT_FROM_ABOVE), 0)
    image = np.append((250 * lit * lit).astype(np.uint8), np.uint8(0))[source]
    # The detector's time goes by area, so leave out the empty margin.
    rows, columns = (np.flatnonzero(image.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return []
    top, left = max(rows[0] - 12, 0), max(columns[0] - 12, 0)
    crop = np.ascontiguousarray(image[top : rows[-1] + 12, left : columns[-1] + 12])
    frames = []
    for box in face_detector().run(crop, 0, LEAST_SCORE)[0]:
        x, y, half = left + box.center().x, top + box.center().y, box.width() // 4
        inside = source[max(y - half, 0) : y + half, max(x - half, 0) : x + half].ravel()
        depth = view.xyz.reshape(-1, 3)[inside[inside >= 0]] @ camera.rotation[2]
        if np.isfinite(depth).sum() > half * half:
            axes = rolled @ camera.rotation
            point = Camera(axes, camera.target, camera.span, camera.pixels).rays(
                np.array([[x, y]])
            )[0][0]
            point += (np.nanmedian(depth) - point @ axes[2]) * axes[2]
            scale = box.width() * camera.span / camera.pixels / FACE_BOX_SPAN
            frames.append(Similarity(axes.T, scale, point - scale * axes.T @ FACE_CENTRE))
    return frames


@cache
def _rolled_pixels(pixels: int, roll: int) -> np.ndarray:
    """Return which pixel of an unrolled picture each pixel shows, or -1."""
    middle = (pixels - 1) / 2
    rows, columns = np.indices((pixels, pixels)) - middle
    x, y = np.tensordot(turn(roll=roll)[:2, :2].T, [columns, -rows], 1)
    row, column = np.round([middle - y, middle + x]).astype(int)
    return np.where(
        (np.minimum(row, column) >= 0) & (np.maximum(row, column) < pixels),
        row * pixels + column,
        -1,
    )


@cache
def face_detector() -> Any:
    """Return dlib's HOG face detector. Unpacking it takes half a second, so a copy is cached."""
    import dlib

    path = cache_folder() / f"hog-{dlib.__version__}.dat"
    if path.is_file():
        return dlib.fhog_object_detector(str(path))
    detector = dlib.get_frontal_face_detector()
    with suppress(OSError, RuntimeError), replacing(path) as partial:
        detector.save(str(partial))
    return detector


def six_sides(surface: Surface, centre: np.ndarray, radius: float) -> np.ndarray:
    """Return a picture of a scan along each of its axes, as RGB of uint8."""
    sides = [(0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90)]
    tiles = [
        View(surface, Camera(turn(*side), centre, RADII_IN_VIEW * radius, 200)).shaded()
        for side in sides
    ]
    return np.dstack([np.block([tiles[:3], tiles[3:]])] * 3)
