"""Sparse symmetric positive-definite systems."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lsfm.jit import kernel

if TYPE_CHECKING:
    import scipy.sparse as sp


def factorise(matrix: sp.spmatrix) -> Any:
    """Return SuperLU's factors, with a symmetric ordering and no pivoting."""
    from scipy.sparse.linalg import splu

    return splu(
        matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )


def stored_factor(matrix: sp.spmatrix, drop: float = 0.0) -> dict[str, np.ndarray]:
    """Return L and D of ``L D Lᵀ`` as arrays for `solve_four`, without entries below `drop`."""
    factors = factorise(matrix)
    lower = factors.L.tocsc()
    lower.setdiag(0)
    lower.data[np.abs(lower.data) <= drop] = 0
    lower.eliminate_zeros()
    return {
        "factor_start": lower.indptr.astype(np.uint32),
        "factor_row": lower.indices.astype(np.uint32),
        "factor_value": lower.data.astype(np.float32),
        "factor_diagonal": factors.U.diagonal().astype(np.float32),
        "factor_order": factors.perm_c.astype(np.uint32),
    }


def solve_four(factor: dict[str, np.ndarray], right: np.ndarray) -> np.ndarray:
    """Solve for four right-hand sides, shape (n, 4), in one pass over the factor."""
    parts = (factor[f"factor_{name}"] for name in ("start", "row", "value", "diagonal", "order"))
    start, row, value, diagonal, order = parts
    return _solve_four(start, row, value, diagonal, order, right)


@kernel
def _solve_four(
    start: np.ndarray,
    row: np.ndarray,
    value: np.ndarray,
    diagonal: np.ndarray,
    order: np.ndarray,
    right: np.ndarray,
) -> np.ndarray:
    n = len(diagonal)
    x = np.empty((n, 4))
    for i in range(n):
        for k in range(4):
            x[order[i], k] = right[i, k]
    for j in range(n):
        a, b, c, d = x[j, 0], x[j, 1], x[j, 2], x[j, 3]
        for p in range(start[j], start[j + 1]):
            i, weight = row[p], value[p]
            x[i, 0] -= weight * a
            x[i, 1] -= weight * b
            x[i, 2] -= weight * c
            x[i, 3] -= weight * d
    for j in range(n - 1, -1, -1):
        scale = 1 / diagonal[j]
        a, b, c, d = x[j, 0] * scale, x[j, 1] * scale, x[j, 2] * scale, x[j, 3] * scale
        for p in range(start[j], start[j + 1]):
            i, weight = row[p], value[p]
            a, b = a - weight * x[i, 0], b - weight * x[i, 1]
            c, d = c - weight * x[i, 2], d - weight * x[i, 3]
        x[j, 0], x[j, 1], x[j, 2], x[j, 3] = a, b, c, d
    result = np.empty((n, 4))
    for i in range(n):
        for k in range(4):
            result[i, k] = x[order[i], k]
    return result
