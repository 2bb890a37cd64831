"""A model fitted to a photo."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lsfm.display import Displayed
from lsfm.geometry.procrustes import Similarity
from lsfm.mesh import Mesh
from lsfm.photo.images import Photo
from lsfm.render.camera import PhotoCamera, angles_of

if TYPE_CHECKING:
    from lsfm.photo.frontal import Frontal


@dataclass(frozen=True, eq=False, repr=False)
class PhotoFit(Displayed):
    """A model fitted to a photo. Its meshes are made when they are first asked for.

    Attributes
    ----------
    coefficients : ndarray, shape (n_components,)
        Of the shape, in standard deviations.
    expression : ndarray, shape (n_expression_components,)
        Empty if the model has no expressions.
    camera : PhotoCamera
        From the model's frame to the photo's pixels.
    photo : Photo
        The picture, if there is one, and the landmarks as they were given or detected.
    landmarks : ndarray, shape (68, 2)
        Those that the fit could use, in iBUG order; NaN for the rest.
    residual : float
        The root mean square distance of the landmarks from the model's, in the millimetres of a
        face of average size.
    upright : Similarity
        From the model's frame to one in which the face looks along +z with +y up.
    others : tuple of PhotoFit
        The fits to the person's other photos, if several were given. All share `coefficients`.
    """

    coefficients: np.ndarray
    expression: np.ndarray
    camera: PhotoCamera
    photo: Photo
    landmarks: np.ndarray
    residual: float
    upright: Similarity
    _shape: Mesh | Callable[[], Mesh]
    others: tuple[PhotoFit, ...] = ()

    @cached_property
    def shape(self) -> Mesh:
        """The face with its expression, in the model's frame and unit, and with no colour."""
        return self._shape if isinstance(self._shape, Mesh) else self._shape()

    @cached_property
    def mesh(self) -> Mesh:
        """`shape`, with the face in the photo as its texture if there is a picture."""
        from lsfm.photo.texture import photo_texture

        if self.photo.source is None:
            return self.shape
        return self.shape.replace(texture=photo_texture(self))

    @cached_property
    def projected(self) -> np.ndarray:
        """Each vertex's column and row in the photo, and its nearness; shape (n_vertices, 3)."""
        return self.camera.project(self.shape.vertices)

    @cached_property
    def pixels_per_mm(self) -> float:
        """The photo's scale at the middle of the face, if that is of average size."""
        middle = self.upright.inverse()(np.zeros(3))
        ends = self.camera.project(
            middle + np.outer([0, 1], self.camera.rotation[1]) / self.upright.scale
        )
        return float(np.linalg.norm(ends[1, :2] - ends[0, :2]))

    @property
    def views(self) -> tuple[PhotoFit, ...]:
        """This fit and the `others`."""
        return self, *self.others

    @property
    def yaw(self) -> float:
        """Degrees by which the head is turned to its own right, the left of the picture."""
        return self._angles[0]

    @property
    def pitch(self) -> float:
        """Degrees by which it looks down."""
        return self._angles[1]

    @property
    def roll(self) -> float:
        """Degrees by which it leans anticlockwise in the picture."""
        return self._angles[2]

    @property
    def _angles(self) -> tuple[float, float, float]:
        return angles_of(self.camera.rotation @ self.upright.rotation.T)

    def frontalise(self, size: int = 256, *, fill: bool = False) -> Frontal:
        """Return the face as seen from the front, pixel by pixel.

        Parameters
        ----------
        size : int
            The side of the picture, in pixels.
        fill : bool
            Take what the photo does not show from the other side of the face. Otherwise it is grey.
        """
        from lsfm.photo.frontal import frontalise

        return frontalise(self, size, fill)

    def measures(self) -> dict[str, float]:
        """Return the pose, focal length and residual: the fit's columns of ``fits.csv``."""
        pose = dict(zip(("yaw", "pitch", "roll"), self._angles))
        return pose | {"focal_length": self.camera.focal_length, "residual_mm": self.residual}

    def to_json(self) -> str:
        """Return the numbers that rebuild `shape` from the model and lay it on the photo."""
        arrays = {"coefficients": self.coefficients, "expression": self.expression}
        lists = {name: a.tolist() for name, a in (arrays | {"camera": self.camera.matrix}).items()}
        finite = {name: v if np.isfinite(v) else None for name, v in self.measures().items()}
        return json.dumps(lists | finite)

    def __getstate__(self) -> dict[str, Any]:
        # The mesh travels between processes in place of the whole model.
        return vars(replace(self, _shape=self.shape))

    def __repr__(self) -> str:
        name = f"{self.photo.id!r}, " if self.photo.id else ""
        return f"PhotoFit({name}yaw={self.yaw:.0f}, pitch={self.pitch:.0f}, roll={self.roll:.0f})"
