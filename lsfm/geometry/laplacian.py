"""The Laplacian of a mesh's graph, and membranes stretched over unknown vertices."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from lsfm.geometry.topology import unique_edges


def edge_laplacian(edges: np.ndarray, weights: np.ndarray, n_vertices: int) -> sp.csr_matrix:
    """Return the matrix of the energy ``sum(weight * (x[i] - x[j]) ** 2)`` over edges (i, j)."""
    links = sp.coo_matrix((weights, tuple(edges.T)), (n_vertices, n_vertices)).tocsr()
    links = links + links.T
    return (sp.diags(np.asarray(links.sum(axis=1)).ravel()) - links).tocsr()


def graph_laplacian(triangles: np.ndarray, n_vertices: int) -> sp.csr_matrix:
    """Return `edge_laplacian` with a weight of one on each edge of the triangles."""
    edges = unique_edges(triangles)[0]
    return edge_laplacian(edges, np.ones(len(edges)), n_vertices)


def fill_unknown(laplacian: sp.csr_matrix, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return `values`, shape (n, d), with the rows that are not `known` smoothly interpolated.

    A piece of the mesh with no known row gets their mean.
    """
    filled = np.array(values, dtype=float)
    if known.all() or not known.any():
        return filled
    middle = filled[known].mean(axis=0)
    rows = laplacian[~known]
    inner = rows[:, ~known] + 1e-9 * sp.identity(rows.shape[0])
    solver = splu(inner.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True})
    filled[~known] = middle - solver.solve(rows[:, known] @ (filled[known] - middle))
    return filled
