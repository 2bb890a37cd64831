"""The expected face for given facts, and how far one face is from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lsfm.errors import LsfmError
from lsfm.geometry.measure import dot_rows, normalised, vertex_normals
from lsfm.geometry.procrustes import centroid_size, robust_procrustes
from lsfm.mesh import Mesh
from lsfm.model.design import Design
from lsfm.model.facts import Facts, fact, label
from lsfm.model.morphable import MorphableModel
from lsfm.units import UNKNOWN


@dataclass(frozen=True, eq=False, repr=False)
class Norm:
    """A regression of shape and size on facts such as age and sex. See `NormBuilder`.

    Attributes
    ----------
    design : Design
    effects : MorphableModel
        Its coefficients are the design's terms.
    spread : ndarray, shape (n_vertices,)
        The standard deviation of faces of average size around their expected face, along the
        surface normal, in the model's unit.
    doubt : ndarray, shape (n_terms, n_terms)
        The covariance of the effects, as a share of that spread's square.
    growth : float
        The power of the expected size by which the spread grows.
    """

    design: Design
    effects: MorphableModel
    spread: np.ndarray
    doubt: np.ndarray
    growth: float

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest value that the norm covers in each numeric column."""
        return {column: (knots[0], knots[-1]) for column, knots in self.design.knots.items()}

    @property
    def levels(self) -> dict[str, list[str]]:
        """The values that the norm knows in each other column."""
        return self.design.levels

    def expected(self, /, **facts: Any) -> Mesh:
        """Return the expected face at its true size, as in ``expected(age=9, sex="female")``.

        A column that is left out takes the cohort's average.
        """
        return self.effects.instance(self._terms(facts)).replace(metadata=facts)

    def z_scores(self, mesh: Mesh, /, **facts: Any) -> np.ndarray:
        """Return how far a registered mesh lies outside its expected face, size included.

        Parameters
        ----------
        mesh : Mesh
            It is aligned without scaling, by the parts that agree best.
        **facts
            A value for each of the norm's columns that the mesh's `metadata` lacks.

        Returns
        -------
        ndarray, shape (n_vertices,)
            In standard deviations along the surface normal, positive outwards. NaN where the
            scan had no surface.
        """
        mesh, columns = self.effects.cropped(mesh), self.design.columns
        facts = {c: fact(mesh.metadata, c) for c in columns} | {
            label(name): value for name, value in facts.items()
        }
        terms = self._terms(facts)
        if missing := [column for column in columns if fact(facts, column) is None]:
            raise LsfmError(f"the norm needs this person's {' and '.join(missing)}")
        if self.effects.unit != UNKNOWN and self.effects.unit_of(mesh) == UNKNOWN:
            raise LsfmError("the norm includes size, but the mesh's unit is unknown")
        expected, vertices = (
            self.effects.decode(terms),
            mesh.vertices * self.effects.true_scale(mesh),
        )
        seen = np.ones(len(vertices), bool) if mesh.observed is None else mesh.observed
        if seen.sum() < 3:
            raise LsfmError("the mesh has no observed surface")
        pose = robust_procrustes(vertices[seen], expected[seen], scale=False)
        size = centroid_size(expected) / centroid_size(self.effects.mean)
        doubt = 1 / (self.effects.n_samples or np.inf) + terms @ self.doubt @ terms
        spread = self.spread * size**self.growth * np.sqrt(1 + doubt)
        return np.where(seen, dot_rows(pose(vertices) - expected, self._normals) / spread, np.nan)

    def _terms(self, facts: Facts) -> np.ndarray:
        if strange := [name for name in facts if label(name) not in self.design.columns]:
            raise LsfmError(f"the norm knows {' and '.join(self.design.columns)}, not {strange[0]}")
        return self.design.matrix([facts])[0]

    @cached_property
    def _normals(self) -> np.ndarray:
        return outwards(self.effects.mean, self.effects.triangles)

    def __repr__(self) -> str:
        parts = [f"{column} {low:g} to {high:g}" for column, (low, high) in self.ranges.items()]
        parts += [f"{column} {' or '.join(levels)}" for column, levels in self.levels.items()]
        return f"Norm({', '.join(parts)}; from {self.effects.n_samples} meshes)"


def outwards(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return unit normals that point outwards however the mesh is wound; radial for bare points."""
    radial = normalised(vertices - vertices.mean(axis=0))
    normals = vertex_normals(vertices, triangles)
    normals = normals if np.vdot(normals, radial) >= 0 else -normals
    return np.where(normals.any(axis=1, keepdims=True), normals, radial)
