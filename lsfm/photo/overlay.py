"""How a fitted mesh lies on its photo: which vertices are seen, and where their colour is."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lsfm import scheme
from lsfm.geometry.measure import closeness, interpolate, vertex_normals
from lsfm.jit import kernel, plain
from lsfm.photo.crops import Window
from lsfm.render.raster import rasterise

if TYPE_CHECKING:
    from lsfm.photo.fit import PhotoFit

DEPTH_PIXELS = 192
DEPTH_SLACK = 5.0  # working mm behind the nearest surface, within which a vertex is on it
# Skin that the photo shows this much narrower than the front view would is a smear of a few
# pixels, and often of the background.
MOST_FORESHORTENING = 0.3
JAW_INSET, MOST_PULL = 2.5, 12.0  # working mm
SECTORS_PER_RADIAN = 24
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


def colour_sources(fit: PhotoFit) -> np.ndarray:
    """Return each vertex's column and row in the photo, and a value above 0.5 if it is seen."""
    vertices, triangles = plain(fit.shape.vertices), fit.shape.triangles
    normals = vertex_normals(vertices, triangles)
    frame, projected = fit.upright.rotation, fit.projected
    depth = vertices @ frame[2]
    outward = np.sign((depth - depth.mean()) @ normals @ frame[2])  # either winding will do
    axes = outward * np.array([fit.camera.towards(vertices[depth.argmax()]), frame[2], frame[0]])
    window = Window.around(projected, DEPTH_PIXELS)
    small = projected * fit.upright.scale
    small[:, :2] = window.from_photo(projected)
    places = rasterise(small, triangles, (DEPTH_PIXELS, DEPTH_PIXELS), perspective=False)
    nearest = interpolate(small[:, 2:].copy(), triangles, *places)[..., 0]
    sources, on_rim = _judge(
        projected, small, nearest, normals @ axes.T, *fit.photo.source.shape[:2]
    )
    if np.isfinite(fit.landmarks[scheme.JAW]).all():
        rim = np.flatnonzero(on_rim)
        sources[rim, :2] = _within_jaw(fit, plain(sources[rim, :2]), on_rim[rim])
    return sources


@kernel
def _judge(
    projected: np.ndarray,
    small: np.ndarray,
    nearest: np.ndarray,
    normals: np.ndarray,
    height: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the colour sources, and how much each vertex is on the rim at a side of the face.

    `normals` are along the way to the camera, ahead and sideways.
    """
    sources, on_rim = projected.copy(), np.zeros(len(projected))
    for i in range(len(projected)):
        facing, ahead, sideways = normals[i, 0], normals[i, 1], abs(normals[i, 2])
        seen = 1.0
        if facing < ahead - 0.15:  # else the front view sees it no better
            seen = facing / (2 * MOST_FORESHORTENING * max(abs(ahead), 1e-3))
        behind = nearest[int(small[i, 1] + 0.5), int(small[i, 0] + 0.5)] - small[i, 2]
        if behind > 0:  # a slanted pixel spans much depth, so it gets more slack
            seen = min(seen, 1 - behind * max(facing, 0.4) / (2 * DEPTH_SLACK))
        if not (-0.5 <= projected[i, 0] <= width - 0.5 and -0.5 <= projected[i, 1] <= height - 0.5):
            seen = 0.0
        sources[i, 2] = min(max(seen, 0.0), 1.0)
        on_rim[i] = min(max(min(0.65 - facing, sideways - 0.5) / 0.15, 0.0), 1.0)
    return sources, on_rim


def _within_jaw(fit: PhotoFit, places: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Draw places in where they jut beyond the photo's jaw line, onto the background."""
    jaw = fit.landmarks[scheme.JAW] @ [1, 1j]
    middle = jaw[[0, 8, 16]].mean()
    down = jaw[8] - middle + 1e-9
    line, spokes = (jaw - middle) / down, (places.view(complex)[:, 0] - middle) * (1 / down)
    line, mm = line[np.argsort(np.angle(line))], fit.pixels_per_mm / abs(down)
    angles, angle, radius = np.angle(line), np.angle(spokes.astype(np.complex64)), np.abs(spokes)
    # Above the ends of the jaw line, only the mesh's own outline says how wide the head is.
    sector, outline = (
        ((angle + 4) * SECTORS_PER_RADIAN).astype(int),
        np.zeros(8 * SECTORS_PER_RADIAN),
    )
    np.maximum.at(outline, sector, radius)
    at_temple = np.clip(3 * np.maximum(angles[0] - angle, angle - angles[-1]), 0, 1)
    limit = (1 - at_temple) * np.interp(angle, angles, np.abs(line)) + at_temple * outline[sector]
    excess = radius - limit + JAW_INSET * mm
    pull = np.maximum(np.minimum(excess, 2 * MOST_PULL * mm - excess), 0)  # further out is neck
    moved = middle + down * spokes * (1 - share * pull / (radius + 1e-9))
    return moved.view(float).reshape(-1, 2)
