"""Meshes in correspondence, gathered for statistics and aligned by generalised Procrustes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lsfm.errors import CohortError
from lsfm.geometry.colour import vertex_colours
from lsfm.geometry.procrustes import centroid_size, nearest_rotation, procrustes
from lsfm.io.files import PathLike
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh, frozen
from lsfm.model import passes
from lsfm.model.feathering import Feathering
from lsfm.model.rows import Rows, each_row, require_space, spilled
from lsfm.template import face_frame
from lsfm.units import UNKNOWN, millimetres, unit_of_landmarks

BYTES_PER_VERTEX = 16  # of a member with colour
MOST_ROUNDS = 20  # of Procrustes analysis; faces take three or four
SETTLED = 1e-7  # the change of the mean, as a share of its size, that float32 rows cannot show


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
        Red, green, blue, and a weight that is 0 where the vertex was not observed.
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
        cls,
        meshes: Iterable[Mesh | PathLike] | Cohort,
        scratch: Path | None = None,
        count: int | None = None,
    ) -> Cohort:
        """Read meshes, or paths of them, once. Raises `CohortError` unless they correspond.

        If their `count` is given, or the iterable has a length, a disk that is too small for them
        is refused at the first.
        """
        if isinstance(meshes, Cohort):
            return meshes
        count = count or length_hint(meshes)
        shapes, colours = Rows(np.float32, scratch), Rows(np.uint8, scratch)
        members: list[Member] = []
        first, n_coloured = None, 0
        for row, item in enumerate(meshes):
            mesh = as_mesh(item)
            if first is None:
                first, each = mesh, BYTES_PER_VERTEX if mesh.has_colour else 12
                needed = spilled(count * len(mesh.vertices) * each)
                require_space(scratch, needed, f"{count:,} meshes")
                feathering = Feathering(mesh.triangles, len(mesh.vertices))
            name = mesh.id or f"{row:06d}"
            shape, centre, size = _normalised(mesh, name, first)
            shapes.append(shape)
            if (packed := _packed_colours(mesh, feathering)) is not None:
                colours.append(packed)
                n_coloured += 1
            members.append(
                Member(
                    name,
                    row,
                    -1 if packed is None else n_coloured - 1,
                    size,
                    mesh.unit or unit_of_landmarks(mesh.landmarks),
                    None if mesh.landmarks is None else (mesh.landmarks - centre) / size,
                    mesh.metadata,
                )
            )
        return cls(
            sorted(members, key=lambda m: m.id),
            np.empty((0, 3), np.int32) if first is None else first.triangles,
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
        return (row.reshape(-1, 3).astype(float) for row in self._each_row())

    def _each_row(self) -> Iterator[np.ndarray]:
        return each_row(self.shapes, np.array([member.row for member in self.members]))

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
        for _ in range(MOST_ROUNDS):
            planes = np.ascontiguousarray(reference.T / len(reference))
            summed, matrices = np.zeros_like(planes), np.empty((len(self), 3, 3))
            for index, row in enumerate(self._each_row()):
                cross = passes.cross_products(row, planes)
                rotation = nearest_rotation(cross)
                # Without size, each shape goes equally far along the mean: the tangent space.
                scale = (
                    sizes[index] if keep_size else mean_size / max(np.vdot(rotation, cross), 0.1)
                )
                matrices[index] = scale * rotation
                passes.add_turned(row, matrices[index], summed)
            total = summed.T / len(self)
            reference, before = total / centroid_size(total), reference
            if centroid_size(reference - before) < SETTLED:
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


def _packed_colours(mesh: Mesh, feathering: Feathering) -> np.ndarray | None:
    if (colours := vertex_colours(mesh)) is None:
        return None
    row = np.empty(4 * len(colours), np.uint8)
    passes.pack_colours(frozen(colours, np.float32).reshape(-1), feathering(mesh.observed), row)
    return row


def _normalised(mesh: Mesh, name: str, first: Mesh) -> tuple[np.ndarray, np.ndarray, float]:
    """Return a mesh's row, centre and size, or raise if it cannot join the first mesh."""
    if mesh.vertices.shape != first.vertices.shape or not (
        mesh.triangles is first.triangles or np.array_equal(mesh.triangles, first.triangles)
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
    if not len(mesh.vertices):
        raise CohortError(f"{name} has no vertices")
    row = np.empty(mesh.vertices.size, np.float32)
    centre, size = passes.normalise(mesh.vertices.reshape(-1), row)
    if not 0 < size < np.inf:
        raise CohortError(
            f"{name} has "
            + ("all its vertices in one place" if size == 0 else "NaN or infinite vertices")
        )
    return row, centre, size
