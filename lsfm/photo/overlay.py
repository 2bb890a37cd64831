"""How a fitted mesh lies on its photo: which vertices are seen, and where their colour is."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lsfm import scheme
from lsfm.geometry.measure import closeness, interpolate, vertex_normals
from lsfm.jit import plain
from lsfm.photo.crops import Window
from lsfm.render.raster import rasterise

if TYPE_CHECKING:
    from lsfm.photo.fit import PhotoFit

DEPTH_PIXELS = 192
DEPTH_SLACK = 5.0  # working mm behind the nearest surface, within which a vertex is on it
# Skin that the photo shows this much narrower than the front view would is a smear of a few
# pixels, and often of the background.
MOST_FORESHORTENING = 0.3
JAW_INSET, MOST_PULL, TEMPLE_PULL = 2.5, 12.0, 5.0  # working mm
PIN_REACH, PIN_SLACK = 16.0, 0.08  # working mm, and the ridge that lets neighbours disagree


def pinning(fit: PhotoFit, vertices: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the smooth shift, in pixels, that lays the mesh's features on the photo's landmarks.

    A fit leaves about 2 mm, rightly for the shape; but lips and lids must meet their own colour.
    """
    assert fit.shape.landmarks is not None
    rows = np.flatnonzero(np.isfinite(fit.landmarks[:, 0]))
    rows = rows[rows >= len(scheme.JAW)]
    marks, reach = fit.shape.landmarks[rows], PIN_REACH / fit.upright.scale
    gaps = fit.landmarks[rows] - fit.camera.project(marks)[:, :2]
    pulls = np.linalg.solve(closeness(marks, marks, reach) + PIN_SLACK * np.eye(len(rows)), gaps)
    return closeness(fit.shape.vertices[vertices], marks, reach) @ pulls.astype(np.float32)


def colour_sources(fit: PhotoFit) -> tuple[np.ndarray, np.ndarray]:
    """Return each vertex's place in the photo, and a value above 0.5 where the photo shows it."""
    vertices = plain(fit.shape.vertices)
    normals = vertex_normals(vertices, fit.shape.triangles)
    ahead, depth = normals @ fit.upright.rotation[2], vertices @ fit.upright.rotation[2]
    outward = np.sign(ahead @ (depth > depth.mean()))  # either winding will do
    facing = normals @ (outward * fit.camera.towards(vertices[depth.argmax()]))
    width = facing / (2 * MOST_FORESHORTENING * np.maximum(np.abs(ahead), 1e-3))
    width[facing > outward * ahead - 0.15] = 1  # the front view sees it no better
    # A slanted pixel spans much depth, so it gets more slack.
    uncovered = 1 - _depth_behind(fit) * np.clip(facing, 0.4, 1) / (2 * DEPTH_SLACK)
    size = np.array(fit.photo.source.shape[1::-1])
    x, y = (np.abs(fit.projected[:, :2] - (size - 1) / 2) <= size / 2).T
    sideways = np.abs(normals @ fit.upright.rotation[0])
    on_rim = np.clip(np.minimum(0.65 - facing, sideways - 0.5) / 0.15, 0, 1)
    return _within_jaw(fit, on_rim), np.clip(np.minimum(width, uncovered), 0, 1) * (x & y)


def _depth_behind(fit: PhotoFit) -> np.ndarray:
    projected, triangles = fit.projected, fit.shape.triangles
    window = Window.around(projected, DEPTH_PIXELS)
    small = np.column_stack([window.from_photo(projected), fit.upright.scale * projected[:, 2]])
    places = rasterise(small, triangles, (DEPTH_PIXELS, DEPTH_PIXELS), perspective=False)
    nearest = interpolate(small[:, 2:].copy(), triangles, *places)[..., 0]
    column, row = (small[:, :2] + 0.5).astype(int).T
    return np.nan_to_num(nearest[row, column] - small[:, 2])


def _within_jaw(fit: PhotoFit, share: np.ndarray) -> np.ndarray:
    """Draw the rim in where it juts beyond the photo's jaw line, so that it takes no background."""
    places, jaw = fit.projected[:, :2].copy(), fit.landmarks[scheme.JAW] @ [1, 1j]
    if not np.isfinite(jaw).all():
        return places
    rim, middle = np.flatnonzero(share), jaw[[0, 8, 16]].mean()
    down = jaw[8] - middle
    line, spokes = (jaw - middle) / down, (places[rim] @ [1, 1j] - middle) / down
    order, mm = np.argsort(np.angle(line)), fit.pixels_per_mm / abs(down)
    angles, radii = np.angle(line)[order], np.abs(line)[order]
    excess = np.abs(spokes) - np.interp(np.angle(spokes), angles, radii) + JAW_INSET * mm
    beyond_ends = np.maximum(angles[0] - np.angle(spokes), np.angle(spokes) - angles[-1])
    at_temple = np.clip(3 * beyond_ends, 0, 1)  # where no landmark says how wide the head is
    pull = np.clip(excess, 0, MOST_PULL * mm) * (1 - at_temple) + TEMPLE_PULL * mm * at_temple
    pull *= share[rim]
    moved = middle + down * (spokes - pull * np.exp(1j * np.angle(spokes)))
    places[rim] = np.column_stack([moved.real, moved.imag])
    return places
