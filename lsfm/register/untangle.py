"""Undoing the few folds that laying a template on a scan leaves."""

import numpy as np

from lsfm.geometry.measure import area_vectors, dot_rows, normalised, ring_offsets
from lsfm.geometry.topology import compact

ROUNDS = 12
RINGS = 3  # around the first folds: how far the relaxing may spread
LEAST_FACING = 0.3  # the cosine between a triangle and the scan under it


def untangle(vertices: np.ndarray, triangles: np.ndarray, normals: np.ndarray) -> None:
    """Relax, in place, the corners of triangles that face against the scan's `normals`.

    The normal is zero for a vertex that is not on the scan.
    """
    nearby = _folded(vertices, triangles, normals)
    if not nearby.any():
        return
    for _ in range(RINGS):
        a, b, c = nearby[triangles.T]
        patch = triangles[a | b | c]
        nearby[patch] = True
    used, patch = compact(patch)
    points, normals = vertices[used], normals[used]
    # A vertex on the patch's edge has only part of its ring here, and must stay.
    is_inner = np.bincount(patch.ravel()) == np.bincount(triangles.ravel())[used]
    for _ in range(ROUNDS):
        moving = _folded(points, patch, normals) & is_inner
        points[moving] += 0.8 * ring_offsets(points, patch)[0][moving]
    vertices[used] = points


def _folded(vertices: np.ndarray, triangles: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return which vertices are a corner of a folded triangle."""
    a, b, c = (normals.take(corners, axis=0) for corners in triangles.T)
    beneath = a + b + c
    facing = dot_rows(normalised(area_vectors(vertices, triangles)), beneath)
    is_folded = facing < LEAST_FACING * np.sqrt(dot_rows(beneath, beneath))
    return np.bincount(triangles[is_folded].ravel(), minlength=len(vertices)) > 0
