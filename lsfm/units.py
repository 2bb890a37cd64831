"""Units of length, and telling which one a face is in."""

import numpy as np

from lsfm.errors import LsfmError
from lsfm.template import face_frame

UNKNOWN = "unknown"
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "inch": 25.4, "um": 0.001}

# A face's size as a share of the bundled head's, from a newborn to a very large man. The range is
# narrower than 2.54, so centimetres and inches cannot be confused.
FACE_SIZES = (0.58, 1.42)


def check_unit(unit: str | None) -> str | None:
    """Return the unit, or raise if lsfm does not know it."""
    if unit not in (None, UNKNOWN, *MILLIMETRES):
        raise LsfmError(
            f"the unit must be one of {', '.join(MILLIMETRES)} or {UNKNOWN}, not {unit!r}"
        )
    return unit


def millimetres(unit: str | None) -> float:
    """Return the length of one unit in millimetres; NaN if that is not known."""
    return MILLIMETRES.get(unit or UNKNOWN, np.nan)


def unit_of_face(scale: float) -> str:
    """Return the unit in which a face `scale` times the bundled head has a human size."""
    smallest, largest = FACE_SIZES
    return next((u for u, mm in MILLIMETRES.items() if smallest <= scale * mm <= largest), UNKNOWN)


def unit_of_landmarks(landmarks: np.ndarray | None) -> str | None:
    """Return the unit of a face's 68 landmarks; None if they are no such thing."""
    frame = face_frame(landmarks)
    return None if frame is None else unit_of_face(frame.scale)
