"""The morphable model: shape, and colour beside it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lsfm.display import Displayed
from lsfm.errors import LsfmError
from lsfm.geometry.anchors import Anchors
from lsfm.geometry.procrustes import Similarity, centroid_size, procrustes
from lsfm.geometry.surface import Surface
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh, frozen
from lsfm.model.linear import LinearModel
from lsfm.units import UNKNOWN, millimetres


class ColourModel(LinearModel):
    """A linear model of the colour at each vertex: red, green and blue from 0 to 1."""

    def instance(self, coefficients: ArrayLike = ()) -> np.ndarray:
        """Return the colours, shape (n_vertices, 3), for coefficients in standard deviations."""
        return np.clip(self.decode(coefficients), 0, 1)

    def project(self, mesh: Mesh) -> np.ndarray:
        """Return the coefficients of a registered mesh's colours; unobserved ones do not count."""
        if mesh.colours is None:
            raise LsfmError("the mesh has no colours per vertex")
        colours = self._checked(mesh.colours)
        return self.encode(
            colours
            if mesh.observed is None
            else np.where(mesh.observed[:, None], colours, self.mean)
        )

    def sample(
        self, n: int = 1, *, seed: int | np.random.Generator | None = None
    ) -> list[np.ndarray]:
        """Return `n` random sets of colours."""
        return [self.instance(coefficients) for coefficients in self.draw(n, seed)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MorphableModel(LinearModel, Displayed):
    """A 3D morphable model. It holds no scan's name, metadata or coefficients.

    Attributes
    ----------
    mean : ndarray, shape (n_vertices, 3)
        Centred on the origin, at the cohort's mean size.
    components : ndarray of float32, shape (n_components, n_vertices, 3)
        Each of unit length.
    variances : ndarray, shape (n_components,)
        In the square of `unit`.
    triangles : ndarray, shape (n_triangles, 3)
    colour : ColourModel or None
    expression : LinearModel or None
        Offsets that are added to a neutral face. Its mean is zero.
    landmarks : ndarray, shape (n_landmarks, 3), or None
        On the mean.
    unit : {"mm", "unknown"}
    keeps_size : bool
        Whether size is part of the model. If not, it is removed when a mesh is aligned.
    """

    triangles: np.ndarray
    colour: ColourModel | None = None
    expression: LinearModel | None = None
    landmarks: np.ndarray | None = None
    unit: str = UNKNOWN
    keeps_size: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "triangles", frozen(self.triangles, np.int32))

    def instance(
        self, coefficients: ArrayLike = (), colour: ArrayLike = (), expression: ArrayLike = ()
    ) -> Mesh:
        """Return the mesh for shape, colour and expression coefficients, in standard deviations.

        Coefficients that are left out are zero, so ``instance()`` is the mean.
        """
        vertices = self.decode(coefficients)
        if np.size(expression):
            if self.expression is None:
                raise LsfmError("the model has no expressions; see ExpressionBuilder")
            vertices += self.expression.decode(expression)
        return Mesh(
            vertices,
            self.triangles,
            None if self.colour is None else self.colour.instance(colour),
            landmarks=self._landmarks_on(vertices),
            unit=self.unit,
        )

    def project(self, mesh: Mesh) -> np.ndarray:
        """Align a mesh that has the model's vertices, and return its coefficients.

        Returns
        -------
        ndarray, shape (n_components,)
            In standard deviations.
        """
        return self._fit(mesh)[0]

    def reconstruct(self, mesh: Mesh) -> Mesh:
        """Return the model's nearest shape to a registered mesh, in that mesh's frame and unit."""
        coefficients, to_model = self._fit(mesh)
        vertices = to_model.inverse()(self.decode(coefficients))
        colours = mesh.colours
        if self.colour is not None and colours is not None:
            colours = self.colour.instance(self.colour.project(mesh))
        landmarks = self._landmarks_on(vertices)
        return Mesh(
            vertices,
            self.triangles,
            colours,
            landmarks=landmarks,
            unit=mesh.unit,
            id=mesh.id,
            metadata=mesh.metadata,
        )

    def sample(self, n: int = 1, *, seed: int | np.random.Generator | None = None) -> list[Mesh]:
        """Return `n` random meshes. Shape and colour are drawn independently."""
        rng = np.random.default_rng(seed)
        shapes = self.draw(n, rng)
        colours = np.empty((n, 0)) if self.colour is None else self.colour.draw(n, rng)
        return [self.instance(shape, colour) for shape, colour in zip(shapes, colours)]

    def save(self, path: PathLike) -> None:
        """Write the model as HDF5. The file is replaced only once the new one is whole."""
        from lsfm.model.storage import save_model

        save_model(self, path)

    def _fit(self, mesh: Mesh) -> tuple[np.ndarray, Similarity]:
        vertices, nearest = self._checked(mesh.vertices), self.mean
        scale = np.nan_to_num(millimetres(mesh.unit) / millimetres(self.unit), nan=1.0)
        tolerance = 1e-6 * centroid_size(self.mean)
        # One round is exact for lsfm's own models, whose components hold no pose.
        for _ in range(50):
            to_model = _alignment(vertices, nearest, scale if self.keeps_size else None, self.mean)
            coefficients = self.encode(to_model(vertices))
            nearest, before = self.decode(coefficients), nearest
            if np.abs(nearest - before).max() < tolerance:
                break
        return coefficients, to_model

    @cached_property
    def _landmark_anchors(self) -> Anchors | None:
        if self.landmarks is None or not len(self.triangles):
            return None
        return Anchors.of(self.landmarks, Surface(self.mean, self.triangles))

    def _landmarks_on(self, vertices: np.ndarray) -> np.ndarray | None:
        return None if self._landmark_anchors is None else self._landmark_anchors.on(vertices)


def _alignment(
    vertices: np.ndarray, reference: np.ndarray, scale: float | None, mean: np.ndarray
) -> Similarity:
    """Return the alignment of a shape to a reference, with the given scale.

    With no scale given, it is the one that puts the shape as far along the mean as the reference
    is. That is the tangent space of morphometrics, in which shapes add like vectors.
    """
    rigid = procrustes(vertices, reference, scale=False)
    centre, axis = reference.mean(axis=0), mean - mean.mean(axis=0)
    if scale is None:
        scale = float(np.vdot(reference, axis) / np.vdot(rigid(vertices), axis))
    return rigid.then(Similarity(np.eye(3), scale, (1 - scale) * centre))
