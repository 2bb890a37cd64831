"""The morphable model: shape, and colour beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import lsfm
from lsfm.display import Displayed
from lsfm.errors import LsfmError
from lsfm.geometry.anchors import Anchors
from lsfm.geometry.procrustes import Similarity, centroid_size, nearest_rotation
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import unique_edges
from lsfm.io.files import PathLike
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh, frozen
from lsfm.model.linear import LinearModel
from lsfm.units import UNKNOWN, millimetres, unit_of_landmarks

if TYPE_CHECKING:
    from lsfm.model.norm import Norm

GAP_NOISE = 0.01  # in colour; it keeps what only a gap could tell at the mean
ALIGNED = 1e-6  # of the model's size: a smaller change of pose is rounding


class Projection(NamedTuple):
    """A mesh's coefficients, and the similarity that carries it into the model's frame."""

    coefficients: np.ndarray
    to_model: Similarity


class ColourModel(LinearModel):
    """A linear model of the colour at each vertex: red, green and blue from 0 to 1."""

    def instance(self, coefficients: ArrayLike = ()) -> np.ndarray:
        """Return the colours, shape (n_vertices, 3), for coefficients in standard deviations."""
        return np.clip(self.decode(coefficients), 0, 1)

    def project(self, mesh: Mesh) -> np.ndarray:
        """Return the coefficients of a registered mesh's colours; unobserved ones do not count."""
        if (mesh := as_mesh(mesh)).colours is None:
            raise LsfmError("the mesh has no colours per vertex")
        colours = self._checked(mesh.colours)
        if mesh.observed is None or mesh.observed.all():
            return self.encode(colours)
        # Least squares on the rest. The components are orthonormal, so take the gaps' part off.
        gaps = self.components[:, ~mesh.observed].reshape(self.n_components, -1).astype(float)
        products = np.eye(self.n_components) - gaps @ gaps.T
        prior, spread = np.diag(GAP_NOISE**2 / self.variances), np.sqrt(self.variances)
        dots = spread * self.encode(np.where(mesh.observed[:, None], colours, self.mean))
        return np.linalg.solve(products + prior, dots) / spread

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
        Offsets that are added to a neutral face.
    norm : Norm or None
        The expected face for an age or other facts.
    region : ndarray of bool, shape (n_template_vertices,), or None
        For a model of part of a face: which of the template's vertices it has.
    landmarks : ndarray, shape (n_landmarks, 3), or None
        On the mean.
    unit : {"mm", "unknown"}
    keeps_size : bool
        Whether size is part of the model. If not, it is removed when a mesh is aligned.
    """

    triangles: np.ndarray
    colour: ColourModel | None = None
    expression: LinearModel | None = None
    norm: Norm | None = None
    region: np.ndarray | None = None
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
            landmarks=self.landmarks_on(vertices),
            unit=self.unit,
        )

    def project(self, mesh: Mesh) -> np.ndarray:
        """Align a mesh that has the model's vertices, and return its coefficients.

        Returns
        -------
        ndarray, shape (n_components,)
            In standard deviations. A model with expressions gives those of the identity.
        """
        return self.separate(mesh)[0]

    def separate(self, mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
        """Return a registered mesh's coefficients of identity, and those of expression."""
        coefficients = self.joined.projections([self.cropped(mesh)])[0].coefficients
        return coefficients[: self.n_components], coefficients[self.n_components :]

    def reconstruct(self, mesh: Mesh) -> Mesh:
        """Return the model's nearest shape to a registered mesh, in that mesh's frame and unit."""
        mesh = self.cropped(mesh)
        coefficients, to_model = self.joined.projections([mesh])[0]
        vertices = to_model.inverse()(self.joined.decode(coefficients))
        colours = mesh.colours
        if self.colour is not None and colours is not None:
            colours = self.colour.instance(self.colour.project(mesh))
        return Mesh(
            vertices,
            self.triangles,
            colours,
            landmarks=self.landmarks_on(vertices),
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

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Write the model: as HDF5 with all that it holds, or as `write_model` describes."""
        lsfm.write_model(path, self, format)

    def cropped(self, mesh: Mesh) -> Mesh:
        """Return the part of a registered mesh that the model covers, or raise if it has none."""
        mesh = as_mesh(mesh)
        triangles = mesh.triangles
        if self.region is not None and len(mesh.vertices) == len(self.region):
            triangles = triangles_within(triangles, self.region)
            mesh = crop(mesh, self.region, self.triangles)
        if not np.ptp(self._checked(mesh.vertices)[:: 1 + len(self.mean) // 1000], axis=0).any():
            raise LsfmError("the mesh has all its vertices in one place")
        if not _have_same_order(triangles, self.triangles):
            raise LsfmError(
                "the mesh has the model's number of vertices, but its triangles show them to be "
                "in another order; register it to the model's template first"
            )
        return mesh

    def projections(self, meshes: Sequence[Mesh]) -> list[Projection]:
        """Align and project a few dozen `cropped` meshes at once, which is faster than singly."""
        centre = self.mean.mean(axis=0)
        axis = self.mean - centre
        aligners = [
            _Aligner(
                mesh.vertices, axis, centre, self.true_scale(mesh) if self.keeps_size else None
            )
            for mesh in meshes
        ]
        offsets = np.zeros((len(meshes), *self.mean.shape), np.float32)
        poses = [aligner(offset) for aligner, offset in zip(aligners, offsets)]
        tolerance = ALIGNED * centroid_size(self.mean)
        for _ in range(50):
            for offset, mesh, pose in zip(offsets, meshes, poses):
                np.subtract(pose(mesh.vertices), self.mean, out=offset, casting="same_kind")
            found = list(map(Projection, coefficients := self.encode_offsets(offsets), poses))
            poses = [align(nearest) for align, nearest in zip(aligners, self.offsets(coefficients))]
            # Where the components hold no pose, as in lsfm's own models, little changes.
            if all(
                np.abs(old(mesh.vertices[::50]) - new(mesh.vertices[::50])).max() < tolerance
                for (_, old), new, mesh in zip(found, poses, meshes)
            ):
                break
        return found

    def true_scale(self, mesh: Mesh) -> float:
        """Return the factor from a mesh's unit to the model's; 1 if either is not known."""
        return float(np.nan_to_num(millimetres(self.unit_of(mesh)) / millimetres(self.unit), nan=1))

    def unit_of(self, mesh: Mesh) -> str | None:
        """Return the unit of a `cropped` mesh: its own, or else the one that its face suggests."""
        return mesh.unit or unit_of_landmarks(self.landmarks_on(mesh.vertices))

    @property
    def joined(self) -> MorphableModel:
        """One linear model of shape: the components of identity, then those of expression."""
        return self if self.expression is None else self._joined

    @cached_property
    def _joined(self) -> MorphableModel:
        assert self.expression is not None
        parts = (self, self.expression)
        blocks = [np.diag(p.variances) if p.covariance is None else p.covariance for p in parts]
        corner = np.zeros((len(blocks[0]), len(blocks[1])))
        return replace(
            self,
            mean=self.mean + self.expression.mean,
            landmarks=self.landmarks_on(self.mean + self.expression.mean),
            components=np.concatenate([part.components for part in parts]),
            variances=np.concatenate([part.variances for part in parts]),
            covariance=np.block([[blocks[0], corner], [corner.T, blocks[1]]]),
            expression=None,
        )

    @cached_property
    def _landmark_anchors(self) -> Anchors | None:
        if self.landmarks is None or not len(self.triangles):
            return None
        return Anchors.of(self.landmarks, Surface(self.mean, self.triangles))

    def at_landmarks(self, values: np.ndarray) -> np.ndarray:
        """Carry values of shape (..., n_vertices, 3), such as `components`, to the landmarks."""
        assert self._landmark_anchors is not None
        return self._landmark_anchors.places.carry(values, self.triangles)

    def landmarks_on(self, vertices: np.ndarray) -> np.ndarray | None:
        """Return the model's landmarks on a shape that has its vertices."""
        return None if self._landmark_anchors is None else self._landmark_anchors.on(vertices)


def crop(mesh: Mesh, region: np.ndarray, triangles: np.ndarray) -> Mesh:
    """Return the marked vertices of a mesh, with new triangles among them."""
    return mesh.replace(
        vertices=mesh.vertices[region],
        triangles=triangles,
        colours=None if mesh.colours is None else mesh.colours[region],
        observed=None if mesh.observed is None else mesh.observed[region],
        texture=None,
    )


def triangles_within(triangles: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return the triangles that lie wholly among the marked vertices, numbered among those."""
    return (np.cumsum(region) - 1)[triangles[region[triangles].all(axis=1)]]


def _have_same_order(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two sets of triangles share most edges, as when only quads are split anew."""
    if not len(first) or not len(second) or np.array_equal(first, second):
        return True
    edges = [unique_edges(triangles)[0] @ [1 << 32, 1] for triangles in (first, second)]
    return 2 * len(np.intersect1d(edges[0], edges[1], assume_unique=True)) > min(map(len, edges))


class _Aligner:
    """Aligns one shape to a model's mean plus an offset, by Procrustes on their moments.

    With no `scale` given, it is the one that puts the shape as far along the mean as that face is.
    That is the tangent space of morphometrics, in which shapes add like vectors.
    """

    def __init__(
        self, vertices: np.ndarray, axis: np.ndarray, centre: np.ndarray, scale: float | None
    ) -> None:
        self.vertices, self.axis, self.centre, self.scale = vertices, axis, centre, scale
        self.share = np.full(len(vertices), 1 / len(vertices))
        self.own_centre, self.along_mean = self.share @ vertices, axis.T @ vertices

    def __call__(self, offset: np.ndarray) -> Similarity:
        offset = offset.astype(float)
        shift = self.share @ offset
        cross = offset.T @ self.vertices - len(offset) * np.outer(shift, self.own_centre)
        rotation = nearest_rotation(self.along_mean + cross)
        reach = np.vdot(self.axis, self.axis) + np.vdot(offset, self.axis)
        scale = self.scale or float(reach / np.vdot(rotation, self.along_mean))
        return Similarity(rotation, scale, self.centre + shift - scale * rotation @ self.own_centre)
