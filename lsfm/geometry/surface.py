"""Closest points and ray hits on a triangle mesh."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lsfm.geometry.boxtree import BoxTree, build_tree, first_hits, nearest_places
from lsfm.geometry.measure import interpolate, vertex_normals
from lsfm.geometry.topology import triangle_neighbours
from lsfm.jit import plain


class Places(NamedTuple):
    """Points on a mesh: a triangle each (-1 for none), and its three barycentric weights."""

    triangle: np.ndarray
    weights: np.ndarray

    def carry(self, fields: np.ndarray, triangles: np.ndarray) -> np.ndarray:
        """Return fields of shape (..., n_vertices, 3) at these n places; shape (..., n, 3)."""
        return np.einsum("nc,...ncd->...nd", self.weights, fields[..., triangles[self.triangle], :])


class Surface:
    """A triangle mesh, ready to be searched. What a search needs is built on first use.

    Parameters
    ----------
    vertices : ndarray, shape (n_vertices, 3)
    triangles : ndarray of int, shape (n_triangles, 3)
    """

    def __init__(self, vertices: np.ndarray, triangles: np.ndarray) -> None:
        self.vertices = plain(vertices)
        self.triangles = plain(triangles, np.int32)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """The triangle across the edge opposite each corner, or -1; shape (n_triangles, 3)."""
        return triangle_neighbours(self.triangles, len(self.vertices))

    @cached_property
    def normals(self) -> np.ndarray:
        """Unit normals, shape (n_vertices, 3)."""
        return vertex_normals(self.vertices, self.triangles)

    @cached_property
    def _tree(self) -> BoxTree:
        return build_tree(self.vertices, self.triangles)

    def nearest(
        self,
        points: np.ndarray,
        *,
        reach: float = np.inf,
        hints: np.ndarray | None = None,
        good_enough: float = 0.0,
    ) -> Places:
        """Return the place nearest to each point.

        Parameters
        ----------
        points : ndarray, shape (n, 3)
        reach : float
            Look no further than this.
        hints : ndarray of int32, shape (n,), optional
            A triangle near each answer, such as the last search's, or -1.
        good_enough : float
            Each search starts by walking over the mesh from its hint. A walk that ends straight
            below the point and nearer than this is taken at its word, which is ten times as fast
            as proving that no other sheet is nearer. With 0 the result is exact.
        """
        return Places(
            *nearest_places(
                self._tree,
                self.vertices,
                self.triangles,
                self.neighbours,
                plain(points),
                np.full(len(points), -1, np.int32) if hints is None else hints,
                float(reach),
                float(good_enough),
            )
        )

    def cast(self, origins: np.ndarray, directions: np.ndarray, reach: float = np.inf) -> Places:
        """Return where rays from `origins`, (n, 3), first hit, within `reach` of their lengths."""
        origins, directions = plain(origins), plain(np.broadcast_to(directions, origins.shape))
        return Places(
            *first_hits(
                self._tree, self.vertices, self.triangles, origins, directions, float(reach)
            )
        )

    def at(self, places: Places, values: np.ndarray | None = None) -> np.ndarray:
        """Return positions, or other `values` of shape (n_vertices, d), at places; NaN for none."""
        values = self.vertices if values is None else plain(values)
        return interpolate(values, self.triangles, *places)
