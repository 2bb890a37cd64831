"""From a rough guess at a face to its landmarks, or to the verdict that it is none."""

from functools import cache
from typing import NamedTuple

import numpy as np

from lsfm import scheme
from lsfm.cache import Arrays, cached_arrays
from lsfm.deform.coarse import CoarseFit, Stage, coarse_arrays
from lsfm.deform.face import face_arrays
from lsfm.deform.target import AGREES
from lsfm.errors import RegistrationError
from lsfm.geometry.cleaning import Cleaned, clean
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import Similarity, procrustes
from lsfm.landmark.detectors import Detector, DlibDetector
from lsfm.landmark.framing import (
    CLOSE_UP_PIXELS,
    PORTRAIT_PIXELS,
    close_up_camera,
    close_up_maps,
    ear_camera,
    portrait_camera,
)
from lsfm.landmark.portraits import picture
from lsfm.landmark.refiner import EAR_POINTS, REFINED, refine
from lsfm.landmark.voting import Vote, back_project, vote
from lsfm.render.view import View
from lsfm.template import face_frame, face_landmarks, face_template

FEW_VIEWS = ((0, 0), (-22, -8), (22, -8))  # yaw and pitch, in degrees
MANY_VIEWS = tuple((yaw, pitch) for yaw in (-25, 0, 25) for pitch in (-15, 0, 15))
CLOSE_UPS = ((0, 3), (-15, -3), (15, -3), (0, -11))

# What a face passes easily and anything else does not; lengths in working millimetres.
LEAST_NOSE = 4.0  # the tip stands this far before the eye and mouth corners; behind, in a mould
MOST_DOUBT = 4.2  # median width of the refiner's heat maps, in pixels
MOST_STRAIN = 1.0  # see `Bend.strain`
SHARP = 2.6  # the width of a heat map that is sure of its point, in pixels
BEND_SHARE = 0.8  # the bent face weighs each point against its neighbours and the surface
LEAST_COVER = 0.45  # share of the middle of the face that has surface


class Face(NamedTuple):
    """A face that was found.

    Attributes
    ----------
    frame : Similarity
        From the bundled head to the scan.
    landmarks : ndarray, shape (68, 3)
    confidence : ndarray, shape (68,)
    area : float
        Of its scanned surface, in the scan's unit.
    """

    frame: Similarity
    landmarks: np.ndarray
    confidence: np.ndarray
    area: float


def detect_in_views(
    scan: Cleaned,
    frame: Similarity,
    detector: Detector,
    angles: tuple,
    pixels: int = PORTRAIT_PIXELS,
) -> Vote | None:
    """Run a detector on portraits from each (yaw, pitch); None if it answers in fewer than two."""
    in_colour = getattr(detector, "uses_colour", True)
    views = [
        View(scan.surface, portrait_camera(frame, yaw, pitch, pixels)) for yaw, pitch in angles
    ]
    found = [(view, detector(picture(view, scan, in_colour))) for view in views]
    usable = [(view, np.asarray(points, float)) for view, points in found if points is not None]
    return vote(*zip(*usable), frame.scale) if len(usable) > 1 else None  # type: ignore[call-arg]


def confidence_of(verdict: Vote, doubt: np.ndarray | float = 0.0) -> np.ndarray:
    """Return a confidence from 0 to 1 from the views' agreement and from visibility."""
    return (0.25 + 0.75 * verdict.visible) / np.sqrt(
        1 + (verdict.disagreement / 1.2) ** 2 + doubt**2
    )


def locate(scan: Cleaned, guess: Similarity) -> Face | None:
    """Return the face near a guessed frame, or None if what is there is no face."""
    detector, frame = DlibDetector(), guess
    for _ in range(2):
        view = View(scan.surface, portrait_camera(frame))
        points = back_project(view, detector(view.shaded()))
        if (found := _plausible_frame(points, view.camera.rotation[2])) is None:
            return None
        frame = found
    verdict = detect_in_views(scan, frame, detector, FEW_VIEWS)
    assert verdict is not None
    frame = face_frame(verdict.points) or frame

    points = np.full((scheme.N_LANDMARKS, 3), np.nan)
    for angles in (CLOSE_UPS[1:3], CLOSE_UPS):  # the first round only steadies the framing
        verdict, width = _refine(scan, frame, angles)
        if np.median(width) > MOST_DOUBT:
            return None
        points[REFINED] = verdict.points
        frame = procrustes(face_landmarks()[scheme.INNER], points[scheme.INNER])
    confidence = np.zeros(scheme.N_LANDMARKS)
    confidence[REFINED] = confidence_of(verdict, np.maximum(width - SHARP, 0))
    try:
        return _complete(scan, frame, points, confidence)
    except RegistrationError:
        return None


