"""Checks on the landmarks that users give: their order, and whether they lie on the scan."""

import numpy as np

from lsfm import scheme
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import centroid_size, robust_procrustes
from lsfm.geometry.surface import Surface
from lsfm.mesh import Mesh
from lsfm.template import face_frame, face_landmarks

# In working millimetres, in which any anatomy has the size of a face.
OFF_SURFACE = 6.0
MISPLACED = 18.0  # further than this from the template's point, it is another point
MOST_ASTRAY = 0.25  # as a share of the points; a few slips are outvoted
CLEARLY_BETTER = 0.5  # how much of the misfit another order may leave


def order_fault(
    points: np.ndarray, reference: np.ndarray, sliding: np.ndarray, tolerance: float = MISPLACED
) -> str | None:
    """Return why points seem to be in another order than the reference's, if they do.

    Parameters
    ----------
    points : ndarray, shape (k, 3)
        In any frame; at least three are present.
    reference : ndarray, shape (k, 3)
        In working millimetres.
    sliding : ndarray of bool, shape (k,)
        Points without a sharp place, such as those of the jaw line.
    """
    known = np.flatnonzero(np.isfinite(points).all(axis=1))
    points, reference, sharp = points[known], reference[known], ~sliding[known]
    sharp |= sharp.sum() < 3

    def placed(points: np.ndarray) -> np.ndarray:
        return robust_procrustes(points, reference, np.where(sharp, 1.0, 0.1))(points)

    moved = placed(points)
    misfit = lengths(moved - reference)
    typical = np.sqrt(np.mean(misfit[sharp] ** 2))
    if (astray := np.count_nonzero(misfit[sharp] > tolerance)) > MOST_ASTRAY * sharp.sum():
        return f"{astray} of {sharp.sum()} landmarks are far from the template's"
    if typical > OFF_SURFACE:
        mirrored = lengths(placed(points * [-1, 1, 1]) - reference)
        if np.sqrt(np.mean(mirrored[sharp] ** 2)) < CLEARLY_BETTER * typical:
            return (
                f"the {len(points)} landmarks fit the template's only with left and right swapped"
            )
    far = np.flatnonzero(misfit > MISPLACED)
    between = lengths(moved[far, None] - reference[far]) < CLEARLY_BETTER * misfit[far, None]
    # A slip may land on another point's place, but then that point does not land on a third's.
    swapped = far[between.any(axis=1) & between.any(axis=0)]
    if len(swapped) > 1 and (sharp[swapped].any() or misfit[swapped].max() > 4 * MISPLACED):
        numbers = ", ".join(map(str, known[swapped[:10]]))
        share = f"{len(swapped)} of {len(points)}"
        return f"{share} landmarks lie in each other's places (from 0: {numbers})"
    return None


def surface_gaps(surface: Surface, points: np.ndarray) -> np.ndarray:
    """Return the distance from the surface of each point that is present."""
    present = points[np.isfinite(points).all(axis=1)]
    return lengths(surface.at(surface.nearest(present)) - present)


def off_surface(gaps: np.ndarray) -> str | None:
    """Return a remark on gaps, in working millimetres, if some are too wide."""
    wide = gaps[gaps > OFF_SURFACE]
    if not len(wide):
        return None
    share = f"{len(wide)} of {len(gaps)}"
    return f"{share} landmarks lie off the surface, by about {np.median(wide):.0f} mm"


def with_remarks(mesh: Mesh) -> Mesh:
    """Return the mesh with a note if its landmarks lie off it, or are 68 but not in iBUG order."""
    assert mesh.landmarks is not None
    present = mesh.landmarks[np.isfinite(mesh.landmarks).all(axis=1)]
    if len(present) < 3 or not np.ptp(present, axis=0).any():
        return mesh
    if len(mesh.landmarks) == scheme.N_LANDMARKS:
        on_jaw = np.isin(np.arange(scheme.N_LANDMARKS), scheme.JAW)
        if order_fault(mesh.landmarks, face_landmarks(), on_jaw):
            mesh = mesh.with_note("its 68 landmarks are in another order than iBUG's")
    if not len(mesh.triangles):
        return mesh
    frame = face_frame(mesh.landmarks)
    to_working = (
        1 / frame.scale if frame else centroid_size(face_landmarks()) / centroid_size(present)
    )
    # A few vertices usually show that all is well, which spares building a search tree.
    some = mesh.vertices[:: 1 + len(mesh.vertices) // 10_000] - present[0]
    marks = present - present[0]
    squares = np.einsum("nd,nd->n", some, some) - 2 * marks @ some.T
    if np.all(
        np.fmin.reduce(squares, axis=1) + lengths(marks) ** 2 < (OFF_SURFACE / to_working) ** 2
    ):
        return mesh
    remark = off_surface(surface_gaps(clean(mesh).surface, present) * to_working)
    return mesh.with_note(remark) if remark else mesh
