"""The fit of Ferrari et al.: an affine camera and a ridge regression, in turn."""

import numpy as np
from scipy.linalg.lapack import dposv

from lsfm.errors import LsfmError
from lsfm.geometry.procrustes import nearest_rotation
from lsfm.photo.points import PAPER_POINTS, present_rows
from lsfm.photo.rig import Result, Rig
from lsfm.render.camera import PhotoCamera

USUAL_NOISE = 1.5  # working mm; the default λ is its square in pixels
MOST_MISFIT = (
    0.4  # of the points' spread, for the mean face; an open mouth in profile has half that
)


def affine_camera(model_points: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return [A, T], shape (2, 4), with A = l L⁺ for the centred points l and L."""
    model_middle, middle = model_points.mean(axis=0), points.mean(axis=0)
    centred = model_points - model_middle
    # With full rank this is the pseudo-inverse, at a fifth of the cost.
    linear = dposv(centred.T @ centred + 1e-9 * np.eye(3), centred.T @ (points - middle))[1].T
    return np.column_stack([linear, middle - linear @ model_middle])


def pose_of(affine: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the rotation nearest to an affine camera, and its pixels per unit."""
    axes = np.vstack([affine[0, :3], -affine[1, :3], np.zeros(3)])
    rotation = nearest_rotation(axes)
    return rotation, float(np.vdot(rotation, axes)) / 2


def first_camera(model_points: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the mean face's affine camera, or raise if the points cannot be a face's."""
    affine = affine_camera(model_points, points)
    misfit = model_points @ affine[:, :3].T + affine[:, 3] - points
    centred = points - points.mean(axis=0)
    if np.vdot(misfit, misfit) > MOST_MISFIT**2 * np.vdot(centred, centred):
        raise LsfmError(
            "the landmarks are not those of a face in this order; mark missing ones with NaN"
        )
    (xx, xy), (yx, yy) = affine[:, :2]
    if xx * yy - xy * yx > 0.3 * (xy * xy + yy * yy):  # seen from behind, well beyond the profile
        raise LsfmError(
            "the landmarks are a face's mirror image: give x then y, with y counted from the top, "
            "and start on the left of the picture"
        )
    return affine


def fit_affine(
    rig: Rig,
    points: np.ndarray,
    start: np.ndarray,
    free: range,
    strength: float | None,
    n_rounds: int,
) -> Result:
    """Fit the paper's 49 among a row of `points` per landmark of the rig.

    Only the `free` coefficients change. The paper's closed form,
    (YᵀY + λ diag(ŵ⁻¹))⁻¹ YᵀX, equals diag(ŵ) Yᵀ (Y diag(ŵ) Yᵀ + λ I)⁻¹ X, which has 98 unknowns
    however many components there are.
    """
    rows = present_rows(points[PAPER_POINTS])
    n, points, fields = len(rows), points[PAPER_POINTS[rows]], rig.paper_fields
    kernel = rig.paper_kernel(free)
    base = rig.mean[PAPER_POINTS[rows]]
    if n < len(PAPER_POINTS):
        kept = (len(PAPER_POINTS) * np.arange(3)[:, None] + rows).ravel()
        kernel, fields = kernel[np.ix_(kept, kept)], fields[kept]
    if start.any():
        base = base + (fields @ start).reshape(3, n).T
    affine = first_camera(base, points)
    if strength is None:
        strength = (USUAL_NOISE * pose_of(affine)[1]) ** 2
    for _ in range(n_rounds):
        linear = affine[:, :3]
        system = (linear @ (linear @ kernel.reshape(3, -1)).reshape(2 * n, 3, n)).reshape(2 * n, -1)
        system.flat[:: 2 * n + 1] += strength + 1e-12 * system[0, 0] + 1e-300
        gaps = (points - base @ linear.T - affine[:, 3]).T.ravel()
        pulls = (linear.T @ dposv(system.T, gaps, overwrite_a=True)[1].reshape(2, n)).ravel()
        shape = base + (kernel @ pulls).reshape(3, n).T
        affine = affine_camera(shape, points)
    change = np.zeros(len(start))
    change[free.start : free.stop] = pulls @ fields[:, free.start : free.stop]
    (rotation, scale), gaps = pose_of(affine), points - shape @ affine[:, :3].T - affine[:, 3]
    camera = PhotoCamera(np.vstack([affine, [0, 0, 0, 1]]), rotation)
    return Result(change, camera, float(np.sqrt(np.vdot(gaps, gaps) / n) / scale))