def _plausible_frame(points: np.ndarray, towards_camera: np.ndarray) -> Similarity | None:
    frame = face_frame(points)
    if frame is None or frame.rotation[:, 2] @ towards_camera < 0.3:
        return None
    depth = points @ frame.rotation[:, 2] / frame.scale
    nose, corners = (d[np.isfinite(d)] for d in (depth[28:31], depth[[36, 39, 42, 45, 48, 54]]))
    return (
        None if len(nose) and len(corners) and nose.max() - corners.mean() < LEAST_NOSE else frame
    )


def _refine(scan: Cleaned, frame: Similarity, angles: tuple) -> tuple[Vote, np.ndarray]:
    views = [View(scan.surface, close_up_camera(frame, *angle)) for angle in angles]
    pixels, widths = [], []
    for number, view in enumerate(views):
        maps = close_up_maps(view, scan.colours_at(view.places) if scan.mesh.has_colour else None)
        if number % 2:  # every other view is mirrored, which cancels any bias to one side
            partner = np.searchsorted(REFINED, scheme.MIRROR[REFINED])
            found, width = (
                x[partner]
                for x in refine(maps[:, ::-1] * np.array([-1, 1, 1, 1, 1, 1], np.float32), "face")
            )
            found[:, 0] = CLOSE_UP_PIXELS - 1 - found[:, 0]
        else:
            found, width = refine(maps, "face")
        pixels.append(found)
        widths.append(width)
    return vote(views, pixels, frame.scale), np.mean(widths, axis=0)


def _ears(scan: Cleaned, frame: Similarity) -> tuple[np.ndarray, np.ndarray]:
    """Return the `EAR_POINTS` of the left and then the right ear, and the confidence in each."""
    points, confidence = [], []
    for side in (1, -1):
        views = [View(scan.surface, ear_camera(frame, side, yaw)) for yaw in (-10, 10)]
        pixels, widths = zip(*(refine(close_up_maps(view, None), "ear") for view in views))
        hits = np.array([back_project(view, found) for view, found in zip(views, pixels)])
        disagreement = np.nan_to_num(lengths(hits[0] - hits[1]) / frame.scale, nan=np.inf)
        doubt = np.maximum(np.mean(widths, axis=0) - SHARP, 0)
        points.append(hits.mean(axis=0))
        confidence.append(1 / (1 + (disagreement / 4) ** 2 + (doubt / 0.8) ** 2))
    return np.vstack(points), np.hstack(confidence)


def _complete(
    scan: Cleaned, frame: Similarity, points: np.ndarray, confidence: np.ndarray
) -> Face | None:
    """Bend the bundled face onto the scan, to check the find and to place the jaw line."""
    fit, to_head = _face_fit(), frame.inverse()
    target = fit.target(scan, to_head)
    points = to_head(points)
    ears, ear_confidence = _ears(scan, frame)
    noise = 1 / (np.r_[confidence, ear_confidence] + 1e-3)
    noise[scheme.CHIN] *= 3
    bend = fit(target, np.vstack([points, to_head(ears)]), noise, [Stage(4, 2), Stage(1.2, 3)])
    covered = (bend.matches.agreement > AGREES) & (np.abs(bend.matches.gap) < 3)
    middle = lengths(fit.samples - face_landmarks()[scheme.NOSE_TIP]) < 60
    if covered[middle].mean() < LEAST_COVER or bend.strain > MOST_STRAIN:
        return None
    unseen = np.isnan(points[:, 0])
    bent = bend.landmarks[: len(points)]
    points = np.where(unseen[:, None], bent, points + BEND_SHARE * (bent - points))
    feet = target.surface.at(target.surface.nearest(points))
    gap = lengths(feet - points)
    share = 1 / (1 + (gap / 2.5) ** 6)  # settle on the skin, unless over a hole
    points += share[:, None] * (feet - points)
    # The jaw line is only as sure as the ear above it.
    by_ear = np.zeros(len(points))
    by_ear[16:11:-1], by_ear[:5] = np.outer(
        ear_confidence.reshape(2, -1).mean(axis=1), [1, 1, 1, 0.6, 0.3]
    )
    confidence = np.where(unseen, 0.03 + share * np.maximum(by_ear, 0.08), confidence)
    return Face(
        frame,
        frame(points),
        confidence,
        float(covered.mean() * fit.arrays["area"] * frame.scale**2),
    )


@cache
def _face_fit() -> CoarseFit:
    def compute() -> Arrays:
        surface, marks = clean(face_template("medium")).surface, face_landmarks()
        with_ears = np.vstack([marks, EAR_POINTS, EAR_POINTS * [-1, 1, 1]])
        arrays = coarse_arrays(surface, with_ears, marks[27:], 400, is_face=True)
        face = face_arrays(surface, surface.vertices, arrays)
        return arrays | {
            name: array for name, array in face.items() if not name.startswith("vertex")
        }

    return CoarseFit(cached_arrays("landmarker", compute))
