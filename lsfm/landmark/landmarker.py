"""The step that gives a scan its landmarks."""

import numpy as np

from lsfm.errors import NoFaceError
from lsfm.geometry.cleaning import Cleaned, clean
from lsfm.geometry.measure import lengths
from lsfm.io.meshes import as_mesh
from lsfm.landmark.detectors import Detector
from lsfm.landmark.framing import FACE_CENTRE
from lsfm.landmark.given import with_remarks
from lsfm.landmark.locate import MANY_VIEWS, Face, confidence_of, detect_in_views, locate
from lsfm.landmark.search import bulk_of, candidates, six_sides
from lsfm.mesh import Mesh
from lsfm.step import Estimator
from lsfm.units import check_unit, unit_of_face

HEAD_RADIUS = 110.0  # working mm from the middle of a face: anything further is someone else
SECOND_FACE_AREA = 0.3  # a loose piece this large, as a share of the face, is searched too
DETECTOR_PIXELS = 256


class Landmarker(Estimator):
    """Find the face in a scan of any pose and unit, and place its 68 landmarks.

    Following Booth et al. (section 6.1), the scan is rendered from several cameras, points are
    detected in each picture, and the XYZ images carry them back to the surface. A small network
    then refines them on close-ups, and the jaw line comes from bending a face onto the scan.

    Parameters
    ----------
    detector : callable, optional
        Replaces the bundled detection. It gets nine portraits of the face, each RGB of uint8 with
        shape (256, 256, 3), and returns the (x, y) of any number of points, or None. The portraits
        show the scan's colour unless the detector has ``uses_colour = False``. See `DlibDetector`.
    unit : {"mm", "cm", "m", "inch", "um", "unknown"}, optional
        The scans' unit. By default it is the one that gives the face a human size.

    Notes
    -----
    A mesh that already has landmarks keeps them, with a remark in ``measures["note"]`` if they lie
    off its surface or are 68 in another order. Of several faces, the one with the most scanned
    surface is taken, and the note says so.
    """

    def __init__(self, detector: Detector | None = None, *, unit: str | None = None) -> None:
        self.detector = detector
        self.unit = unit

    def __call__(self, mesh: Mesh) -> Mesh:
        """Return the mesh with `landmarks`, `confidence` and `unit`, or raise `NoFaceError`."""
        mesh = as_mesh(mesh)
        unit = check_unit(self.unit) or mesh.unit
        if mesh.landmarks is not None:
            return with_remarks(mesh).replace(unit=unit)
        scan = clean(mesh)
        face, *others = find_faces(scan)
        landmarks, confidence = face.landmarks, face.confidence
        if self.detector is not None:
            verdict = detect_in_views(scan, face.frame, self.detector, MANY_VIEWS, DETECTOR_PIXELS)
            if verdict is None:
                raise NoFaceError("a face was found, but the detector gave no points for it")
            landmarks, confidence = verdict.points, confidence_of(verdict)
        if others:
            mesh = mesh.with_note(
                f"{1 + len(others)} faces found; took the one with the most surface"
            )
        mesh = mesh.replace(
            landmarks=landmarks, confidence=confidence, unit=unit or unit_of_face(face.frame.scale)
        )
        return mesh.with_measures(
            landmarks="detected" if self.detector is None else "custom",
            landmark_confidence=float(np.median(confidence)),
        )


def find_faces(scan: Cleaned) -> list[Face]:
    """Return the faces in a scan, the dominant one first, or raise `NoFaceError`."""
    faces = _first_faces(scan)
    if not faces:
        error = NoFaceError("no face was found from any direction")
        error.preview = six_sides(scan.surface, *bulk_of(scan)[:2])
        raise error
    if scan.piece.max() > 0:
        corners = scan.surface.vertices[scan.surface.triangles[:, 0]]
        elsewhere = np.bincount(scan.piece, scan.area) > SECOND_FACE_AREA * faces[0].area
        for face in faces:
            elsewhere[scan.piece[_is_near(face, corners)]] = False
        if elsewhere.any():
            faces += _first_faces(scan.keep(elsewhere[scan.piece]))
    return sorted(faces, key=lambda face: -face.area)


def _first_faces(scan: Cleaned) -> list[Face]:
    faces: list[Face] = []
    for guesses in candidates(scan):
        for guess in guesses:
            is_new = not any(_is_near(face, guess(FACE_CENTRE)) for face in faces)
            if is_new and (face := locate(scan, guess)):
                faces.append(face)
        if faces:
            break
    return faces


def _is_near(face: Face, points: np.ndarray) -> np.ndarray:
    return lengths(points - face.frame(FACE_CENTRE)) < HEAD_RADIUS * face.frame.scale
