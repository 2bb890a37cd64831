"""The fit of Ferrari et al.: an affine camera and a ridge regression, in turn."""

import numpy as np

from lsfm.errors import LsfmError
from lsfm.geometry.procrustes import nearest_rotation
from lsfm.jit import kernel
from lsfm.photo.points import PAPER_POINTS, present_rows
from lsfm.photo.rig import Result, Rig
from lsfm.render.camera import PhotoCamera

USUAL_NOISE = 1.5  # working mm; the default λ is its square in pixels
MOST_MISFIT = (
    0.4  # of the points' spread, for the mean face; an open mouth in profile has half that
)


def pose_of(affine: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the rotation nearest to an affine camera, and its pixels per unit."""
    axes = np.vstack([affine[0, :3], -affine[1, :3], np.zeros(3)])
    rotation = nearest_rotation(axes)
    return rotation, float(np.vdot(rotation, axes)) / 2


def first_camera(model_points: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the mean face's affine camera, or raise if the points cannot be a face's."""
    affine, misfit = _camera(model_points, points)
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
    products = rig.paper_kernel(free)
    base = rig.mean[PAPER_POINTS[rows]]
    if n < len(PAPER_POINTS):
        kept = (len(PAPER_POINTS) * np.arange(3)[:, None] + rows).ravel()
        products, fields = products[np.ix_(kept, kept)], fields[kept]
    if start.any():
        base += (fields @ start).reshape(3, n).T
    affine = first_camera(base, points)
    if strength is None:
        strength = (USUAL_NOISE * pose_of(affine)[1]) ** 2
    affine, pulls, gaps = _alternate(base, points, products, float(strength), int(n_rounds))
    change = np.zeros(len(start))
    change[free.start : free.stop] = pulls @ fields[:, free.start : free.stop]
    rotation, scale = pose_of(affine)
    camera = PhotoCamera(np.vstack([affine, [0, 0, 0, 1]]), rotation)
    return Result(change, camera, float(np.sqrt(np.vdot(gaps, gaps) / n) / scale))


@kernel
def _alternate(
    base: np.ndarray, points: np.ndarray, products: np.ndarray, strength: float, n_rounds: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the last camera, the force on each landmark by axis, and the gaps that are left."""
    n = len(points)
    affine, gaps = _camera(base, points)
    pulls, shape = np.zeros(3 * n), base.copy()
    system, half = np.empty((2 * n, 2 * n)), np.empty(3 * n)
    for _ in range(n_rounds):
        wanted = np.empty(2 * n)
        for row in range(2 * n):
            (x, y, z, shift), i = affine[row // n], row % n
            wanted[row] = (
                points[i, row // n] - x * base[i, 0] - y * base[i, 1] - z * base[i, 2] - shift
            )
            for j in range(3 * n):
                half[j] = x * products[i, j] + y * products[n + i, j] + z * products[2 * n + i, j]
            for axis in range(row // n + 1):
                x, y, z, _ = affine[axis]
                for j in range(n):
                    system[row, axis * n + j] = x * half[j] + y * half[n + j] + z * half[2 * n + j]
            system[row, row] += strength
        _solve(system, wanted)
        for j in range(3 * n):
            pulls[j] = affine[0, j // n] * wanted[j % n] + affine[1, j // n] * wanted[n + j % n]
        for j in range(3 * n):
            move = 0.0
            for k in range(3 * n):
                move += products[j, k] * pulls[k]
            shape[j % n, j // n] = base[j % n, j // n] + move
        affine, gaps = _camera(shape, points)
    return affine, pulls, gaps


@kernel
def _camera(shape: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return [A, T], shape (2, 4), and the gaps. Least squares gives A = l L⁺ for centred l, L."""
    affine, gaps, point = np.zeros((2, 4)), points.copy(), np.ones(4)
    for axis in range(2):
        system = np.zeros((4, 4))
        for i in range(len(shape)):
            point[0], point[1], point[2] = shape[i, 0], shape[i, 1], shape[i, 2]
            for j in range(4):
                affine[axis, j] += point[j] * points[i, axis]
                for k in range(4):
                    system[j, k] += point[j] * point[k]
        _solve(system, affine[axis])
        x, y, z, shift = affine[axis]
        for i in range(len(shape)):
            gaps[i, axis] -= x * shape[i, 0] + y * shape[i, 1] + z * shape[i, 2] + shift
    return affine, gaps


@kernel
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Solve a positive definite system in place, by Cholesky from its lower triangle."""
    for i in range(len(vector)):
        row, least = matrix[i], 1e-11 * matrix[i, i] + 1e-300  # so that a singular one does no harm
        for j in range(i + 1):
            other, rest = matrix[j], row[j]
            for k in range(j):
                rest -= row[k] * other[k]
            row[j] = rest / other[j] if j < i else np.sqrt(max(rest, 0.0) + least)
        for k in range(i):
            vector[i] -= row[k] * vector[k]
        vector[i] /= row[i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for k in range(i):
            vector[k] -= matrix[i, k] * vector[i]
