"""The bundled face template."""

from functools import cache
from pathlib import Path

import numpy as np

from lsfm import scheme
from lsfm.errors import LsfmError
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import Similarity, robust_procrustes
from lsfm.mesh import Mesh

DATA = Path(__file__).parent / "data"
RESOLUTIONS = ("low", "medium", "high")
MOST_MISFIT = 9.0  # median mm from the average face, above which points are not its landmarks


@cache
def face_landmarks() -> np.ndarray:
    """Return the 68 landmarks of the bundled head and template, shape (68, 3), in millimetres."""
    landmarks = np.loadtxt(DATA / "head_landmarks.txt")
    landmarks.flags.writeable = False
    return landmarks


def face_frame(landmarks: np.ndarray | None) -> Similarity | None:
    """Return the similarity from the bundled head to 68 landmarks, if they are a face's."""
    if landmarks is None or landmarks.shape != (scheme.N_LANDMARKS, 3):
        return None
    present = scheme.INNER[np.isfinite(landmarks[scheme.INNER]).all(axis=1)]
    if len(present) < 5 or not np.ptp(landmarks[present], axis=0).any():
        return None
    frame = robust_procrustes(face_landmarks()[present], landmarks[present])
    misfit = lengths(frame(face_landmarks()[present]) - landmarks[present])
    return frame if np.median(misfit) < MOST_MISFIT * frame.scale else None


@cache
def face_template(resolution: str = "high") -> Mesh:
    """Return the bundled template: a mirror-symmetric face with 68 landmarks.

    It is in millimetres and looks along +z with +y up. It reaches from the hairline to the neck
    and ends before the ears. The eyes are closed over, the nostrils are open, and the lips
    can part.

    Parameters
    ----------
    resolution : {"high", "medium", "low"}
        About 53,000, 13,000 or 3,300 evenly spaced vertices.
    """
    if resolution not in RESOLUTIONS:
        raise LsfmError(
            f"the resolution must be one of {', '.join(RESOLUTIONS)}, not {resolution!r}"
        )
    with np.load(DATA / f"template_{resolution}.npz") as file:
        vertices, triangles = file["vertices"], file["triangles"]
    return Mesh(
        vertices, triangles, landmarks=face_landmarks(), unit="mm", id=f"template_{resolution}"
    )
