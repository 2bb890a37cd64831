"""Detectors: functions from a picture of a face to its 2D points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.landmark.framing import face_box
from lsfm.template import DATA

Detector = Callable[[np.ndarray], np.ndarray | None]

BUNDLED_PREDICTOR = DATA / "predictor.dat"
DEBIAN_PHOTO_PREDICTOR = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")


@dataclass(frozen=True)
class DlibDetector:
    """A dlib shape predictor as a detector for `Landmarker`.

    Parameters
    ----------
    path : path
        The predictor's file, such as one from `train_predictor`. By default the bundled one,
        which was trained on simulated scans.
    uses_colour : bool
        Show it the scan's colour where there is any, and not the shaded geometry.
    """

    path: PathLike = BUNDLED_PREDICTOR
    uses_colour: bool = False

    def __post_init__(self) -> None:
        if not Path(self.path).is_file():
            raise LsfmError(
                f"there is no predictor at {self.path}. dlib's photo-trained one is in Debian's "
                "package libdlib-data, or as shape_predictor_68_face_landmarks.dat.bz2 from "
                "dlib.net/files; its training photos allow no commercial use"
            )

    @classmethod
    def photo_trained(cls, path: PathLike = DEBIAN_PHOTO_PREDICTOR) -> "DlibDetector":
        """Return dlib's public 68-point predictor, which lsfm may not bundle."""
        return cls(path, uses_colour=True)

    def load(self) -> Any:
        """Return dlib's predictor. It is read again only when its file changes."""
        return _load(str(self.path), Path(self.path).stat().st_mtime_ns)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Return the (x, y) of each point in a portrait of uint8, grey or RGB."""
        import dlib

        shape = self.load()(np.ascontiguousarray(image), dlib.rectangle(*face_box(len(image))))
        return np.array([(point.x, point.y) for point in shape.parts()], float)


@cache
def _load(path: str, version: int) -> Any:
    import dlib

    try:
        return dlib.shape_predictor(path)
    except RuntimeError:
        raise LsfmError(f"{path} is not a dlib shape predictor; is it still compressed?") from None
