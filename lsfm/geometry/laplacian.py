"""The Laplacian of a mesh's graph, and membranes stretched over unknown vertices."""

import numpy as np
import scipy.sparse as sp

from lsfm.geometry.cholesky import factorise
from lsfm.geometry.measure import area_vectors, dot_rows, lengths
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


def cotangent_laplacian(vertices: np.ndarray, triangles: np.ndarray) -> sp.csr_matrix:
    """Return the Laplacian of the surface itself, with weights held positive and bounded."""
    corners = vertices[triangles]
    spread = dot_rows(np.roll(corners, 1, axis=1) - corners, np.roll(corners, 2, axis=1) - corners)
    halves = spread / (4 * lengths(area_vectors(vertices, triangles))[:, None] + 1e-30)
    edges, opposite = unique_edges(triangles)
    weights = np.clip(np.bincount(opposite.ravel(), halves.ravel()), 0.02, 10)
    return edge_laplacian(edges, weights, len(vertices))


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
    filled[~known] = middle - factorise(inner).solve(rows[:, known] @ (filled[known] - middle))
    return filled
