"""Finding a face and its landmarks in a photo, with dlib."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from lsfm import scheme
from lsfm.errors import LsfmError, NoFaceError
from lsfm.io.files import PathLike
from lsfm.landmark.detectors import DEBIAN_PHOTO_PREDICTOR, DlibDetector
from lsfm.landmark.search import face_detector
from lsfm.photo.crops import Window, cut_out
from lsfm.photo.images import Photo

# The longer side of the picture at each attempt; the detector sees faces of 80 pixels or more.
SEARCH_PIXELS = (400, 1000, 2400)
MOST_ENLARGEMENT = 4
PORTRAIT_PIXELS, BOX_SHARE = 400, 0.55
# The predictor's answer moves with its box, so it is asked with several: x, y and size, as shares.
NUDGES = np.array([[0, 0, 0], *np.eye(3), *-np.eye(3)]) * 0.04


def load_predictor(path: PathLike | None) -> Any:
    """Return the given shape predictor, or else that at ``$LSFM_PREDICTOR``, or Debian's."""
    file = Path(path or os.environ.get("LSFM_PREDICTOR") or DEBIAN_PHOTO_PREDICTOR)
    try:
        DlibDetector(file)
    except LsfmError as error:  # which says how to get the file
        raise LsfmError(
            f"{error}. Name it with --predictor or $LSFM_PREDICTOR, or give landmarks instead"
        ) from None
    return DlibDetector(file).load()


def with_landmarks(photo: Photo, predictor: PathLike | None) -> Photo:
    """Return the photo with its files read, and with landmarks detected if none were given."""
    photo = photo.loaded()
    if photo.landmarks is None:
        if photo.source is None:
            raise LsfmError("give a picture, landmarks, or both")
        return Photo(photo.source, detect(photo.source, predictor), photo.id, photo.metadata)
    if photo.source is not None:
        height, width = photo.source.shape[:2]
        outside = ((photo.landmarks < 0) | (photo.landmarks > (width, height))).any(axis=1)
        if 2 * outside.sum() > np.isfinite(photo.landmarks[:, 0]).sum():
            raise LsfmError(f"most landmarks lie outside the picture of {width} x {height} pixels")
    return photo


def detect(image: np.ndarray, predictor: PathLike | None = None) -> np.ndarray:
    """Return the 68 landmarks, shape (68, 2), of the largest face in RGB of uint8."""
    import dlib

    shape_of = load_predictor(predictor)
    window = _find_face(image)
    portrait, boxes = cut_out(image, window), []
    for *shift, growth in NUDGES:
        middle = PORTRAIT_PIXELS * (0.5 + BOX_SHARE * np.array(shift))
        half = PORTRAIT_PIXELS * BOX_SHARE * (1 + 2 * growth) / 2
        boxes.append(dlib.rectangle(*(round(edge) for edge in (*middle - half, *middle + half))))
    guesses = [[(p.x, p.y) for p in shape_of(portrait, box).parts()] for box in boxes]
    if len(guesses[0]) != scheme.N_LANDMARKS:
        raise LsfmError(f"the predictor gives {len(guesses[0])} points, and 68 are needed")
    return window.to_photo(np.sort(guesses, axis=0)[1:-1].mean(axis=0))


def _find_face(image: np.ndarray) -> Window:
    """Return an upright window on the largest face. A picture on its side is tried as well."""
    from PIL import Image

    whole = Image.fromarray(image).convert("L")
    zooms = sorted({min(side / max(whole.size), MOST_ENLARGEMENT) for side in SEARCH_PIXELS})
    for zoom, quarters in [(z, 0) for z in zooms] + [(zooms[0], q) for q in (1, 3, 2)]:
        size = np.maximum(np.round(zoom * np.array(whole.size)), 1).astype(int)
        small = np.asarray(whole.resize(tuple(size), Image.Resampling.BILINEAR, reducing_gap=2))
        turned = np.rot90(small, quarters)
        if boxes := face_detector().run(turned.copy(), 0, 0.0)[0]:
            box, back = max(boxes, key=lambda box: box.area()), 1j**quarters
            centre = complex(box.dcenter().x, box.dcenter().y)
            offset = centre - complex(turned.shape[1] - 1, turned.shape[0] - 1) / 2
            middle = complex(whole.width - 1, whole.height - 1) / 2 + back * offset / zoom
            step = back * box.width() / zoom / (BOX_SHARE * PORTRAIT_PIXELS)
            return Window(middle, step, PORTRAIT_PIXELS)
    raise NoFaceError(
        "no face was found in the photo; for a profile or a very small face, give landmarks"
    )
