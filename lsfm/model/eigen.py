"""The largest eigenvalues of a symmetric matrix that has no negative ones."""

import numpy as np
from scipy.linalg import eigh, qr
from scipy.linalg.blas import dsymm

LEAST_ITERATED = 4000  # rows; below this LAPACK is as fast
BLOCK = 100  # vectors at a time: enough for products to run at full speed
RESIDUAL = 1e-3  # bounds the relative error of the last eigenvalue; the others settle long before
ROUNDING = 1e-13  # as a share of the largest


def largest_eigenpairs(
    lower: np.ndarray, count: int, enough: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Return falling eigenvalues, and their vectors as columns. The matrix is used up.

    Only its lower triangle is read. Fewer than `count` come back if their sum is `enough`.
    """
    n = len(lower)
    if n >= max(LEAST_ITERATED, 8 * count) and (found := _block_lanczos(lower, count, enough)):
        return found
    subset = None if 4 * count > n else (n - count, n - 1)
    values, vectors = eigh(lower, overwrite_a=True, check_finite=False, subset_by_index=subset)
    return _wanted(values, vectors, count, enough)


def _wanted(
    values: np.ndarray, vectors: np.ndarray, count: int, enough: float
) -> tuple[np.ndarray, np.ndarray]:
    count = min(count, int(np.searchsorted(np.cumsum(values[::-1].clip(0)), enough)) + 1)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _block_lanczos(
    lower: np.ndarray, count: int, enough: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the eigenpairs, or None if they have not settled when half the space is searched.

    LAPACK and ARPACK take one vector at a time, and so spend their time waiting for memory.
    """
    n, most = len(lower), len(lower) // 2 // BLOCK * BLOCK
    basis, projected = np.empty((most, n)), np.zeros((most, most))
    block = qr(np.random.default_rng(0).standard_normal((n, BLOCK)), mode="economic")[0]
    next_look = 2 * count
    for size in range(BLOCK, most + 1, BLOCK):
        known, last = basis[:size], slice(size - BLOCK, size)
        known[last] = block.T
        image = dsymm(1.0, lower, block, lower=True)
        projected[last, :size] = (known @ image).T
        image -= known.T @ projected[last, :size].T
        if size >= next_look:
            values, mixing = eigh(projected[:size, :size], driver="evd")
            values, mixing = _wanted(values, mixing, count, enough)
            residuals = np.linalg.norm(image @ mixing[last], axis=0)
            if (residuals <= RESIDUAL * values + ROUNDING * values[0]).all():
                return values, known.T @ mixing
            next_look = min(size * 5 // 4, most)
        # Where the rank is used up only rounding is left, which need not be orthogonal to the rest.
        block = qr(image, mode="economic")[0]
        block = qr(block - known.T @ (known @ block), mode="economic")[0]
    return None
