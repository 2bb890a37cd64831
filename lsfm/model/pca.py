"""Principal components of a matrix that is far wider than it is tall, and may lie on disk."""

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.blas import dsyrk, ssyrk

from lsfm.errors import CohortError
from lsfm.model.rows import blocks, column_block

DEFAULT_SHARE = 0.997  # as in the models that Booth et al. released
DEFAULT_MOST = 500  # 320 MB at 53,000 vertices
EXACT_ROWS = 1500  # up to here products are taken in double precision
ROUNDING = 1e-11  # variances below this share of the first are float32 noise


def gram_matrix(data: np.ndarray) -> np.ndarray:
    """Return the lower triangle of ``data @ data.T``."""
    syrk, dtype = (dsyrk, np.float64) if len(data) <= EXACT_ROWS else (ssyrk, np.float32)
    gram = np.zeros((len(data), len(data)), dtype, order="F")
    for columns in blocks(data, 1):
        block = column_block(data, columns).astype(dtype, copy=False)
        gram = syrk(1.0, block.T, 1.0, gram, trans=True, lower=True, overwrite_c=True)
    return gram


def principal_components(
    data: np.ndarray, n_components: int | float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal rows, each with its largest entry positive, and their variances.

    `data` is centred, with a row per sample. See `PCABuilder` for `n_components`.
    """
    n, is_count = len(data), isinstance(n_components, int | np.integer)
    if n_components is not None and not (n_components >= 1 if is_count else 0 < n_components <= 1):
        raise CohortError(
            f"n_components must be a count, or a share above 0 and up to 1.0, not {n_components}"
        )
    most = int(n_components) if is_count else DEFAULT_MOST if n_components is None else n  # type: ignore[arg-type]
    gram = gram_matrix(data)
    total = np.trace(gram, dtype=float)
    subset = None if 4 * most > n else (n - most, n - 1)
    values, vectors = eigh(gram, overwrite_a=True, check_finite=False, subset_by_index=subset)
    values, vectors = values[::-1].astype(float), vectors[:, ::-1]
    rank = min(
        int(np.sum(values > max(ROUNDING, 10 * np.finfo(gram.dtype).eps) * values[0])), n - 1
    )
    if is_count and most > rank:
        raise CohortError(
            f"{most} components were asked for, but these {n} meshes vary in only {rank} ways"
        )
    if not is_count:
        enough = np.searchsorted(np.cumsum(values), (n_components or DEFAULT_SHARE) * total) + 1
        most = min(int(enough), most, rank)
    mixing = np.ascontiguousarray((vectors[:, :most] / np.sqrt(values[:most])).T, gram.dtype)
    components = np.empty((most, data.shape[1]), np.float32)
    for columns in blocks(data, 1):
        components[:, columns] = mixing @ column_block(data, columns)
    for row in components:
        row *= np.sign(row[np.abs(row).argmax()])
    return components, values[:most] / (n - 1)
