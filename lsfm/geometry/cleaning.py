"""From a mesh as a file has it to a surface that can be searched and shaded."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lsfm.errors import LsfmError
from lsfm.geometry.colour import colours_at
from lsfm.geometry.measure import area_vectors, interpolate, lengths
from lsfm.geometry.pointcloud import triangulate
from lsfm.geometry.surface import Places, Surface
from lsfm.geometry.topology import first_at_same_place, wind_pieces
from lsfm.jit import kernel, plain
from lsfm.mesh import Mesh


class Cleaned(NamedTuple):
    """A mesh's usable triangles, joined at seams and wound alike within each piece.

    Attributes
    ----------
    mesh : Mesh
        As it was given.
    surface : Surface
        With the mesh's own vertex numbers.
    source : ndarray, shape (n_triangles,)
        Which of the mesh's triangles each one is.
    flipped : ndarray of bool, shape (n_triangles,)
        Whether its corners were reversed.
    piece : ndarray, shape (n_triangles,)
    area : ndarray, shape (n_triangles,)
    """

    mesh: Mesh
    surface: Surface
    source: np.ndarray
    flipped: np.ndarray
    piece: np.ndarray
    area: np.ndarray

    def flip(self, which: np.ndarray) -> Cleaned:
        """Return it with the marked triangles reversed."""
        if not which.any():
            return self
        old = self.surface
        surface = Surface(old.vertices, old.triangles.copy())
        surface.neighbours, rows = old.neighbours.copy(), np.flatnonzero(which)
        for table in (surface.triangles, surface.neighbours):
            table[rows, 0], table[rows, 2] = table[rows, 2], table[rows, 0]
        return self._replace(surface=surface, flipped=self.flipped ^ which)

    def keep(self, which: np.ndarray) -> Cleaned:
        """Return it with only the marked triangles."""
        if which.all():
            return self
        surface = Surface(self.surface.vertices, self.surface.triangles.compress(which, axis=0))
        renumbered = np.append(
            np.where(which, np.cumsum(which, dtype=np.int32) - 1, -1), np.int32(-1)
        )
        surface.neighbours = renumbered.take(self.surface.neighbours.compress(which, axis=0))
        return Cleaned(self.mesh, surface, *(column[which] for column in self[2:]))

    def moved(self, vertices: np.ndarray) -> Cleaned:
        """Return it with the same triangles on other vertices."""
        surface = Surface(vertices, self.surface.triangles)
        surface.neighbours = self.surface.neighbours
        return self._replace(surface=surface)

    def colours_at(self, places: Places) -> np.ndarray:
        """Return the mesh's colour at places on the cleaned surface; NaN where it has none."""
        if self.mesh.texture is None and self.mesh.colours is not None:
            return interpolate(self.mesh.colours, self.surface.triangles, *places)
        flipped = self.flipped[places.triangle][..., None]
        source = np.where(places.triangle >= 0, self.source[places.triangle], -1).astype(np.int32)
        weights = np.where(flipped, places.weights[..., ::-1], places.weights)
        return colours_at(self.mesh, Places(source, weights))


_latest: list[Cleaned] = []


def clean(mesh: Mesh) -> Cleaned:
    """Join seams, drop broken and repeated triangles, and wind each piece to face outwards.

    A point cloud is triangulated first. The last result is remembered, since one step after
    another asks for the same scan.
    """
    for known in tuple(_latest):
        if known.mesh.vertices is mesh.vertices and known.mesh.triangles is mesh.triangles:
            return known._replace(mesh=mesh)
    _latest.clear()
    _latest.append(cleaned := _clean(mesh))
    return cleaned


def _clean(mesh: Mesh) -> Cleaned:
    finite = np.isfinite(mesh.vertices @ np.ones(3))
    vertices = mesh.vertices.copy()
    if not finite.all():
        vertices[~finite] = vertices[finite.argmax()] if finite.any() else 0
    first = first_at_same_place(vertices)
    triangles = mesh.triangles
    if not len(triangles):
        distinct = np.flatnonzero(finite & (first == np.arange(len(first)))).astype(np.int32)
        triangles = distinct[triangulate(vertices[distinct])]
    triangles, source = _usable(plain(triangles, np.int32), np.where(finite, first, -1))
    if not len(triangles):
        raise LsfmError("the mesh has no surface: none of its triangles has three distinct corners")
    surface = Surface(vertices, triangles)
    piece, sign = wind_pieces(triangles, surface.neighbours)
    normals = area_vectors(vertices, triangles)
    area = lengths(normals)
    volume = _cone_volumes(vertices, triangles, normals, area, piece, sign)
    cleaned = Cleaned(mesh, surface, source, np.zeros(len(source), bool), piece, area)
    return cleaned.flip((sign < 0) ^ (volume < 0)[piece])


@kernel
def _cone_volumes(
    vertices: np.ndarray,
    triangles: np.ndarray,
    normals: np.ndarray,
    area: np.ndarray,
    piece: np.ndarray,
    sign: np.ndarray,
) -> np.ndarray:
    """Return the volume of the cone from each piece's centre: positive if it faces outwards."""
    n_pieces = piece.max() + 1
    centre, total, volume = np.zeros((n_pieces, 3)), np.zeros(n_pieces), np.zeros(n_pieces)
    for t in range(len(triangles)):
        total[piece[t]] += area[t]
        for k in range(3):
            centre[piece[t], k] += area[t] * vertices[triangles[t, 0], k]
    for t in range(len(triangles)):
        for k in range(3):
            arm = vertices[triangles[t, 0], k] - centre[piece[t], k] / (total[piece[t]] + 1e-300)
            volume[piece[t]] += sign[t] * arm * normals[t, k]
    return volume


@kernel
def _usable(triangles: np.ndarray, renumbered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept, source = np.empty_like(triangles), np.empty(len(triangles), np.int32)
    # The kept triangles form a chain at each lowest corner.
    latest = np.full(len(renumbered), -1, np.int32)
    earlier = np.empty(len(triangles), np.int32)
    count = 0
    for t in range(len(triangles)):
        a, b, c = (
            renumbered[triangles[t, 0]],
            renumbered[triangles[t, 1]],
            renumbered[triangles[t, 2]],
        )
        if min(a, b, c) < 0 or a == b or b == c or a == c:
            continue
        other = latest[min(a, b, c)]
        while other >= 0:
            p, q, r = kept[other, 0], kept[other, 1], kept[other, 2]
            if max(p, q, r) == max(a, b, c) and p + q + r == a + b + c:
                break
            other = earlier[other]
        if other < 0:
            kept[count, 0], kept[count, 1], kept[count, 2], source[count] = a, b, c, t
            earlier[count], latest[min(a, b, c)] = latest[min(a, b, c)], count
            count += 1
    return kept[:count], source[:count]
