"""Rendering a change of shape into the photo that the face was fitted to."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from lsfm import scheme
from lsfm.geometry.images import sample_image
from lsfm.geometry.measure import interpolate, normalised
from lsfm.geometry.surface import Surface
from lsfm.mesh import Mesh
from lsfm.photo.crops import Window, sample
from lsfm.photo.fit import PhotoFit
from lsfm.photo.images import Photo
from lsfm.photo.mouth import LOWER_LIP, UPPER_LIP, Lips
from lsfm.photo.overlay import pinning
from lsfm.render.raster import rasterise
from lsfm.render.view import LIGHT_FROM_ABOVE

FLOW_PIXELS = 320
FADE = 18.0  # working mm beyond the mesh, over which hair, neck and background stop following
SHUT, OPEN = 0.5, 3.5  # working mm between the lips
LIP_SEARCH = 3.0  # working mm
RELIEF = 0.45  # the share of the light that is taken to fall from ahead and above


def repaint(fit: PhotoFit, changed: Mesh) -> Photo:
    """Return the photo and its landmarks as they would be if the face had the changed shape."""
    assert fit.shape.landmarks is not None and changed.landmarks is not None
    before, after = (fit.camera.project(p)[:, :2] for p in (fit.shape.landmarks, changed.landmarks))
    marks = np.where(np.isnan(fit.landmarks), before, fit.landmarks)
    moved = marks + after - before
    if fit.photo.source is None:
        return Photo(None, moved, fit.photo.id, fit.photo.metadata)
    if Lips.of(marks).opening > OPEN * fit.pixels_per_mm:  # the photo has teeth of its own
        return Photo(_warped(fit, changed), moved, fit.photo.id, fit.photo.metadata)
    marks[UPPER_LIP] = marks[LOWER_LIP] = _lip_line(fit, marks)
    image, moved = _warped(replace(fit, landmarks=marks), changed), marks + after - before
    if (lips := Lips.of(moved)).opening > SHUT * fit.pixels_per_mm:
        _paint_mouth(image, lips, marks, fit.pixels_per_mm)
    return Photo(image, moved, fit.photo.id, fit.photo.metadata)


def _lip_line(fit: PhotoFit, marks: np.ndarray) -> np.ndarray:
    """Return three points on the dark line where shut lips meet; detectors miss it by 1 or 2 mm."""
    line = (marks[UPPER_LIP] + marks[LOWER_LIP]) / 2
    steps = np.linspace(-LIP_SEARCH, LIP_SEARCH, 21)
    down = normalised(marks[54] - marks[48])[::-1] * [-1, 1] * fit.pixels_per_mm
    along = np.linspace(1.5 * line[0] - 0.5 * line[1], 1.5 * line[2] - 0.5 * line[1], 24)
    points = (along + steps[:, None, None] * down).reshape(-1, 2)
    brightness = sample(fit.photo.source, Window.around(points, 64), points).reshape(len(steps), -1)
    return line + steps[(brightness.mean(axis=1) + steps**2).argmin()] * down


def _warped(fit: PhotoFit, changed: Mesh) -> np.ndarray:
    """Draw the changed mesh with the photo as its texture; what lies around it follows smoothly."""
    target = fit.camera.project(changed.vertices)
    brightening = _shading(fit, changed) / _shading(fit, fit.shape) - 1
    back = np.column_stack([fit.projected[:, :2] - target[:, :2], brightening])
    target[:, :2] += pinning(fit)
    fade, window = FADE * fit.pixels_per_mm, Window.around(target, FLOW_PIXELS)
    window = window._replace(step=window.step + 2 * fade / FLOW_PIXELS)
    small = np.column_stack([window.from_photo(target), target[:, 2]])
    places = rasterise(small, changed.triangles, (FLOW_PIXELS, FLOW_PIXELS), perspective=False)
    gap, nearest = ndimage.distance_transform_edt(places.triangle < 0, return_indices=True)
    flow = interpolate(back, changed.triangles, *places)[tuple(nearest)]
    flow *= (0.5 + 0.5 * np.cos(np.pi * np.minimum(gap * abs(window.step) / fade, 1)))[..., None]
    flow[gap > 0, 2] = 0
    flow = ndimage.gaussian_filter(flow, (1, 1, 0))

    source = np.array(fit.photo.source)
    image = source.copy()
    box, pixels = _pixels_in(image, window.to_photo(np.array([[0, 0], [1, 1]]) * (FLOW_PIXELS - 1)))
    flow = sample_image(flow, window.from_photo(pixels))
    colours = sample_image(source, pixels + flow[:, :2]) * (1 + flow[:, 2:])
    image[box] = np.minimum(colours + 0.5, 255).reshape(image[box].shape)
    return image


def _shading(fit: PhotoFit, mesh: Mesh) -> np.ndarray:
    normals = Surface(mesh.vertices, mesh.triangles).normals @ fit.camera.rotation.T
    return 1 - RELIEF + RELIEF * np.abs(normals @ LIGHT_FROM_ABOVE)


def _paint_mouth(image: np.ndarray, lips: Lips, marks: np.ndarray, pixels_per_mm: float) -> None:
    face = image[_pixels_in(image, marks[scheme.INNER])[0]].reshape(-1, 3)
    if not len(face):
        return
    box, pixels = _pixels_in(image, lips.bounds)
    paint, cover = lips.drawn(pixels, pixels_per_mm)
    if (face[:, 0] == face[:, 2]).all():  # a grey photo stays grey
        paint = paint.mean(axis=1, keepdims=True)
    # Teeth are about as bright as the eyes' whites and the skin's highlights.
    white, old = np.percentile(face.max(axis=1), 99.7), image[box].reshape(-1, 3)
    image[box] = (old + cover[:, None] * (white * paint - old) + 0.5).reshape(image[box].shape)


def _pixels_in(image: np.ndarray, points: np.ndarray) -> tuple[tuple[slice, slice], np.ndarray]:
    """Return the part of a picture that holds the points, and its pixels' columns and rows."""
    size = image.shape[1::-1]
    left, top = np.clip(np.ceil(points.min(axis=0)), 0, size).astype(int)
    right, bottom = np.clip(np.ceil(points.max(axis=0)), 0, size).astype(int)
    box = slice(top, bottom), slice(left, right)
    return box, np.ascontiguousarray(np.mgrid[box][::-1].reshape(2, -1).T, float)
