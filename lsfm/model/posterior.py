"""What a model expects of a face, given a part of it or a few points."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lsfm.errors import LsfmError
from lsfm.geometry.procrustes import Similarity, centroid_size, pose_slopes, procrustes
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.model.region import Region, face_region
from lsfm.units import UNKNOWN, millimetres, unit_of_landmarks

POINT_NOISE = 0.016  # of the model's size: 1 mm on a face, as for a point placed by hand
MOST_POINTS = 3000
# What a model cannot express is smooth, so a dense surface says no more than so many points would.
# On simulated noses, 300 gave a sixth more error and an uncertainty three times too small.
INDEPENDENT_POINTS = 40
FREE, FIXED = 1e-9, 1e12  # precisions of a pose


def posterior(
    model: MorphableModel,
    observed: Mesh | ArrayLike,
    where: Region | None = None,
    *,
    noise: float | None = None,
    align: bool = True,
) -> MorphableModel:
    """Return the model of the faces that agree with an observation, in its frame and unit.

    The result's `mean` is the likeliest face, `uncertainty` says how sure each vertex is, and
    `sample` gives other faces that would fit. The uncertainty is that within the model: what the
    model cannot express at all comes on top.

    Parameters
    ----------
    model : MorphableModel
    observed : Mesh, or array_like of shape (n_points, 3)
        A registered mesh, whose unobserved and NaN vertices do not count. Or points: the model's
        landmarks, with NaN for those not known, or the vertices listed in `where`.
    where : str or array_like, optional
        For a mesh, the part to use, as for `face_region`. For points, their vertex indices.
    noise : float, optional
        The standard deviation of each coordinate, in the model's unit, independent between points.
        By default 1 mm for points on a face; for a mesh it is taken from the misfit.
    align : bool
        Find the pose too, and count its doubt. If not, the observation is in the model's frame.
    """
    model, unit = model.joined, None
    is_points = isinstance(observed, np.ndarray | list | tuple)
    if is_points:
        points, mean, fields = _at_points(model, np.asarray(observed, float), where)
    else:
        mesh = _with_gaps(model, observed)
        assert mesh.observed is not None
        known = mesh.observed if where is None else mesh.observed & _region(model, where)
        some = np.flatnonzero(known)[:: max(1, known.sum() // MOST_POINTS) if noise is None else 1]
        points, mean, fields = mesh.vertices[some], model.mean[some], model.components[:, some]
        unit = mesh.unit
    if noise is not None and not 0 < noise < np.inf:
        raise LsfmError(f"the noise must be above 0, not {noise}")
    if not len(points) or (align and min(map(_dimensions, (points, mean))) < 2):
        raise LsfmError(f"{len(points)} points are known; 3 are needed, not on one line")

    pose, size = Similarity.scaling(), centroid_size(model.mean)
    prior = np.r_[np.ones(model.n_components), np.full(7, FREE if align else FIXED)]
    if align:
        pose = procrustes(mean, points)
        unit = unit or unit_of_landmarks(None if model.landmarks is None else pose(model.landmarks))
        if model.keeps_size:  # then the coefficients must explain it
            scale = millimetres(model.unit) / millimetres(unit)
            if np.isfinite(scale) or unit is None:
                scaling = Similarity.scaling(np.nan_to_num(scale, nan=1))
                pose, prior[-1] = (
                    scaling.then(procrustes(scaling(mean), points, scale=False)),
                    FIXED,
                )
    whitening = model.mixing()
    basis = fields.reshape(len(fields), -1).T.astype(float) @ whitening
    codes, variance = np.zeros(model.n_components), (noise or POINT_NOISE * size) ** 2
    for _ in range(8 if align or noise is None else 1):
        shape = mean + (basis @ codes).reshape(-1, 3)
        misfit = (pose.inverse()(points) - shape).ravel()
        if noise is None and not is_points:
            crowding = max(1, len(points) / INDEPENDENT_POINTS)
            variance = (np.mean(misfit**2) + (1e-5 * size) ** 2) * crowding
        jacobian = np.hstack([basis, _pose_fields(shape) * align])
        covariance = np.linalg.inv(jacobian.T @ jacobian / variance + np.diag(prior))
        step = covariance @ (misfit @ jacobian / variance - np.r_[codes, np.zeros(7)])
        codes += step[:-7]
        pose = Similarity.of_step(step[-7:]).then(pose)
    free = np.flatnonzero(prior[-7:] == FREE)
    result = _spread_around(model, model.decode(model.colouring() @ codes), covariance, free, pose)
    return replace(result, unit=(unit or UNKNOWN) if align else model.unit)


def complete(model: MorphableModel, mesh: Mesh, missing: Region | None = None) -> Mesh:
    """Return a registered mesh with a part replaced by what the rest predicts, without a seam.

    Parameters
    ----------
    model : MorphableModel
    mesh : Mesh
        Its unobserved and NaN vertices are always replaced.
    missing : str or array_like, optional
        A further part to replace, such as ``"nose"``; see `face_region`.

    Returns
    -------
    Mesh
        In the same frame. Its `observed` is False where it was completed.
    """
    from lsfm.geometry.laplacian import fill_unknown, graph_laplacian

    mesh = _with_gaps(model, mesh)
    assert mesh.observed is not None
    known = mesh.observed if missing is None else mesh.observed & ~_region(model, missing)
    if not known.any():
        raise LsfmError("all of the mesh is missing, so there is nothing to complete it from")
    mesh = mesh.replace(observed=known)
    guess = posterior(model, mesh).mean
    seam = fill_unknown(graph_laplacian(model.triangles, len(guess)), mesh.vertices - guess, known)
    vertices = np.where(known[:, None], mesh.vertices, guess + seam)
    return mesh.replace(vertices=vertices, landmarks=model.landmarks_on(vertices))


def _region(model: MorphableModel, region: Region) -> np.ndarray:
    return face_region(Mesh(model.mean, landmarks=model.landmarks), region)


def _with_gaps(model: MorphableModel, mesh: object) -> Mesh:
    """Return the model's part of a mesh, with NaN vertices turned into unobserved ones."""
    given = as_mesh(mesh)
    seen = np.isfinite(given.vertices).all(axis=1) & (given.observed is None or given.observed)
    vertices = np.where(seen[:, None], given.vertices, 0)
    return model.cropped(given.replace(vertices=vertices, observed=seen))


