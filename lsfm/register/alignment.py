"""The first alignment of a scan to the template, by landmarks or without any."""

from typing import NamedTuple

import numpy as np

from lsfm import scheme
from lsfm.deform.target import Target
from lsfm.errors import LsfmError, RegistrationError
from lsfm.geometry.cleaning import Cleaned, clean
from lsfm.geometry.procrustes import Similarity, robust_procrustes
from lsfm.io.meshes import as_mesh
from lsfm.landmark.given import MISPLACED, OFF_SURFACE, off_surface, order_fault, surface_gaps
from lsfm.mesh import Mesh
from lsfm.register.prepared import PreparedTemplate

# How far a landmark is from its true place along each axis, in working millimetres.
PLACED_NOISE = 1.25
DETECTED_NOISE = 0.8  # at full confidence
BROW_FACTOR = 4.0  # a detector has little to go by on the brow
JAW_FACTOR = 3.0  # the outline has no corners, so its points slide
OTHER_ANATOMY = 2.0  # how much more its landmarks may stray than a face's


class Alignment(NamedTuple):
    """A scan's way into the working frame, and its landmarks there, paired with the template's.

    Attributes
    ----------
    frame : Similarity
    landmarks : ndarray, shape (k, 3)
        NaN for those that the scan lacks.
    noise : ndarray, shape (k,)
    """

    frame: Similarity
    landmarks: np.ndarray
    noise: np.ndarray


def aligned(mesh: Mesh, template: PreparedTemplate) -> tuple[Mesh, Target, Alignment]:
    """Return a scan with its landmarks, and brought into the template's working frame."""
    mesh = as_mesh(mesh)
    if mesh.landmarks is None and template.is_face:
        from lsfm.landmark.landmarker import Landmarker

        mesh = Landmarker()(mesh)
    scan = clean(mesh)
    alignment = align(template, scan)
    probes = template.surface.vertices[template.probes], template.surface.normals[template.probes]
    try:
        target = Target(scan, alignment.frame, *probes, template.areas.sum(), template.single_sheet)
    except RegistrationError:  # landmarks in another frame or unit are the likeliest cause
        in_scan = alignment.frame.inverse()(alignment.landmarks)
        _refuse_if_off(surface_gaps(scan.surface, in_scan) * alignment.frame.scale)
        raise
    _refuse_if_off(gaps := surface_gaps(target.surface, alignment.landmarks))
    is_noted = "off the surface" in mesh.measures.get("note", "")
    if mesh.confidence is None and not is_noted and (remark := off_surface(gaps)):
        mesh = mesh.with_note(remark)
    return mesh, target, alignment


def _refuse_if_off(gaps: np.ndarray) -> None:
    if len(gaps) and np.median(gaps) > OFF_SURFACE:
        raise RegistrationError(f"{off_surface(gaps)}; are they in the scan's frame and unit?")


def check_template_landmarks(template: PreparedTemplate) -> None:
    """Raise if the landmarks that came with a template belong to another mesh."""
    if template.n_given and not template.is_bundled:
        gaps = surface_gaps(template.surface, template.landmarks[: template.n_given])
        if np.median(gaps) > OFF_SURFACE:
            raise LsfmError(
                f"on the template, {off_surface(gaps)}; are they in its frame and unit?"
            )


def align(template: PreparedTemplate, scan: Cleaned) -> Alignment:
    """Align by Procrustes on the landmarks; with none, the scan must be roughly in place."""
    landmarks, noise = _paired(template, scan.mesh)
    known = np.isfinite(landmarks).all(axis=1)
    if scan.mesh.landmarks is None:
        return Alignment(_closest_point_alignment(template, scan), landmarks, noise)
    if known.sum() < 3 or _is_line(landmarks[known]):
        raise RegistrationError(
            f"{known.sum()} landmarks are present; 3 are needed, not on one line"
        )
    if scan.mesh.measures.get("landmarks") != "detected":
        tolerance = MISPLACED * (1 if template.is_face else OTHER_ANATOMY)
        on_jaw = np.isin(template.numbers, scheme.JAW)
        if fault := order_fault(landmarks, template.landmarks, on_jaw, tolerance):
            raise RegistrationError(f"{fault}; they seem to be in another order")
    frame = robust_procrustes(landmarks, template.landmarks, 1 / np.maximum(noise, 1.5) ** 2)
    return Alignment(frame, frame(landmarks), noise)


def _is_line(points: np.ndarray) -> bool:
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(spread[1] <= 1e-3 * spread[0])


def _paired(template: PreparedTemplate, mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    total, n_given = len(template.landmarks), template.n_given
    landmarks, noise = np.full((total, 3), np.nan), np.full(total, PLACED_NOISE)
    if mesh.landmarks is None:
        return landmarks, noise
    # Detected points go with the template's detected points, so that the detector's habits cancel.
    detected = mesh.measures.get("landmarks") == "detected"
    blocks = [slice(0, n_given), slice(n_given, total)][:: -1 if detected else 1]
    block = next((b for b in blocks if b.stop - b.start == len(mesh.landmarks)), None)
    if block is None:
        raise RegistrationError(
            f"the scan has {len(mesh.landmarks)} landmarks, but the template has {n_given or total}"
        )
    landmarks[block] = mesh.landmarks
    if mesh.confidence is not None:
        noise[block] = DETECTED_NOISE / np.maximum(mesh.confidence, 1e-3)
        noise[np.isin(template.numbers, scheme.BROWS)] *= BROW_FACTOR
        noise[np.isin(template.numbers, scheme.CHIN)] *= JAW_FACTOR
    noise[np.isin(template.numbers, scheme.JAW)] *= 2.0 if detected else JAW_FACTOR
    return landmarks, noise


def _closest_point_alignment(template: PreparedTemplate, scan: Cleaned) -> Similarity:
    probes = template.surface.vertices[template.probes]
    to_scan = template.to_working.inverse()
    for turn in range(40):  # size comes last, or the template would shrink onto the nearest patch
        feet = scan.surface.at(scan.surface.nearest(to_scan(probes)))
        to_scan = to_scan.then(robust_procrustes(to_scan(probes), feet, scale=turn >= 25))
    return to_scan.inverse()
