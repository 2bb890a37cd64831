"""What all registration methods share: the way in, and the way out."""

import os
from abc import ABC, abstractmethod
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lsfm.deform.target import Matches, Target
from lsfm.geometry.measure import lengths, vertex_normals
from lsfm.geometry.procrustes import centroid_size
from lsfm.geometry.surface import Places
from lsfm.io.files import MODEL_SUFFIXES, PathLike, file_stamp
from lsfm.io.meshes import as_mesh
from lsfm.jit import kernel
from lsfm.mesh import Mesh
from lsfm.register.alignment import Alignment, aligned, check_template_landmarks
from lsfm.register.prepared import PreparedTemplate, prepare
from lsfm.register.quality import judge
from lsfm.step import Estimator
from lsfm.template import RESOLUTIONS, face_template
from lsfm.units import UNKNOWN, millimetres, unit_of_face

TemplateLike = Mesh | PathLike
OBSERVED_GAP = 1.0  # working mm: a vertex further from the scan was filled in


class Fitted(NamedTuple):
    """A method's result in the working frame, with a guess at each vertex's scan triangle."""

    vertices: np.ndarray
    hints: np.ndarray | None = None
    trusted: np.ndarray | None = None  # False where the method chose to ignore the scan


def load_template(template: Any) -> Mesh:
    """Return a bundled template by its resolution, or a mesh or a model's mean, even by path."""
    if hasattr(template, "components"):
        is_whole = template.landmarks is not None and np.isfinite(template.landmarks).all()
        landmarks = template.landmarks if is_whole else None
        return Mesh(template.mean, template.triangles, landmarks=landmarks, unit=template.unit)
    if not isinstance(template, str | os.PathLike):
        return as_mesh(template)
    if template in RESOLUTIONS:
        return face_template(str(template))
    return _read_template(Path(template).absolute(), str(file_stamp(Path(template))))


@lru_cache(maxsize=2)
def _read_template(path: Path, stamp: str) -> Mesh:
    if path.suffix.lower() not in MODEL_SUFFIXES:
        return as_mesh(path)
    # Models are made of registered meshes, so this one import points the other way.
    return load_template(import_module("lsfm.exchange.models").load_model(path))


class Registration(Estimator, ABC):
    """A step that redraws a scan with the template's vertices. Subclasses define `fit_template`."""

    template: TemplateLike

    def prepared(self) -> PreparedTemplate:
        """Return the template, ready for use."""
        template = prepare(load_template(self.template))
        template.extra(check_template_landmarks)
        return template

    @abstractmethod
    def fit_template(
        self, template: PreparedTemplate, target: Target, alignment: Alignment
    ) -> Fitted:
        """Return the template's vertices moved onto the target."""

    def __call__(self, mesh: Mesh) -> Mesh:
        """Register a scan.

        A face that has no landmarks gets them from `Landmarker`. Other anatomy then has to lie
        roughly where the template does.

        Returns
        -------
        Mesh
            The template's triangles in the scan's own frame and unit, with the scan's colour,
            `observed`, and the template's landmarks where they came to lie. Its `measures` are
            those of ``scans.csv``.

        Raises
        ------
        RegistrationError
            If the landmarks do not suit the template, or the result is bad.
        """
        template = self.prepared()
        mesh, target, alignment = aligned(mesh, template)
        return _finished(
            mesh, template, target, alignment, self.fit_template(template, target, alignment)
        )


def _finished(
    mesh: Mesh, template: PreparedTemplate, target: Target, alignment: Alignment, fitted: Fitted
) -> Mesh:
    vertices, triangles = fitted.vertices, template.surface.triangles
    normals = vertex_normals(vertices, triangles)
    matches = target.match(vertices, normals, 4.0, fitted.hints)
    observed = (matches.agreement > 0) & (np.abs(matches.gap) < OBSERVED_GAP + 3 * target.noise)
    if fitted.trusted is not None:
        observed &= fitted.trusted
    landmarks = template.anchors.on(vertices)
    gaps = _gaps_between_vertices(target, vertices, triangles, matches, observed)
    figures = judge(template, vertices, normals, observed, gaps, landmarks - alignment.landmarks)

    to_scan = alignment.frame.inverse()
    unit = mesh.unit or (unit_of_face(to_scan.scale) if template.is_face else UNKNOWN)
    vertices = to_scan(vertices[template.twin])
    colours = _colours(target, matches, observed, triangles) if mesh.has_colour else None
    # Where the unit is unknown, errors are in millimetres at the template's working size.
    to_mm = np.nan_to_num(to_scan.scale * millimetres(unit), nan=1.0)
    measures = {
        "size_mm": centroid_size(vertices) * millimetres(unit),
        "surface_mm": figures["surface"] * to_mm,
        "coverage": figures["coverage"],
        "quality": figures["quality"],
        "distortion": figures["distortion"],
        "mismatch": figures["mismatch"],
        "landmark_misfit_mm": figures["landmark_misfit"] * to_mm,
    }
    return Mesh(
        vertices,
        template.mesh.triangles,
        None if colours is None else colours[template.twin],
        landmarks=to_scan(landmarks[: template.n_given or None]) if len(landmarks) else None,
        observed=observed[template.twin],
        unit=unit,
        id=mesh.id,
        metadata=mesh.metadata,
        measures={**mesh.measures, **measures},
    )


def _gaps_between_vertices(
    target: Target,
    vertices: np.ndarray,
    triangles: np.ndarray,
    matches: Matches,
    observed: np.ndarray,
) -> np.ndarray:
    """Return the distance to the scan at some triangles' centres; the vertices were put on it."""
    some = triangles[:: max(1, len(triangles) // 3000)]
    some = some[observed[some].all(axis=1)]
    centres, hints = vertices[some].mean(axis=1), matches.places.triangle[some[:, 0]]
    return lengths(
        target.surface.at(target.surface.nearest(centres, hints=hints, good_enough=1.0)) - centres
    )


def _colours(
    target: Target, matches: Matches, observed: np.ndarray, triangles: np.ndarray
) -> np.ndarray | None:
    triangle = np.where(observed, matches.places.triangle, np.int32(-1))
    colours = target.scan.colours_at(Places(triangle, matches.places.weights))
    known = np.isfinite(colours[:, 0])
    if not known.any():
        return None
    _grow_inwards(colours, known, triangles)
    return np.clip(np.nan_to_num(colours, nan=0.5), 0, 1)


@kernel
def _grow_inwards(colours: np.ndarray, known: np.ndarray, triangles: np.ndarray) -> None:
    """Give unseen vertices the colour of their neighbours, ring by ring from each rim."""
    open_triangles = np.arange(len(triangles))
    total, count = np.zeros_like(colours), np.zeros(len(colours))
    n_open, grew = len(triangles), True
    while grew:
        left, grew = 0, False
        for t in open_triangles[:n_open]:
            if known[triangles[t, 0]] and known[triangles[t, 1]] and known[triangles[t, 2]]:
                continue
            open_triangles[left] = t
            left += 1
            for v in triangles[t]:
                for other in triangles[t]:
                    if known[other] and not known[v]:
                        count[v] += 1
                        for k in range(3):
                            total[v, k] += colours[other, k]
        n_open = left
        for t in open_triangles[:n_open]:
            for v in triangles[t]:
                if not known[v] and count[v]:
                    known[v] = grew = True
                    for k in range(3):
                        colours[v, k] = total[v, k] / count[v]
