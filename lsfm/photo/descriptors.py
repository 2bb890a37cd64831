"""The descriptors of Ferrari et al., as scikit-learn transformers from photos to vectors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from lsfm import scheme
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.model.morphable import MorphableModel
from lsfm.photo import lbp
from lsfm.photo.crops import Window, cut_out, matching_window
from lsfm.photo.detection import with_landmarks
from lsfm.photo.fitting import PhotoFitter, as_fitter
from lsfm.photo.frontal import frontal_camera
from lsfm.photo.images import as_photo
from lsfm.photo.listing import as_photos
from lsfm.photo.overlay import pinning
from lsfm.photo.points import PAPER_POINTS, in_ibug_order, present_rows
from lsfm.photo.rig import FACE_BOX, MIDDLE, rig_of
from lsfm.photo.step import PhotoStep
from lsfm.template import face_landmarks

SIZE, WINDOW, RADIUS = 160, 15, 2


class _Descriptor(PhotoStep, TransformerMixin, BaseEstimator):
    """Histograms of local binary patterns at points of a picture of fixed size."""

    size: int
    window: int
    radius: int

    def locate(self, photo: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the picture that is described, and the points in it, shape (n_points, 2)."""
        raise NotImplementedError

    def __call__(self, photo: Any) -> np.ndarray:
        """Return one photo's descriptor, float32 of shape (59 n_points,)."""
        self.check()
        return lbp.describe(*self.locate(photo), self.window, self.radius)

    def check(self) -> None:
        for name, value in self.get_params(deep=False).items():
            is_count = name in ("size", "window", "radius", "n_points", "n_cells")
            if is_count and not (isinstance(value, int | np.integer) and 1 <= value <= 4096):
                raise LsfmError(f"{name} must be a whole number from 1 to 4096, not {value!r}")

    def fit(self, photos: Any = None, y: Any = None) -> Self:
        """Do nothing: a descriptor learns nothing from its photos."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, photos: Iterable[Any]) -> np.ndarray:
        """Return a row for each photo: a path, an array, a `Photo` or a fit. A folder will do."""
        rows, photos = [], list(as_photos(photos))
        self.check_inputs(photos)
        for index, photo in enumerate(photos):
            try:
                rows.append(self(photo))
            except LsfmError as error:
                raise type(error)(f"{photo.id or f'photo {index}'}: {error}") from None
        return np.array(rows, np.float32)

    def _aligned(self, photo: Any) -> tuple[np.ndarray, Window, np.ndarray]:
        """Return a photo turned and scaled to the usual face, its window, and its landmarks."""
        photo = with_landmarks(as_photo(photo), self.predictor)
        marks = in_ibug_order(photo.landmarks)
        rows = scheme.INNER[present_rows(marks[scheme.INNER])]
        usual = frontal_camera(self.size).project(face_landmarks()[rows] - MIDDLE)
        window = matching_window(usual, marks[rows], self.size)
        return cut_out(photo.pixels(), window), window, marks


class VertexLBP(_Descriptor):
    """Local binary patterns around the vertices of a fitted model.

    Parameters
    ----------
    model : MorphableModel or PhotoFitter
        Give a fitter for other than the default fit, or for another predictor.
    frontal : bool
        Describe the frontal view, with hidden parts filled from the other side. Otherwise, the
        original photo.
    n_points : int
        Vertices, spread evenly from brow to chin.
    size : int
        The side of the picture that is described, which spans 200 mm.
    window : int
        The side of each histogram's square, in those pixels.
    radius : int
        Of the patterns, in those pixels.
    """

    def __init__(
        self,
        model: MorphableModel | PhotoFitter,
        *,
        frontal: bool = True,
        n_points: int = 200,
        size: int = SIZE,
        window: int = WINDOW,
        radius: int = RADIUS,
    ) -> None:
        self.model = model
        self.frontal = frontal
        self.n_points = n_points
        self.size = size
        self.window = window
        self.radius = radius

    @property
    def predictor(self) -> PathLike | None:  # type: ignore[override]
        return as_fitter(self.model).predictor

    def check(self) -> None:
        super().check()
        as_fitter(self.model).check()

    def locate(self, photo: Any) -> tuple[np.ndarray, np.ndarray]:
        fitter = as_fitter(self.model)
        fit, chosen = fitter(photo), rig_of(fitter.model).spread_vertices(self.n_points)
        shift = pinning(fit, chosen)
        if not self.frontal:
            image, window, _ = self._aligned(fit.photo)
            return image, window.from_photo(fit.projected[chosen, :2] + shift)
        shift = shift * [1, -1] @ fit.camera.rotation[:2] / (fit.pixels_per_mm * fit.upright.scale)
        points = frontal_camera(self.size).project(fit.upright(fit.shape.vertices[chosen] + shift))
        return fit.frontalise(self.size, fill=True).image, points[:, :2]


class LandmarkLBP(_Descriptor):
    """The baseline of local binary patterns around the 49 landmarks; it needs no model.

    Parameters
    ----------
    size, window, radius : int
        As for `VertexLBP`.
    predictor : path, optional
        As for `PhotoFitter`.
    """

    def __init__(
        self,
        *,
        size: int = SIZE,
        window: int = WINDOW,
        radius: int = RADIUS,
        predictor: PathLike | None = None,
    ) -> None:
        self.size = size
        self.window = window
        self.radius = radius
        self.predictor = predictor

    def locate(self, photo: Any) -> tuple[np.ndarray, np.ndarray]:
        image, window, marks = self._aligned(photo)
        return image, window.from_photo(marks[PAPER_POINTS])


class GridLBP(_Descriptor):
    """The baseline of local binary patterns on a dense grid over the face; it needs no model.

    The landmarks serve only to turn and scale the picture.

    Parameters
    ----------
    n_cells : int
        Along each side of the grid.
    size, window, radius : int
        As for `VertexLBP`.
    predictor : path, optional
        As for `PhotoFitter`.
    """

    def __init__(
        self,
        *,
        n_cells: int = 14,
        size: int = SIZE,
        window: int = WINDOW,
        radius: int = RADIUS,
        predictor: PathLike | None = None,
    ) -> None:
        self.n_cells = n_cells
        self.size = size
        self.window = window
        self.radius = radius
        self.predictor = predictor

    def locate(self, photo: Any) -> tuple[np.ndarray, np.ndarray]:
        x, y = np.meshgrid(*np.linspace(FACE_BOX[0], FACE_BOX[1], self.n_cells).T)
        grid = np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])
        return self._aligned(photo)[0], frontal_camera(self.size).project(grid)[:, :2]
