"""Training a detector on one's own landmarked scans."""

import logging
import os
from collections.abc import Iterable, Iterator

import numpy as np

from lsfm.errors import LsfmError, NoFaceError
from lsfm.geometry.cleaning import clean
from lsfm.geometry.procrustes import Similarity
from lsfm.io.files import PathLike
from lsfm.io.meshes import as_mesh
from lsfm.landmark.detectors import DlibDetector
from lsfm.landmark.landmarker import find_faces
from lsfm.landmark.portraits import portraits, train_on_portraits
from lsfm.mesh import Mesh

logger = logging.getLogger("lsfm")


def framed_faces(scans: Iterable[Mesh]) -> Iterator[tuple[Mesh, Similarity]]:
    """Yield each usable scan with the frame that detection will give it; name those left out."""
    count = None
    for index, scan in enumerate(map(as_mesh, scans)):
        name = scan.id or f"scan {index}"
        if scan.landmarks is None:
            raise LsfmError(f"{name} has no landmarks; add them with mesh.replace(landmarks=...)")
        if count not in (None, len(scan.landmarks)):
            raise LsfmError(
                f"{name} has {len(scan.landmarks)} landmarks, and the scans before it {count}"
            )
        if np.isnan(scan.landmarks).any():
            logger.warning("%s is left out of training: some of its landmarks are missing", name)
            continue
        try:
            frame = find_faces(clean(scan))[0].frame
        except NoFaceError as error:
            logger.warning("%s is left out of training: %s", name, error)
            continue
        count = len(scan.landmarks)
        yield scan, frame
    if count is None:
        raise LsfmError("there is no usable scan to train on")


def train_predictor(
    scans: Iterable[Mesh], path: PathLike, *, views: int = 12, seed: int = 0
) -> DlibDetector:
    """Train a dlib predictor on face scans that carry landmarks of any scheme.

    Parameters
    ----------
    scans : iterable of Mesh
        In any pose and unit, each with the same number of `landmarks`. Read once.
    path : path
        Where to save the predictor, for `DlibDetector` or ``--predictor``.
    views : int
        Shaded portraits per scan.
    seed : int

    Returns
    -------
    DlibDetector
        For `Landmarker`.
    """
    rng = np.random.default_rng(seed)
    examples = (
        portrait
        for scan, frame in framed_faces(scans)
        for portrait in portraits(scan, frame, views, rng)
    )
    train_on_portraits(examples, path, n_jobs=os.cpu_count() or 1)
    return DlibDetector(path)
