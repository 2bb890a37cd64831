"""What a fit needs of a model: its landmarks and its outline, as linear functions of the codes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lsfm import scheme
from lsfm.cache import cached_arrays, digest
from lsfm.errors import LsfmError, NoFaceError
from lsfm.geometry.measure import lengths, spread_points
from lsfm.geometry.procrustes import Similarity, procrustes
from lsfm.geometry.surface import Places, Surface
from lsfm.mesh import Mesh
from lsfm.model.linear import LinearModel
from lsfm.model.morphable import MorphableModel
from lsfm.photo.points import PAPER_POINTS, in_ibug_order
from lsfm.render.camera import Camera, PhotoCamera, angles_of, turn
from lsfm.render.view import View
from lsfm.template import face_frame, face_landmarks

MIDDLE = np.array([0.0, -30.0, 15.0])  # of the face, in the bundled head's frame
FACE_BOX = np.array(
    [[-56.0, -64.0], [56.0, 60.0]]
)  # x and y: cheek to cheek, chin to above the brow
OWN_TILT = 15.0  # degrees: a model that stands this nearly upright says itself what level is
N_STATIONS = 14  # places across the cheek to which a jaw point can move
INNERMOST = 0.42  # of a jaw point's distance from the midline: further in are the nose and lips
OFF_SURFACE = 6.0  # working mm: a landmark further from the model is not on it
INNER_LIP_POINTS, OUTER_LIP_POINTS = [61, 62, 63, 65, 66, 67], [50, 51, 52, 56, 57, 58]
LEAST_EFFECT = 0.02  # working mm, root mean square, by which a direction must move the points


@dataclass(frozen=True, eq=False)
class Modes:
    """The directions of a linear model that move the rig's points, with unit normal priors.

    Attributes
    ----------
    fields : ndarray, shape (n_points, 3, n_modes)
    to_coefficients : ndarray, shape (n_components, n_modes)
    """

    fields: np.ndarray
    to_coefficients: np.ndarray

    def frozen(self) -> Modes:
        """Return none of the modes."""
        return Modes(self.fields[..., :0], self.to_coefficients[:, :0])

    @classmethod
    def of(cls, fields: np.ndarray, colouring: np.ndarray) -> Modes:
        """Whiten fields per coefficient, shape (n_points, 3, k), and drop what cannot be seen."""
        white = fields @ colouring
        energy, directions = np.linalg.eigh(np.tensordot(white, white, ((0, 1), (0, 1))))
        kept = directions[:, energy > LEAST_EFFECT**2 * len(fields)]
        return cls(white @ kept, colouring @ kept)


class Result(NamedTuple):
    """For one photo: how the coefficients change, the working frame's camera, and the misfit."""

    change: np.ndarray
    camera: PhotoCamera
    residual: float