def _at_points(
    model: MorphableModel, points: np.ndarray, where: Region | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the known points, and the model's mean and components at them."""
    if where is not None:
        indices = np.asarray(where)
        _region(model, indices)  # refuses what is out of range
        mean, fields = model.mean[indices], model.components[:, indices]
    elif model.landmarks is not None and len(model.triangles):
        mean, fields = model.landmarks, model.at_landmarks(model.components)
    else:
        raise LsfmError("the model has no landmarks on a surface; give the points' vertex indices")
    if points.shape != mean.shape:
        what = "landmarks" if where is None else "vertices"
        raise LsfmError(f"{len(mean)} {what} need points of shape {mean.shape}, not {points.shape}")
    known = np.isfinite(points + mean).all(axis=1)
    return points[known], mean[known], fields[:, known]


def _dimensions(points: np.ndarray) -> int:
    extents = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return int(np.sum(extents > 1e-3 * extents[0]))


def _pose_fields(points: np.ndarray) -> np.ndarray:
    """Return how each coordinate moves with the pose; shape (3 n_points, 7)."""
    return pose_slopes(np.repeat(points, 3, axis=0), np.tile(np.eye(3), (len(points), 1)))


def _spread_around(
    model: MorphableModel,
    mean: np.ndarray,
    covariance: np.ndarray,
    free: np.ndarray,
    pose: Similarity,
) -> MorphableModel:
    """Return the model for a covariance of whitened codes and of the `free` parts of the pose."""
    k, motions = model.n_components, _pose_fields(mean).T[free]
    reach, kept = np.linalg.norm(motions, axis=1), np.r_[np.arange(k), k + free]
    to_codes = np.diag(np.r_[np.zeros(k), reach])
    to_codes[:k, :k] = model.mixing()
    covariance = pose.scale**2 * to_codes @ covariance[np.ix_(kept, kept)] @ to_codes.T
    basis = np.vstack([model.basis, motions / reach[:, None]], dtype=np.float32)
    landmarks = model.landmarks_on(mean)
    return MorphableModel(
        mean=pose(mean),
        components=(basis.reshape(-1, 3) @ pose.rotation.T.astype(np.float32)).reshape(
            -1, *mean.shape
        ),
        variances=np.diag(covariance),
        covariance=covariance,
        triangles=model.triangles,
        landmarks=None if landmarks is None else pose(landmarks),
        region=model.region,
        keeps_size=True,
    )
