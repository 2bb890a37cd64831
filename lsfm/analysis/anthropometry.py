"""Farkas's straight-line distances on a face."""

import numpy as np

from lsfm.errors import LsfmError
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths
from lsfm.geometry.spikes import find_spikes
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import compact
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh
from lsfm.scheme import N_LANDMARKS
from lsfm.template import face_frame
from lsfm.units import millimetres, unit_of_landmarks

# Between the nearest of the 68 points.
DISTANCES = {
    "face_height": (27, 8),  # n-gn
    "lower_face_height": (33, 8),  # sn-gn
    "intercanthal_width": (39, 42),  # en-en
    "biocular_width": (36, 45),  # ex-ex
    "right_eye_length": (36, 39),  # ex-en
    "left_eye_length": (42, 45),
    "nose_height": (27, 33),  # n-sn
    "nose_length": (27, 30),  # n-prn
    "nose_protrusion": (33, 30),  # sn-prn
    "nose_base_width": (31, 35),  # sbal-sbal
    "mouth_width": (48, 54),  # ch-ch
    "philtrum_length": (33, 51),  # sn-ls
    "philtrum_width": (50, 52),  # cph-cph
    "upper_lip_height": (33, 62),  # sn-sto
    "upper_vermilion_height": (51, 62),  # ls-sto
    "lower_vermilion_height": (66, 57),  # sto-li
}
# In millimetres on the bundled head: from the base of the left wing of the nose to its middle.
TO_WING, WING_REACH = np.array([3.0, 4.0, -2.0]), 11.0
FACING_SIDEWAYS = 40.0  # counts as this many millimetres further out, so that no cheek wins
OUTERMOST = 0.95  # skin that faces sideways by this cosine gets no wider in a hole beside it


def anthropometry(mesh: Mesh) -> dict[str, float]:
    """Return the usual distances of a face that has its 68 landmarks, in millimetres.

    They are NaN where a landmark is missing or the unit is unknown. The width of the nose is
    measured on the surface, and is NaN if a hole hides where a wing of the nose is widest.
    """
    mesh = as_mesh(mesh)
    if mesh.landmarks is None or len(mesh.landmarks) != N_LANDMARKS:
        raise LsfmError("anthropometry needs the 68 landmarks; run Landmarker first")
    if face_frame(mesh.landmarks) is None:
        raise LsfmError("anthropometry needs the 68 landmarks in iBUG order")
    surface = clean(mesh).surface if len(mesh.triangles) else None
    to_mm = millimetres(mesh.unit or unit_of_landmarks(mesh.landmarks))
    return face_distances(mesh.landmarks, surface, to_mm)


def face_distances(
    landmarks: np.ndarray, surface: Surface | None, to_mm: float
) -> dict[str, float]:
    """Return `anthropometry` for 68 landmarks and the well-formed surface that they lie on."""
    ends = {name: landmarks[list(pair)] for name, pair in DISTANCES.items()}
    ends["nose_width"] = _alare(landmarks, surface)
    return {f"{name}_mm": float(to_mm * lengths(a - b)) for name, (a, b) in ends.items()}


def _alare(landmarks: np.ndarray, surface: Surface | None) -> np.ndarray:
    """Return the outermost point of each wing of the nose, shape (2, 3); the 68 lack these."""
    points = np.full((2, 3), np.nan)
    if surface is None or (frame := face_frame(landmarks)) is None:
        return points
    for point, base, side in zip(points, landmarks[list(DISTANCES["nose_base_width"])], (-1, 1)):
        middle = base + frame.scale * frame.rotation @ (TO_WING * [side, 1, 1])
        is_near = lengths(surface.vertices - middle) < WING_REACH * frame.scale
        corners = is_near[surface.triangles]
        used, triangles = compact(surface.triangles[corners[:, 0] | corners[:, 1] | corners[:, 2]])
        if not len(used):
            continue
        rough = Surface(surface.vertices[used], triangles)
        wing = Surface(find_spikes(rough).levelled, triangles)
        outwards = side * frame.rotation[:, 0]
        sideways = np.abs(wing.normals @ outwards)
        score = wing.vertices @ outwards / frame.scale + FACING_SIDEWAYS * sideways
        best = np.where(is_near[used], score, -np.inf).argmax()
        is_by_hole = (wing.neighbours[(triangles == best).any(axis=1)] < 0).any()
        if sideways[best] > OUTERMOST or not is_by_hole:
            point[:] = wing.vertices[best]
    return points
