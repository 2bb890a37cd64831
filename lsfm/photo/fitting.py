"""Fitting a morphable model to the landmarks of photos."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lsfm import scheme
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.photo.affine import fit_affine
from lsfm.photo.detection import with_landmarks
from lsfm.photo.fit import PhotoFit
from lsfm.photo.images import Photo, as_photo
from lsfm.photo.perspective import AGAIN, CONVENTIONS, DRAWN, Sighting, fit_perspective
from lsfm.photo.rig import Rig, rig_of
from lsfm.photo.step import PhotoStep
from lsfm.render.camera import PhotoCamera
from lsfm.step import Estimator

METHODS = ("perspective", "affine")
MOST_VIEWS = 32  # each adds its expression and camera to one dense system


class PhotoFitter(PhotoStep, Estimator):
    """The step that fits a model to each photo's landmarks, and gives a `PhotoFit`.

    Parameters
    ----------
    model : MorphableModel
        Of a face, in any topology. Its expressions are fitted too, if it has any. Without
        landmarks it gets them from `Landmarker`, run on its mean.
    method : {"perspective", "affine"}
        ``"perspective"`` finds the most probable shape, rotation and pinhole camera.
        ``"affine"`` is the method of Ferrari et al.: on 49 landmarks, an affine camera by
        pseudo-inverse alternates with a ridge regression weighted by ŵ⁻¹.
    regularisation : float, optional
        For ``"perspective"``, a factor on the model's prior; the default, 1, suits any picture.
        For ``"affine"``, the paper's λ, in square pixels; by default (1.5 mm)² on this face.
    n_rounds : int
        Of the affine method's alternation.
    focal_length : float, optional
        In pixels, with the optical axis through the middle of the picture. By default it is
        estimated, with the axis through the face, so that cropping changes nothing.
    jaw : {"auto", "outline", "fixed"}
        Whether the 17 jaw points lie on the visible outline, as people and dlib place them, or
        stay on the jaw when it is hidden. By default, whichever explains them better.
    neutral : bool
        The faces are known to have no expression, so fit none.
    predictor : path, optional
        dlib's 68-point predictor, for photos without landmarks. By default ``$LSFM_PREDICTOR``,
        or where Debian's ``libdlib-data`` puts it.
    """

    def __init__(
        self,
        model: MorphableModel,
        *,
        method: str = "perspective",
        regularisation: float | None = None,
        n_rounds: int = 3,
        focal_length: float | None = None,
        jaw: str = "auto",
        neutral: bool = False,
        predictor: PathLike | None = None,
    ) -> None:
        self.model = model
        self.method = method
        self.regularisation = regularisation
        self.n_rounds = n_rounds
        self.focal_length = focal_length
        self.jaw = jaw
        self.neutral = neutral
        self.predictor = predictor

    def __call__(self, photo: Any, start: PhotoFit | None = None) -> PhotoFit:
        """Fit a photo, or one shape to a list of photos of one person.

        With `start`, the fit deforms that face instead of the mean. If the model has expressions,
        only they change.
        """
        self.check()
        rig = rig_of(self.model)
        given = photo if isinstance(photo, list | tuple) else [photo]
        most = MOST_VIEWS if self.method == "perspective" else 1
        if not 1 <= len(given) <= most:
            raise LsfmError(f"the {self.method} method fits 1 to {most} photos, not {len(given)}")
        photos = [with_landmarks(as_photo(item), self.predictor) for item in given]
        points = [rig.arranged(photo.landmarks) for photo in photos]
        begin = np.zeros(rig.fields.shape[2])
        if start is not None:
            if len(start.coefficients) + len(start.expression) != len(begin):
                raise LsfmError("the fit to start from is one of another model")
            begin = np.r_[start.coefficients, start.expression]
        stop = rig.n_shape if self.neutral else len(begin)
        free = range(rig.n_shape if start is not None and stop > rig.n_shape else 0, stop)
        if self.method == "affine":
            results = [fit_affine(rig, points[0], begin, free, self.regularisation, self.n_rounds)]
        else:
            sightings = [self._sighting(*pair) for pair in zip(photos, points)]
            conventions = CONVENTIONS[self.jaw]
            if start is not None:
                conventions = tuple(AGAIN if c is DRAWN else c for c in conventions)
            strength = 1.0 if self.regularisation is None else self.regularisation
            results = fit_perspective(
                rig, sightings, _base(rig, begin, start), free, conventions, strength
            )
        first, *others = (
            self._fit(rig, photo, marks, begin + change, camera, residual)
            for photo, marks, (change, camera, residual) in zip(photos, points, results)
        )
        return replace(first, others=tuple(others)) if others else first

    def check(self) -> None:
        for name, choices in (("method", METHODS), ("jaw", tuple(CONVENTIONS))):
            if getattr(self, name) not in choices:
                raise LsfmError(
                    f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}"
                )
        is_affine, strength = self.method == "affine", self.regularisation
        if strength is not None and not (0 < strength < np.inf or (is_affine and strength == 0)):
            raise LsfmError(f"the regularisation must be a positive number, not {strength}")
        if self.n_rounds < 1:
            raise LsfmError(f"n_rounds must be at least 1, not {self.n_rounds}")
        if self.focal_length is not None and (is_affine or not self.focal_length > 0):
            raise LsfmError("a focal length must be positive, and needs the perspective method")
        rig_of(self.model)

    def _sighting(self, photo: Photo, points: np.ndarray) -> Sighting:
        if self.focal_length is None or photo.source is None:
            return Sighting(points, self.focal_length)
        return Sighting(points, self.focal_length, (np.array(photo.source.shape[1::-1]) - 1) / 2)

    def _fit(
        self,
        rig: Rig,
        photo: Photo,
        points: np.ndarray,
        values: np.ndarray,
        camera: PhotoCamera,
        residual: float,
    ) -> PhotoFit:
        coefficients, expression = values[: rig.n_shape], values[rig.n_shape :]
        shape = partial(face_of, self.model, coefficients, expression, photo)
        camera, marks = camera.after(rig.upright), points[: scheme.N_LANDMARKS]
        return PhotoFit(
            coefficients, expression, camera, photo, marks, residual, rig.upright, shape
        )


def fit_photo(
    model: MorphableModel, photo: Any = None, landmarks: Any = None, **options: Any
) -> PhotoFit:
    """Fit a model to a photo, or one shape to several photos of one person.

    Parameters
    ----------
    model : MorphableModel
    photo : path, ndarray, Photo, or a list of them, optional
    landmarks : array_like of shape (68, 2), path, or a list of them, optional
        Pixels as x, y from 0, with NaN for a missing point. By default dlib finds them.
    **options
        As for `PhotoFitter`.

    Returns
    -------
    PhotoFit
        For several photos that of the first, with all in its `views`.

    Raises
    ------
    NoFaceError
        If no landmarks are given and no face is found.
    """
    fitter = PhotoFitter(model, **options)
    several_marks = _is_several(landmarks)
    if not several_marks and not isinstance(photo, list | tuple):
        return fitter(as_photo(photo, landmarks))
    photos = photo if isinstance(photo, list | tuple) else [photo] * len(landmarks)
    marks = [None] * len(photos) if landmarks is None else landmarks
    if landmarks is not None and not (several_marks and len(marks) == len(photos)):
        raise LsfmError(f"give a set of landmarks, or None, for each of the {len(photos)} photos")
    if photo is not None and photos is not photo:
        raise LsfmError(f"there are {len(marks)} sets of landmarks for one photo")
    return fitter([as_photo(*pair) for pair in zip(photos, marks)])


def face_of(
    model: MorphableModel, coefficients: np.ndarray, expression: np.ndarray, photo: Photo
) -> Mesh:
    """Return a model's face without colour, with the 68 landmarks and the photo's name."""
    rig, vertices = rig_of(model), model.decode(coefficients)
    if model.expression is not None:
        vertices += model.expression.decode(expression)
    landmarks = rig.upright.inverse()(rig.landmarks(np.r_[coefficients, expression]))
    return Mesh(
        vertices,
        model.triangles,
        landmarks=landmarks,
        unit=model.unit,
        id=photo.id,
        metadata=photo.metadata,
    )


def as_fitter(model: MorphableModel | PhotoFitter) -> PhotoFitter:
    """Return a fitter as it is, or a model's default one."""
    return model if isinstance(model, PhotoFitter) else PhotoFitter(model)


def _base(rig: Rig, values: np.ndarray, start: PhotoFit | None) -> np.ndarray:
    """Return the rig's points to start from.

    What the first fit left unexplained is this person's or this detector's, and no expression.
    """
    points = rig.mean + rig.fields @ values
    if start is not None:
        inner, to_model = slice(len(scheme.JAW), scheme.N_LANDMARKS), rig.upright.inverse()
        gaps = start.landmarks[inner] - start.camera.project(to_model(points[inner]))[:, :2]
        axes = start.camera.rotation[:2] @ to_model.rotation
        points[inner] += np.nan_to_num(gaps) * [1, -1] / start.pixels_per_mm @ axes
    return points


def _is_several(landmarks: Any) -> bool:
    if isinstance(landmarks, np.ndarray):
        return landmarks.ndim == 3
    return isinstance(landmarks, list | tuple) and any(
        item is None or isinstance(item, str | os.PathLike) or np.ndim(item) == 2
        for item in landmarks[:1]
    )
