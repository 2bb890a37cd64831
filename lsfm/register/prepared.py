"""A template made ready for registration: cleaned, scaled, and with its landmarks understood."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from lsfm import scheme
from lsfm.cache import Arrays, cached_arrays, digest
from lsfm.errors import LsfmError, NoFaceError
from lsfm.geometry.anchors import Anchors
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths, spread_points, vertex_areas
from lsfm.geometry.procrustes import Similarity, procrustes
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import first_at_same_place
from lsfm.mesh import Mesh
from lsfm.template import face_landmarks

Extra = TypeVar("Extra")

WORKING_SIZE = 65.0  # the bundled face's radius of gyration: other anatomy is scaled to it
SCHEMES = {68: np.arange(68), 51: np.arange(17, 68), 43: scheme.INNER}
SCHEME_MISFIT = 7.0  # mean mm from the average face, above which landmarks follow another scheme


class PreparedTemplate:
    """What every registration method needs to know of its template. See `prepare`.

    Attributes
    ----------
    mesh : Mesh
        As it was given.
    surface : Surface
        In the working frame: for a face, that of the bundled head.
    landmarks : ndarray, shape (k, 3)
        In the working frame: the template's own, then, for a foreign face, the 68 detected ones.
    numbers : ndarray of int, shape (k,)
        Each one's place in the 68-point scheme, or -1.
    n_given : int
    is_face : bool
    twin : ndarray of int, shape (n_vertices,)
        The vertex that stands for each: itself, but for doubles along a seam.
    """

    def __init__(self, mesh: Mesh, key: str) -> None:
        if not len(mesh.triangles) or not np.isfinite(mesh.vertices).all():
            raise LsfmError("a template needs triangles, and no vertex of it may be NaN")
        self.mesh, self.key = mesh, key
        given = np.empty((0, 3)) if mesh.landmarks is None else mesh.landmarks
        if not np.isfinite(given).all():
            raise LsfmError("a template's landmarks must all be present, but some are missing")
        self.n_given = len(given)
        self.is_bundled = np.array_equal(given, face_landmarks())
        detected = (
            np.empty((0, 3))
            if self.is_bundled
            else cached_arrays(f"marks {key}", self._detect)["marks"]
        )
        self.numbers = np.r_[_scheme_numbers(given), np.arange(len(detected))]
        landmarks = np.vstack([given, detected])
        inner = np.isin(self.numbers, scheme.INNER) & (
            np.arange(len(landmarks)) >= (len(given) if len(detected) else 0)
        )
        self.is_face = bool(inner.any())

        cleaned = clean(mesh)
        if self.is_face:
            self.to_working = procrustes(landmarks[inner], face_landmarks()[self.numbers[inner]])
        else:
            share = vertex_areas(cleaned.surface.vertices, cleaned.surface.triangles)
            centre = np.average(mesh.vertices, axis=0, weights=share)
            scale = WORKING_SIZE / np.sqrt(
                np.average(lengths(mesh.vertices - centre) ** 2, weights=share)
            )
            self.to_working = Similarity(np.eye(3), scale, -scale * centre)
        self.surface: Surface = cleaned.moved(self.to_working(mesh.vertices)).surface
        self.landmarks = self.to_working(landmarks)
        self.twin = first_at_same_place(cleaned.surface.vertices)
        self.areas = vertex_areas(self.surface.vertices, self.surface.triangles)
        self._extras: dict[Callable, object] = {}

    def _detect(self) -> Arrays:
        from lsfm.landmark.landmarker import find_faces

        try:
            return {"marks": find_faces(clean(self.mesh))[0].landmarks}
        except NoFaceError:
            return {"marks": np.empty((0, 3))}

    @cached_property
    def probes(self) -> np.ndarray:
        """A few hundred vertices spread evenly over the template."""
        used = np.flatnonzero(self.areas > 0)
        used = used[:: max(1, len(used) // 8000)]
        return used[spread_points(self.surface.vertices[used], 900)]

    @cached_property
    def single_sheet(self) -> bool:
        """Whether the template has no surface close behind its own."""
        from lsfm.deform.target import has_second_sheet

        return not has_second_sheet(
            self.surface, self.surface.vertices[self.probes], self.surface.normals[self.probes]
        )

    @cached_property
    def anchors(self) -> Anchors:
        """The landmarks, pinned to the surface."""
        return Anchors.of(self.landmarks, self.surface)

    def extra(self, compute: Callable[[PreparedTemplate], Extra]) -> Extra:
        """Return a method's own set-up for this template, computed once per process."""
        if compute not in self._extras:
            self._extras[compute] = compute(self)
        return self._extras[compute]  # type: ignore[return-value]


_prepared: dict[str, PreparedTemplate] = {}


def prepare(template: Mesh) -> PreparedTemplate:
    """Return the prepared form of a template; the last few are remembered by their content."""
    key = digest(template.vertices, template.triangles, template.landmarks)
    if key not in _prepared:
        for old in list(_prepared)[:-2]:
            del _prepared[old]
        _prepared[key] = PreparedTemplate(template, key)
    return _prepared[key]


def _scheme_numbers(landmarks: np.ndarray) -> np.ndarray:
    if (numbers := SCHEMES.get(len(landmarks))) is not None:
        inner = np.isin(numbers, scheme.INNER)
        usual = face_landmarks()[numbers[inner]]
        if (
            lengths(procrustes(landmarks[inner], usual)(landmarks[inner]) - usual).mean()
            < SCHEME_MISFIT
        ):
            return numbers
    return np.full(len(landmarks), -1)
