"""Meshes in correspondence, gathered for statistics and aligned by generalised Procrustes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lsfm.errors import CohortError
from lsfm.geometry.colour import vertex_colours
from lsfm.geometry.procrustes import centroid_size, nearest_rotation, procrustes
from lsfm.io.files import PathLike
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh
from lsfm.model.rows import Rows, each_row
from lsfm.template import face_frame
from lsfm.units import UNKNOWN, millimetres, unit_of_landmarks


class Member(NamedTuple):
    """One mesh of a cohort.

    Attributes
    ----------
    row, colour_row : int
        In the cohort's `shapes` and `colours`; the latter is -1 without colour.
    size : float
        Root-mean-square distance of the vertices from their centroid, in the mesh's own unit.
    landmarks : ndarray or None
        Centred and scaled like the mesh's row.
    """

    id: str
    row: int
    colour_row: int
    size: float
    unit: str | None
    landmarks: np.ndarray | None
    metadata: Mapping[str, Any]


class Aligned(NamedTuple):
    """The result of generalised Procrustes analysis: a member's row times its matrix is aligned."""

    mean: np.ndarray
    matrices: np.ndarray
    unit: str


@dataclass(frozen=True, eq=False)
class Cohort:
    """Meshes of one topology, in order of `id`. Large cohorts lie on disk.

    Attributes
    ----------
    members : list of Member
    triangles : ndarray, shape (n_triangles, 3)
    shapes : ndarray of float32, shape (n_rows, 3 n_vertices)
        Each centred and of size 1, but not turned.
    colours : ndarray of uint8, shape (n_rows, 4 n_vertices)
        Red, green, blue, and whether the vertex was observed.
    upright : ndarray, shape (n_vertices, 3), or None
        A shape whose orientation a model should take.
    scratch : Path or None
        Where large temporary files go.
    """

    members: list[Member]
    triangles: np.ndarray
    shapes: np.ndarray
    colours: np.ndarray
    upright: np.ndarray | None = None
    scratch: Path | None = None

    @classmethod
    def gather(
        cls, meshes: Iterable[Mesh | PathLike] | Cohort, scratch: Path | None = None
    ) -> Cohort:
        """Read meshes, or paths of them, once. Raises `CohortError` unless they correspond."""
        if isinstance(meshes, Cohort):
            return meshes
        shapes, colours = Rows(np.float32, scratch), Rows(np.uint8, scratch)
        members: list[Member] = []
        first, n_coloured = None, 0
        for row, item in enumerate(meshes):
            mesh = as_mesh(item)
            first = first or mesh
            name = mesh.id or f"{row:06d}"
            centre = np.full(len(mesh.vertices), 1 / len(mesh.vertices)) @ mesh.vertices
            size = _checked_size(mesh, name, first)
            shapes.append((mesh.vertices - centre) / size)
            if (tints := vertex_colours(mesh)) is not None:
                packed = np.empty((len(tints), 4), np.uint8)
                packed[:, :3], packed[:, 3] = (
                    tints * 255 + 0.5,
                    True if mesh.observed is None else mesh.observed,
                )
                colours.append(packed)
                n_coloured += 1
            landmarks = None if mesh.landmarks is None else (mesh.landmarks - centre) / size
            colour_row = -1 if tints is None else n_coloured - 1
            members.append(
                Member(
                    name,
                    row,
                    colour_row,
                    size,
                    mesh.unit or unit_of_landmarks(mesh.landmarks),
                    landmarks,
                    mesh.metadata,
                )
            )
        triangles = np.empty((0, 3), np.int32) if first is None else first.triangles
        return cls(
            sorted(members, key=lambda m: m.id),
            triangles,
            shapes.matrix(),
            colours.matrix(),
            scratch=scratch,
        )

    def __len__(self) -> int:
        return len(self.members)

    def subset(self, keep: Iterable[bool]) -> Cohort:
        """Return the cohort of the marked members. Nothing is copied."""
        return replace(
            self, members=[m for m, kept in zip(self.members, keep, strict=True) if kept]
        )

    def each_shape(self) -> Iterator[np.ndarray]:
        """Yield each member's row, shape (n_vertices, 3)."""
        rows = each_row(self.shapes, np.array([member.row for member in self.members]))
        return (row.reshape(-1, 3).astype(float) for row in rows)

    def aligned(self, keep_size: bool = False) -> Aligned:
        """Align all members to their common mean, which has the cohort's mean size.

        A member of unknown unit among others of known unit has no say in that size, and takes it.
        """
        sizes = np.array([member.size * millimetres(member.unit) for member in self.members])
        unit = UNKNOWN if np.isnan(sizes).all() else "mm"
        if unit == UNKNOWN:
            sizes = np.array([member.size for member in self.members])
        mean_size = float(np.nanmean(sizes))
        sizes = np.nan_to_num(sizes, nan=mean_size)
        reference = next(self.each_shape())
        for _ in range(20):
            total, matrices = np.zeros_like(reference), np.empty((len(self), 3, 3))
            for index, shape in enumerate(self.each_shape()):
                cross = shape.T @ reference / len(shape)
                rotation = nearest_rotation(cross)
                # Without size, each shape goes equally far along the mean: the tangent space.
                scale = (
                    sizes[index] if keep_size else mean_size / max(np.vdot(rotation, cross), 0.1)
                )
                matrices[index] = scale * rotation
                total += shape @ (matrices[index] / len(self))
            reference, before = total / centroid_size(total), reference
            if centroid_size(reference - before) < 1e-7:
                break
        turn = self._orientation(total, matrices)
        return Aligned(total @ turn, matrices @ turn, unit)

    def mean_landmarks(self, matrices: np.ndarray) -> np.ndarray | None:
        """Return the mean of the aligned landmarks, if all who have any have equally many."""
        marks = [
            m.landmarks @ matrix
            for m, matrix in zip(self.members, matrices)
            if m.landmarks is not None
        ]
        if len({len(points) for points in marks}) != 1:
            return None
        present = np.isfinite(marks).sum(axis=0)
        return np.where(present, np.nansum(marks, axis=0) / np.maximum(present, 1), np.nan)

    def _orientation(self, mean: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        """Return the turn that stands the mean upright, or else leaves it as the members lay."""
        if self.upright is not None:
            return procrustes(mean, self.upright).rotation.T
        if (frame := face_frame(self.mean_landmarks(matrices))) is not None:
            return frame.rotation
        return nearest_rotation(matrices.sum(axis=0)).T


def _checked_size(mesh: Mesh, name: str, first: Mesh) -> float:
    if mesh.vertices.shape != first.vertices.shape or not np.array_equal(
        mesh.triangles, first.triangles
    ):
        differ = (
            "other triangles"
            if len(mesh.vertices) == len(first.vertices)
            else f"{len(mesh.vertices):,} vertices, not {len(first.vertices):,}"
        )
        raise CohortError(
            f"{name} has another topology than {first.id or 'the first mesh'} ({differ}); "
            "register the meshes first"
        )
    size = centroid_size(mesh.vertices)
    if not 0 < size < np.inf:
        raise CohortError(
            f"{name} has "
            + ("all its vertices in one place" if size == 0 else "NaN or infinite vertices")
        )
    return size
