"""Lengths, normals, areas, interpolation and even sampling, on points and triangles."""

import numpy as np

from lsfm.jit import kernel


@kernel
def area_vectors(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return each triangle's normal times its area, shape (n_triangles, 3)."""
    result = np.empty((len(triangles), 3))
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ux, vx = vertices[b, 0] - vertices[a, 0], vertices[c, 0] - vertices[a, 0]
        uy, vy = vertices[b, 1] - vertices[a, 1], vertices[c, 1] - vertices[a, 1]
        uz, vz = vertices[b, 2] - vertices[a, 2], vertices[c, 2] - vertices[a, 2]
        result[t, 0] = 0.5 * (uy * vz - uz * vy)
        result[t, 1] = 0.5 * (uz * vx - ux * vz)
        result[t, 2] = 0.5 * (ux * vy - uy * vx)
    return result


@kernel
def sum_at_corners(values: np.ndarray, triangles: np.ndarray, n_vertices: int) -> np.ndarray:
    """Add each triangle's row of `values`, shape (n_triangles, 3), to its three vertices."""
    result = np.zeros((n_vertices, 3))
    for t in range(len(triangles)):
        for k in range(3):
            for axis in range(3):
                result[triangles[t, k], axis] += values[t, axis]
    return result


def dot_rows(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the dot product of each pair of rows."""
    return np.einsum("...k,...k->...", a, b)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Return the length of each row."""
    return np.sqrt(dot_rows(vectors, vectors))


def normalised(vectors: np.ndarray) -> np.ndarray:
    """Return the rows at unit length. A zero row stays zero."""
    return vectors / np.maximum(lengths(vectors), 1e-30)[..., None]


def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return area-weighted unit normals, shape (n_vertices, 3)."""
    return normalised(sum_at_corners(area_vectors(vertices, triangles), triangles, len(vertices)))


def vertex_areas(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return a third of the area around each vertex, shape (n_vertices,)."""
    third = lengths(area_vectors(vertices, triangles)) / 3
    return np.bincount(triangles.ravel(), np.repeat(third, 3), len(vertices))


@kernel
def _interpolate(
    values: np.ndarray, triangles: np.ndarray, triangle: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    result = np.empty((len(triangle), values.shape[1]))
    for i in range(len(triangle)):
        t = triangle[i]
        for axis in range(values.shape[1]):
            result[i, axis] = (
                weights[i, 0] * values[triangles[t, 0], axis]
                + weights[i, 1] * values[triangles[t, 1], axis]
                + weights[i, 2] * values[triangles[t, 2], axis]
                if t >= 0
                else np.nan
            )
    return result


def interpolate(
    values: np.ndarray, triangles: np.ndarray, triangle: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return per-vertex values, shape (n_vertices, d), at places on the surface.

    A place is a `triangle` index, shape (...), with barycentric `weights`, shape (..., 3).
    The result has shape (..., d), and is NaN where the index is -1.
    """
    flat = _interpolate(values, triangles, triangle.reshape(-1), weights.reshape(-1, 3))
    return flat.reshape(*triangle.shape, values.shape[1])


def spread_points(points: np.ndarray, count: int, density: np.ndarray | None = None) -> np.ndarray:
    """Return the indices of `count` points, each as far as can be from those before it.

    Squared distances are multiplied by `density`, shape (n,), so more points land where it is high.
    """
    return _spread(points, count, np.ones(len(points)) if density is None else density)


@kernel
def _spread(points: np.ndarray, count: int, density: np.ndarray) -> np.ndarray:
    x, y, z = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    gap = np.full(len(points), np.inf)
    chosen = np.zeros(min(count, len(points)), np.int64)
    chosen[0] = np.argmax(density)
    for n in range(1, len(chosen)):
        px, py, pz = x[chosen[n - 1]], y[chosen[n - 1]], z[chosen[n - 1]]
        for i in range(len(points)):
            squared = density[i] * ((x[i] - px) ** 2 + (y[i] - py) ** 2 + (z[i] - pz) ** 2)
            gap[i] = squared if squared < gap[i] else gap[i]
        widest = -1.0
        for i in range(len(points)):
            if gap[i] > widest:
                widest, chosen[n] = gap[i], i
    return chosen


def sphere_directions(count: int) -> np.ndarray:
    """Return unit vectors spread evenly over the sphere, from +z to -z; shape (count, 3)."""
    z = 1 - (2 * np.arange(count) + 1) / count
    angle = np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z]
    )


def closeness(a: np.ndarray, b: np.ndarray, reach: float) -> np.ndarray:
    """Return the Gaussian kernel between two sets of points, shape (len(a), len(b)), in float32."""
    squared = dot_rows(a, a)[:, None] + dot_rows(b, b) - 2 * a @ b.T
    return np.exp(np.maximum(squared * (-1 / reach**2), -25).astype(np.float32))


@kernel
def ring_offsets(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the step from each vertex to the centre of its neighbours, and their spacing."""
    offsets = np.zeros_like(vertices)
    spacing, count = np.zeros(len(vertices)), np.zeros(len(vertices))
    for t in range(len(triangles)):
        for k in range(3):
            v, a, b = triangles[t, k], triangles[t, k - 1], triangles[t, k - 2]
            count[v] += 1
            for axis in range(3):
                offsets[v, axis] += (vertices[a, axis] + vertices[b, axis]) / 2 - vertices[v, axis]
                spacing[v] += (vertices[a, axis] - vertices[b, axis]) ** 2
    for v in range(len(vertices)):
        share = 1 / max(count[v], 1.0)
        spacing[v] = np.sqrt(spacing[v] * share)
        for axis in range(3):
            offsets[v, axis] *= share
    return offsets, spacing
