"""The detector of Booth et al.: a HOG active appearance model for each pose, on menpofit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from lsfm import scheme
from lsfm.errors import LsfmError
from lsfm.geometry.cleaning import clean
from lsfm.landmark.detectors import DlibDetector
from lsfm.landmark.framing import portrait_camera
from lsfm.landmark.landmarker import DETECTOR_PIXELS
from lsfm.landmark.portraits import picture
from lsfm.landmark.training import framed_faces
from lsfm.mesh import Mesh
from lsfm.render.view import View

YAWS, PITCHES = (-25, 0, 25), (-15, 0, 15)
N_BINS = 8
ITERATIONS = 12


def dense_hog(pixels: np.ndarray) -> np.ndarray:
    """Return a histogram of oriented gradients at every pixel of an image, channels first.

    menpo dropped its own HOG in version 0.10.
    """
    dy, dx = np.gradient(pixels.mean(axis=0))
    turns = np.arctan2(dy, dx) / (2 * np.pi) - np.arange(N_BINS)[:, None, None] / N_BINS
    share = np.maximum(1 - N_BINS * np.abs((turns + 0.5) % 1 - 0.5), 0)
    cells = ndimage.gaussian_filter(share * np.hypot(dx, dy), (0, 1.2, 1.2))
    return (cells / np.sqrt(ndimage.gaussian_filter((cells**2).sum(axis=0), 3) + 1e-4)).astype(
        np.float32
    )


def _features(image: Any) -> Any:
    from menpo.feature import ndfeature

    return ndfeature(dense_hog)(image)


def _menpo_image(portrait: np.ndarray) -> Any:
    from menpo.image import Image

    return Image(portrait.mean(axis=2)[None].astype(np.float32) / 255)


@dataclass(frozen=True, eq=False)
class AAMDetector:
    """A detector for `Landmarker`; see `train_aam`. It starts from the bundled dlib predictor.

    Attributes
    ----------
    fitters : list
        menpofit's fitter for each yaw.
    poses : ndarray, shape (n_yaws, 68, 2)
        The mean of dlib's points at each yaw, by which a portrait's fitter is chosen.
    """

    fitters: list[Any]
    poses: np.ndarray
    uses_colour: bool = False

    def __call__(self, image: np.ndarray) -> np.ndarray:
        from menpo.shape import PointCloud

        start = DlibDetector()(image)
        fitter = self.fitters[np.linalg.norm((self.poses - start)[..., 0], axis=1).argmin()]
        result = fitter.fit_from_shape(
            _menpo_image(image), PointCloud(start[:, ::-1].copy()), max_iters=ITERATIONS
        )
        return result.final_shape.points[:, ::-1]


def train_aam(scans: Iterable[Mesh], *, in_colour: bool = False) -> AAMDetector:
    """Train pose-specific HOG active appearance models on landmarked scans.

    This needs the ``menpo`` extra. The result is not saved to a file, since menpofit's only format
    is a pickle.

    Parameters
    ----------
    scans : iterable of Mesh
        Faces in any pose and unit, each with the 68 `landmarks`. Read once.
    in_colour : bool
        Train on the scans' colour, as the paper does, and not on their shaded geometry.

    Returns
    -------
    AAMDetector
        For `Landmarker`.
    """
    try:
        from menpo.shape import PointCloud
        from menpofit.aam import LucasKanadeAAMFitter, PatchAAM, WibergInverseCompositional
    except ImportError as error:
        raise LsfmError(
            f"train_aam needs lsfm's menpo extra, in an environment of its own ({error})"
        ) from None

    images: dict[int, list[Any]] = {yaw: [] for yaw in YAWS}
    starts: dict[int, list[np.ndarray]] = {yaw: [] for yaw in YAWS}
    for index, (scan, frame) in enumerate(framed_faces(scans)):
        if scan.landmarks is None or len(scan.landmarks) != scheme.N_LANDMARKS:
            raise LsfmError(
                "train_aam needs the 68 landmarks; for other schemes use train_predictor"
            )
        for turn, yaw in enumerate(YAWS):
            camera = portrait_camera(
                frame, yaw, PITCHES[(index + turn) % len(PITCHES)], DETECTOR_PIXELS
            )
            portrait = picture(View(clean(scan).surface, camera), clean(scan), in_colour)
            images[yaw].append(_menpo_image(portrait))
            images[yaw][-1].landmarks["face"] = PointCloud(
                camera.project(scan.landmarks)[:, 1::-1].copy()
            )
            starts[yaw].append(DlibDetector()(portrait))
    if (n := len(images[0])) < 5:
        raise LsfmError(f"train_aam needs 5 usable scans or more, and there are {n}")
    fitters = []
    for examples in images.values():
        aam = PatchAAM(
            examples, holistic_features=_features, diagonal=150, scales=(1.0,), patch_shape=(11, 11)
        )
        fitters.append(
            LucasKanadeAAMFitter(
                aam, WibergInverseCompositional, n_shape=min(20, n - 2), n_appearance=min(40, n - 2)
            )
        )
    return AAMDetector(
        fitters, np.array([np.mean(points, axis=0) for points in starts.values()]), in_colour
    )
