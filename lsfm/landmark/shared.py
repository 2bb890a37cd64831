"""Landmarks for meshes that already correspond."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lsfm.errors import LsfmError
from lsfm.geometry.anchors import Anchors
from lsfm.geometry.cleaning import clean
from lsfm.geometry.procrustes import centroid_size
from lsfm.io.meshes import MeshFile
from lsfm.landmark.landmarker import find_faces
from lsfm.mesh import Mesh
from lsfm.units import UNKNOWN, millimetres, unit_of_landmarks

ATTEMPTS = 3


@dataclass(frozen=True, eq=False)
class SharedLandmarks:
    """A step that gives faces of one topology their landmarks and unit, from one detection."""

    anchors: Anchors | None = None
    n_vertices: int = 0

    @classmethod
    def found_in(cls, files: list[MeshFile]) -> SharedLandmarks:
        """Look for a face in the first few files. Without one, the step only measures size."""
        for file in files[:ATTEMPTS]:
            with suppress(LsfmError):
                scan = clean(file.read())
                return cls(
                    Anchors.of(find_faces(scan)[0].landmarks, scan.surface), len(scan.mesh.vertices)
                )
        return cls()

    def __call__(self, mesh: Mesh) -> Mesh:
        if (
            self.anchors
            and len(mesh.vertices) == self.n_vertices
            and np.isfinite(mesh.vertices).all()
        ):
            mesh = mesh.replace(landmarks=self.anchors.on(mesh.vertices))
        unit = mesh.unit or unit_of_landmarks(mesh.landmarks) or UNKNOWN
        return mesh.replace(unit=unit).with_measures(
            size_mm=centroid_size(mesh.vertices) * millimetres(unit)
        )