class Rig:
    """A model at the points that photos show, in working millimetres about the face's middle.

    The points are the 68 landmarks, then the model's own if they follow another scheme, then the
    stations of the outline.

    Attributes
    ----------
    upright : Similarity
        From the model's frame to the working one.
    mean : ndarray, shape (n_points, 3)
    fields : ndarray, shape (n_points, 3, n_coefficients)
        For one standard deviation of each coefficient: those of shape, then of expression.
    n_landmarks : int
    usable : ndarray of bool, shape (n_landmarks,)
        Whether the model reaches each landmark.
    stations : ndarray of int, shape (17, N_STATIONS)
        The points that each jaw point can move to, starting with itself.
    """

    def __init__(self, model: MorphableModel) -> None:
        if not len(model.triangles):
            raise LsfmError("a model needs triangles to be fitted to photos")
        landmarks = _landmarks_of(model)
        self.n_landmarks, self.n_shape = len(landmarks), model.n_components
        self.upright = _upright(landmarks)
        surface, marks = Surface(self.upright(model.mean), model.triangles), self.upright(landmarks)
        feet = np.nan_to_num(marks)
        if not _has_face_landmarks(model):  # detected lip points may have slipped onto the teeth
            feet[INNER_LIP_POINTS] += 0.3 * (feet[OUTER_LIP_POINTS] - feet[INNER_LIP_POINTS])
        own = surface.nearest(feet)
        self.usable = lengths(surface.at(own) - marks) < OFF_SURFACE
        marks = np.where(np.isnan(marks), surface.at(own), marks)
        outline = _outline(surface, marks[scheme.JAW])
        places = Places(*(np.concatenate(pair) for pair in zip(own, outline)))
        self.mean = np.vstack([marks, surface.at(outline)])
        further = len(marks) + np.arange(len(outline.triangle)).reshape(len(scheme.JAW), -1)
        self.stations = np.column_stack([scheme.JAW, further])
        parts: list[LinearModel] = [model, *filter(None, [model.expression])]
        fields = [self._fields(part, model.triangles, places) for part in parts]
        self.fields = np.concatenate(fields, axis=2)
        self._colourings = [part.colouring() for part in parts] + [np.eye(0)]
        self._surface = Surface(surface.vertices, surface.triangles)  # without its search tree
        self._spreads: dict[int, np.ndarray] = {}
        self._kernels: dict[range, np.ndarray] = {}

    @cached_property
    def shape_modes(self) -> Modes:
        return Modes.of(self.fields[..., : self.n_shape], self._colourings[0])

    @cached_property
    def expression_modes(self) -> Modes:
        return Modes.of(self.fields[..., self.n_shape :], self._colourings[1])

    @cached_property
    def paper_fields(self) -> np.ndarray:
        """The fields at the paper's landmarks, in rows by axis and then by landmark."""
        return self.fields[PAPER_POINTS].transpose(1, 0, 2).reshape(3 * len(PAPER_POINTS), -1)

    def paper_kernel(self, free: range) -> np.ndarray:
        """Return D diag(ŵ) Dᵀ for some of the coefficients, in the order of `paper_fields`."""
        if free not in self._kernels:
            self._kernels[free] = self.paper_fields[:, free] @ self.paper_fields[:, free].T
        return self._kernels[free]

    def spread_vertices(self, count: int) -> np.ndarray:
        """Return vertices that are seen from the front, spread evenly over the face."""
        if count not in self._spreads:
            view = View(
                self._surface, Camera(np.eye(3), np.zeros(3), 2 * np.abs(FACE_BOX).max(), 256)
            )
            seen = np.unique(
                self._surface.triangles[view.places.triangle[view.normals[..., 2] > 0.45]]
            )
            flat = self._surface.vertices[seen] * [1, 1, 0]
            inside = ((flat[:, :2] > FACE_BOX[0]) & (flat[:, :2] < FACE_BOX[1])).all(axis=1)
            chosen = spread_points(flat[inside], count, np.ones(inside.sum()))
            self._spreads[count] = seen[inside][chosen]
        return self._spreads[count]

    def landmarks(self, values: np.ndarray) -> np.ndarray:
        """Return the 68 landmarks for all coefficients, shape (68, 3)."""
        return self.mean[: scheme.N_LANDMARKS] + self.fields[: scheme.N_LANDMARKS] @ values

    def arranged(self, points: np.ndarray) -> np.ndarray:
        """Return a photo's points as a row per landmark of the rig, NaN where either lacks it."""
        rows = np.full((self.n_landmarks, 2), np.nan)
        if len(points) == self.n_landmarks - scheme.N_LANDMARKS:
            rows[scheme.N_LANDMARKS :] = points
        else:
            rows[: scheme.N_LANDMARKS] = in_ibug_order(points)
        rows[~self.usable] = np.nan
        return rows

    def _fields(self, part: LinearModel, triangles: np.ndarray, places: Places) -> np.ndarray:
        moves = places.carry(part.components, triangles).transpose(1, 2, 0) * np.sqrt(
            part.variances
        )
        return self.upright.scale * self.upright.rotation @ moves


_rigs: WeakKeyDictionary[MorphableModel, Rig] = WeakKeyDictionary()


def rig_of(model: MorphableModel) -> Rig:
    """Return a model's rig, which is made once."""
    if not isinstance(model, MorphableModel):
        raise LsfmError(f"give a model, as from load_model, and not a {type(model).__name__}")
    if model not in _rigs:
        _rigs[model] = Rig(model)
    return _rigs[model]


def _has_face_landmarks(model: MorphableModel) -> bool:
    return face_frame(model.landmarks) is not None


def _landmarks_of(model: MorphableModel) -> np.ndarray:
    """Return the 68 landmarks on the mean, followed by the model's own if they are others."""
    if _has_face_landmarks(model):
        return np.asarray(model.landmarks)

    def detect() -> dict[str, np.ndarray]:
        from lsfm.landmark.landmarker import Landmarker

        return {"marks": np.asarray(Landmarker()(Mesh(model.mean, model.triangles)).landmarks)}

    try:
        found = cached_arrays(f"photo marks {digest(model.mean, model.triangles)}", detect)["marks"]
    except NoFaceError:
        raise LsfmError(
            "the model's mean is not a face, so it cannot be fitted to photos"
        ) from None
    is_other = model.landmarks is not None and len(model.landmarks) != scheme.N_LANDMARKS
    return np.vstack([found, np.asarray(model.landmarks)]) if is_other else found


def _upright(landmarks: np.ndarray) -> Similarity:
    known = scheme.INNER[np.isfinite(landmarks[scheme.INNER, 0])]
    frame = procrustes(landmarks[known], face_landmarks()[known] - MIDDLE)
    angles = angles_of(frame.rotation)
    if np.abs(angles).max() < OWN_TILT:
        return frame.then(Similarity(turn(pitch=-angles[1]), 1.0, np.zeros(3)))
    return frame


def _outline(surface: Surface, jaw: np.ndarray) -> Places:
    """Return places that run level from each jaw point towards the front of the face."""
    x = np.outer(jaw[:, 0], 1 - (1 - INNERMOST) * np.linspace(0, 1, N_STATIONS)[1:] ** 1.7)
    y, z = (np.broadcast_to(jaw[:, [axis]], x.shape) for axis in (1, 2))
    start = np.stack([x, y, z], axis=-1).reshape(-1, 3)
    hits = surface.at(surface.cast(start + np.array([0, 0, 200]), np.array([0, 0, -1.0])))
    is_ahead = hits[:, 2] >= start[:, 2]  # else the ray missed, or went on to the neck
    return surface.nearest(np.where(is_ahead[:, None], hits, np.repeat(jaw, x.shape[1], axis=0)))
