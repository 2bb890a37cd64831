"""Principal components of a matrix that is far wider than it is tall, and may lie on disk.

They come from the matrix of the rows' dot products, which one pass over the columns gives. Nothing
is sampled, so the result is exact to rounding whatever the spectrum.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy.linalg.blas import dsyrk, ssyrk

from lsfm.errors import CohortError
from lsfm.model.eigen import largest_eigenpairs
from lsfm.model.rows import blocks, column_block

DEFAULT_SHARE = 0.997  # as in the models that Booth et al. released
DEFAULT_MOST = 500  # 320 MB at 53,000 vertices
CHEAP_PRODUCTS = 1e10  # so many take a quarter of a second in double precision
ROUNDING = 1e-11  # variances below this share of the first are the noise of float32 data
# Products in single precision are twice as fast. They move a variance by up to about 1.2e-5 of the
# total, over the number of rows and the root of the number of columns. A variance 3,000 times that
# is right to 0.03%; if a smaller one is wanted, the products are taken again in double precision.
SINGLE_ROUNDING = 0.04
MOST_COLUMNS = 6000  # a longer sum in single precision would round more than that


class Computed(Protocol):
    """A matrix whose columns are computed when they are asked for."""

    shape: tuple[int, int]

    def columns(self, columns: slice) -> np.ndarray:
        """Return some columns; their start and number are multiples of three."""


Matrix = np.ndarray | Computed


def _column_blocks(data: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
    for columns in blocks(data, 1, MOST_COLUMNS):
        if isinstance(data, np.ndarray):
            yield columns, column_block(data, columns)
        else:
            yield columns, data.columns(columns)


def gram_matrix(data: Matrix, double: bool) -> np.ndarray:
    """Return the lower triangle of ``data @ data.T``. Blocks are summed in double precision."""
    n = data.shape[0]
    gram = np.zeros((n, n), order="F")
    part = np.zeros((0, 0) if double else (n, n), np.float32, order="F")
    for _, block in _column_blocks(data):
        if double:
            gram = dsyrk(1.0, block.T, 1.0, gram, trans=True, lower=True, overwrite_c=True)
        else:
            part = ssyrk(1.0, block.T, 0.0, part, trans=True, lower=True, overwrite_c=True)
            gram += part
        del block
    return gram


def principal_components(
    data: Matrix, n_components: int | float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal rows, each with its largest entry positive, and their variances.

    `data` is centred, with a row per sample. See `PCABuilder` for `n_components`.
    """
    (n, width), is_count = data.shape, isinstance(n_components, int | np.integer)
    if n_components is not None and not (n_components >= 1 if is_count else 0 < n_components <= 1):
        raise CohortError(
            f"n_components must be a count, or a share above 0 and up to 1.0, not {n_components}"
        )
    double = n * n * width < CHEAP_PRODUCTS or (not is_count and n_components == 1)
    values, vectors, total = _spectrum(data, n_components, double)
    if not double and values[-1] < SINGLE_ROUNDING * total / (n * np.sqrt(width)):
        values, vectors, total = _spectrum(data, n_components, double := True)
    rank = int(np.sum(values > ROUNDING * values[0]))
    if is_count and n_components > rank:  # type: ignore[operator]
        raise CohortError(
            f"{n_components} components were asked for, but these {n} meshes vary in only "
            f"{rank} ways"
        )
    values, dtype = values[:rank], np.float64 if double else np.float32
    mixing = np.ascontiguousarray((vectors[:, :rank] / np.sqrt(values)).T, dtype)
    components = np.empty((rank, width), np.float32)
    for columns, block in _column_blocks(data):
        np.matmul(mixing, block, out=components[:, columns])
        del block
    for row in components:
        if row.max() < -row.min():
            np.negative(row, out=row)
    return components, values / (n - 1)


def _spectrum(
    data: Matrix, n_components: int | float | None, double: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the wanted eigenvalues of the rows' products, their vectors, and the sum of all."""
    n, is_count = data.shape[0], isinstance(n_components, int | np.integer)
    most = int(n_components) if is_count else DEFAULT_MOST if n_components is None else n  # type: ignore[arg-type]
    most = max(1, min(most, n - 1))
    gram = gram_matrix(data, double)
    total = float(np.trace(gram))
    enough = np.inf if is_count else (n_components or DEFAULT_SHARE) * total
    return *largest_eigenpairs(gram, most, enough), total
