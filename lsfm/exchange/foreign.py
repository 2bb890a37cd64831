"""Between lsfm's models and the bare PCA that other tools hold."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from lsfm.errors import LsfmError, ReadError
from lsfm.io.limits import check_counts, checked_indices
from lsfm.mesh import Mesh
from lsfm.model.linear import LinearModel
from lsfm.model.morphable import MorphableModel
from lsfm.units import UNKNOWN, unit_of_landmarks

MAX_MODEL_BYTES = 16 << 30  # 25,000 components of the largest bundled template
MOST_PACKING = 1100  # gzip cannot shrink anything further
ORTHOGONAL = 1e-3  # the most that two unit components overlap through rounding alone
SIZE_SPREAD = 0.01  # scaled cohorts vary less than this in size, and living things more
FEWEST_FACE_VERTICES = 300  # below this, a search for a face is a waste of time


def linear_fields(
    mean: Any, rows: Any, variances: Any, *, rows_are_scaled: bool = False
) -> dict[str, Any]:
    """Return the fields of a `LinearModel`, with components of unit length.

    Parameters
    ----------
    mean : array_like, 3 n_vertices values
    rows : array_like, shape (n_components, 3 n_vertices)
    variances : array_like, n_components values
        Of the weights on the rows as they are, unless `rows_are_scaled` to standard deviations.
    """
    mean, variances = np.asarray(mean, float).ravel(), np.asarray(variances, float).ravel()
    if not len(mean) or len(mean) % 3 or np.shape(rows) != (len(variances), len(mean)):
        raise ReadError(
            f"its basis of shape {np.shape(rows)[::-1]} does not go with a mean of {len(mean):,} "
            f"values and {len(variances)} variances"
        )
    check_counts(len(mean) // 3)
    components = np.empty((len(variances), len(mean) // 3, 3), np.float32)
    basis = components.reshape(len(variances), len(mean))
    basis[:] = rows
    sizes = np.sqrt(np.einsum("ij,ij->i", basis, basis, dtype=float))
    if not (np.isfinite(mean).all() and np.isfinite(sizes + variances).all()):
        raise ReadError("it holds NaN or infinite values")
    basis /= np.where(sizes > 0, sizes, 1).astype(np.float32)[:, None]
    variances = np.maximum(variances, 0) * (1 if rows_are_scaled else sizes**2)
    is_orthogonal = np.abs(np.triu(basis @ basis.T, 1)).max(initial=0) < ORTHOGONAL
    components.flags.writeable = False  # so that the model need not copy it
    return {
        "mean": mean.reshape(-1, 3),
        "components": components,
        "variances": variances,
        "covariance": None if is_orthogonal else np.diag(variances),
    }


def completed(
    fields: dict[str, Any],
    triangles: Any,
    *,
    landmarks: Any = None,
    unit: str | None = None,
    keeps_size: bool | None = None,
) -> MorphableModel:
    """Return a model, with its numbers as they are, after finding out what its file omits."""
    triangles = np.asarray(triangles)
    if triangles.size and (triangles.ndim != 2 or triangles.shape[1] != 3):
        raise ReadError(f"its cells have {triangles.shape[-1]} corners, and lsfm needs triangles")
    mean = Mesh(
        fields["mean"], checked_indices(triangles, len(fields["mean"])), landmarks=landmarks
    )
    if landmarks is None:
        mean = mean.replace(landmarks=_face_landmarks(mean))
    model = MorphableModel(
        **fields,
        triangles=mean.triangles,
        landmarks=mean.landmarks,
        unit="mm" if (unit or unit_of_landmarks(mean.landmarks)) == "mm" else UNKNOWN,
    )
    return replace(model, keeps_size=_varies_in_size(model) if keeps_size is None else keeps_size)


def _face_landmarks(mean: Mesh) -> np.ndarray | None:
    if len(mean.vertices) < FEWEST_FACE_VERTICES:
        return None
    from lsfm.register.prepared import prepare  # it keeps what it detects on disk

    with suppress(LsfmError):
        if (template := prepare(mean)).is_face:
            return template.to_working.inverse()(template.landmarks)
    return None


def _varies_in_size(model: LinearModel) -> bool:
    axis = (model.mean - model.mean.mean(axis=0)).ravel()
    growth = model.basis @ axis.astype(np.float32)
    return bool(np.sqrt(growth**2 @ model.variances) > SIZE_SPREAD * (axis @ axis))


def principal_axes(model: LinearModel) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal rows, shape (k, 3 n_vertices), and variances that give the same Gaussian.

    Other tools project by dot products, which is wrong for a dictionary's atoms.
    """
    if model.covariance is None:
        return model.basis, model.variances
    mixing = model.mixing()
    basis = model.basis.astype(float)
    variances, axes = np.linalg.eigh(mixing.T @ (basis @ basis.T) @ mixing)
    kept = np.flatnonzero(variances > 1e-9 * variances.max())[::-1]
    rows = (mixing @ axes[:, kept] / np.sqrt(variances[kept])).T @ basis
    return rows.astype(np.float32), variances[kept]


def check_claims(file: h5py.File) -> None:
    """Raise if an HDF5 file claims far more values than it holds, as a tiny file can."""

    def check(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and (
            item.nbytes
            > min(MAX_MODEL_BYTES, MOST_PACKING * item.id.get_storage_size() + (1 << 20))
        ):
            raise ReadError(f"it claims {item.size:,} values for {name}, which it does not hold")

    file.visititems(check)
