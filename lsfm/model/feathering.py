"""How much a scan's colour counts at each vertex: not at all in a hole, and little beside one.

Without the fade, a colour model shows a seam wherever one of its scans ends.
"""

from functools import cached_property

import numpy as np

from lsfm.jit import kernel
from lsfm.model.passes import FULL_WEIGHT

WIDEST = 0.06  # rings of vertices, over the root of their number: about 12 mm on a face


class Feathering:
    """Gives the weights for meshes with these triangles."""

    def __init__(self, triangles: np.ndarray, n_vertices: int) -> None:
        self._triangles, self._n_vertices = triangles, n_vertices

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray]:
        from lsfm.geometry.laplacian import graph_laplacian

        graph = graph_laplacian(self._triangles, self._n_vertices)
        return graph.indptr, graph.indices

    def __call__(self, observed: np.ndarray | None) -> np.ndarray:
        """Return uint8 of shape (n_vertices,), from 0 where not observed to `FULL_WEIGHT`."""
        weights = np.full(self._n_vertices, FULL_WEIGHT, np.uint8)
        if observed is not None and not observed.all():
            weights *= observed
            if len(self._triangles):
                _fade(weights, *self._links, int(WIDEST * self._n_vertices**0.5))
        return weights


@kernel
def _fade(weights: np.ndarray, starts: np.ndarray, neighbours: np.ndarray, widest: int) -> None:
    """Lower the weights around each hole over about its depth, so that a slit blurs no feature."""
    queue, reached_from = np.empty(len(weights), np.int32), np.full(len(weights), -1, np.int32)
    for seed in range(len(weights)):
        if weights[seed] or reached_from[seed] >= 0:
            continue
        queue[0], reached_from[seed], first, last, n_rim_edges = seed, seed, 0, 1, 0
        while first < last:
            for other in neighbours[starts[queue[first]] : starts[queue[first] + 1]]:
                if weights[other]:
                    n_rim_edges += 1
                elif reached_from[other] != seed:
                    queue[last], reached_from[other], last = other, seed, last + 1
            first += 1
        width, first = min(widest, 4 * last // max(n_rim_edges, 1)), 0
        for ring in range(1, width + 1):
            weight, end = max(FULL_WEIGHT * ring // (width + 1), 1), last
            for vertex in queue[first:end]:
                for other in neighbours[starts[vertex] : starts[vertex + 1]]:
                    if weights[other] and reached_from[other] != seed:
                        weights[other] = min(weights[other], weight)
                        queue[last], reached_from[other], last = other, seed, last + 1
            first = end
