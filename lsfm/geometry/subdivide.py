"""Catmull-Clark subdivision as a matrix, so that one topology serves many shapes."""

import numpy as np
import scipy.sparse as sp


def catmull_clark(quads: np.ndarray, n_vertices: int) -> tuple[sp.csr_matrix, np.ndarray]:
    """Return the matrix from old vertices to new ones, and the four times as many new quads.

    The old vertices keep their indices, and those on a rim keep their places.
    """
    ends = np.sort(np.stack([quads, np.roll(quads, -1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    edges, edge_of, uses = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
    edge_of = edge_of.reshape(-1, 4)
    face_points = _averaging(quads, n_vertices)
    midpoints = _averaging(edges, n_vertices)
    inner_edge = sp.diags((uses == 2) * 1.0)
    beside = 2 * _averaging(edge_of, len(edges)).T @ face_points
    edge_points = midpoints + inner_edge @ (beside - midpoints) / 2

    valence = np.maximum(np.bincount(edges.ravel(), minlength=n_vertices), 1)
    is_inner = np.bincount(edges[uses != 2].ravel(), minlength=n_vertices) == 0
    around = sp.diags(4 / valence) @ (face_points.T @ face_points + midpoints.T @ midpoints)
    same = sp.identity(n_vertices)
    vertex_points = same + sp.diags(is_inner / valence) @ (around - 3 * same)

    on_edge = n_vertices + edge_of
    centre = np.broadcast_to(n_vertices + len(edges) + np.arange(len(quads))[:, None], quads.shape)
    new_quads = np.stack([quads, on_edge, centre, np.roll(on_edge, 1, axis=1)], axis=2)
    return sp.vstack([vertex_points, edge_points, face_points]).tocsr(), new_quads.reshape(-1, 4)


def _averaging(groups: np.ndarray, n_items: int) -> sp.csr_matrix:
    width = groups.shape[1]
    starts = np.arange(0, groups.size + 1, width)
    values = np.full(groups.size, 1 / width)
    return sp.csr_matrix((values, groups.flatten(), starts), (len(groups), n_items))
