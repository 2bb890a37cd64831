"""The linear system of Amberg's energy for fixed matches.

It has four unknowns per vertex and coordinate, and factorising it at every iteration is what makes
the method slow elsewhere. Here it is solved by conjugate gradients, preconditioned by a
Gauss-Seidel sweep each way around an exact solve on a few hundred patches of the mesh.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from lsfm.geometry.cholesky import factorise
from lsfm.geometry.laplacian import graph_laplacian
from lsfm.geometry.measure import spread_points
from lsfm.jit import kernel

PATCH_VERTICES = 60
RIDGE = 1e-9  # holds a loose piece that has no matches where it is


class AffineSystem:
    """Minimises ``sum(weight * |A v - point|²) + sum(penalty * (A_i - A_j)²)`` over the edges.

    The maps A are stored with shape (n_vertices, 4, 3), and `penalty` has one value for each of
    their four rows.
    """

    def __init__(self, vertices: np.ndarray, triangles: np.ndarray) -> None:
        n = len(vertices)
        self.points = np.column_stack([vertices, np.ones(n)])
        laplacian = graph_laplacian(triangles, n)
        links = sp.csr_matrix(sp.diags(laplacian.diagonal()) - laplacian)
        links.eliminate_zeros()
        self.links = links.indptr, links.indices
        seeds = np.unique(spread_points(vertices, max(n // PATCH_VERTICES, 1)))
        owner = dijkstra(links, indices=seeds, min_only=True, return_predecessors=True)[2]
        patches = sp.csr_matrix(
            (1.0 * (owner >= 0), (np.arange(n), np.searchsorted(seeds, owner))), (n, len(seeds))
        )
        blur = sp.identity(n) - sp.diags(0.7 / np.maximum(laplacian.diagonal(), 1)) @ laplacian
        for _ in range(5):
            patches = blur @ patches
        self.spread, self.gather = patches.tocsr(), patches.T.tocsr()
        self.coarse_laplacian = self.gather @ laplacian @ self.spread

    def identity(self) -> np.ndarray:
        """Return the maps that leave every vertex where it is."""
        return np.tile(np.eye(4, 3), (len(self.points), 1, 1))

    def apply(self, affine: np.ndarray) -> np.ndarray:
        """Return the vertices under their maps."""
        return np.einsum("nk,nkd->nd", self.points, affine)

    def coarse_solver(self, penalty: np.ndarray, weight: np.ndarray) -> Any:
        """Return the factorised system on the patches. It serves for similar weights too."""
        system = sp.kron(self.coarse_laplacian, sp.diags(penalty))
        for a in range(4):
            for b in range(a + 1):
                block = self.gather @ (
                    sp.diags(weight * self.points[:, a] * self.points[:, b]) @ self.spread
                )
                where = np.zeros((4, 4))
                where[a, b] = where[b, a] = 1
                system = system + sp.kron(block, sp.coo_matrix(where))
        return factorise(system + 1e-7 * sp.identity(system.shape[0]))

    def solve(
        self,
        penalty: np.ndarray,
        weight: np.ndarray,
        pull: np.ndarray,
        start: np.ndarray,
        coarse: Any,
        accuracy: float = 0.02,
    ) -> np.ndarray:
        """Return the best maps, with the error of `start` cut to the share `accuracy`.

        `pull`, shape (n, 3), is each vertex's point times its weight.
        """
        system = *self.links, self.points, weight, penalty

        def precondition(right: np.ndarray) -> np.ndarray:
            guess = np.zeros_like(right)
            _sweep(*system, right, guess, False)
            rest = self.gather @ (right - _multiply(*system, guess)).reshape(len(right), 12)
            step = coarse.solve(rest.reshape(-1, 3)).reshape(-1, 12)
            guess += (self.spread @ step).reshape(right.shape)
            _sweep(*system, right, guess, True)
            return guess

        affine = start.copy()
        residual = (
            self.points[:, :, None] * pull[:, None] + RIDGE * start - _multiply(*system, start)
        )
        direction = precondition(residual)
        energy = first_energy = np.vdot(residual, direction)
        for _ in range(200):
            if energy <= accuracy**2 * first_energy + 1e-24:
                break
            change = _multiply(*system, direction)
            length = energy / np.vdot(direction, change)
            affine += length * direction
            residual -= length * change
            better = precondition(residual)
            energy, before = np.vdot(residual, better), energy
            direction = better + energy / before * direction
        return affine


@kernel
def _neighbour_sum(
    start: np.ndarray, neighbour: np.ndarray, x: np.ndarray, i: int, total: np.ndarray
) -> None:
    for k in range(12):
        total[k] = 0.0
    for p in range(start[i], start[i + 1]):
        for k in range(12):
            total[k] += x[neighbour[p], k]


@kernel
def _multiply(
    start: np.ndarray,
    neighbour: np.ndarray,
    points: np.ndarray,
    weight: np.ndarray,
    penalty: np.ndarray,
    x: np.ndarray,
) -> np.ndarray:
    result, flat, total = np.empty_like(x), x.reshape(-1, 12), np.empty(12)
    for i in range(len(x)):
        _neighbour_sum(start, neighbour, flat, i, total)
        degree = start[i + 1] - start[i]
        for d in range(3):
            moved = 0.0
            for k in range(4):
                moved += points[i, k] * x[i, k, d]
            for k in range(4):
                bending = penalty[k] * (degree * x[i, k, d] - total[3 * k + d])
                result[i, k, d] = bending + weight[i] * points[i, k] * moved + RIDGE * x[i, k, d]
    return result


@kernel
def _sweep(
    start: np.ndarray,
    neighbour: np.ndarray,
    points: np.ndarray,
    weight: np.ndarray,
    penalty: np.ndarray,
    right: np.ndarray,
    x: np.ndarray,
    backwards: bool,
) -> None:
    flat, total, give = x.reshape(-1, 12), np.empty(12), np.empty(4)
    for step in range(len(x)):
        i = len(x) - 1 - step if backwards else step
        _neighbour_sum(start, neighbour, flat, i, total)
        # The vertex's block is a diagonal plus rank one, so Sherman and Morrison invert it.
        leverage = 0.0
        for k in range(4):
            give[k] = 1 / (penalty[k] * max(start[i + 1] - start[i], 1) + RIDGE)
            leverage += give[k] * points[i, k] ** 2
        share = weight[i] / (1 + weight[i] * leverage)
        for d in range(3):
            moved = 0.0
            for k in range(4):
                x[i, k, d] = give[k] * (right[i, k, d] + penalty[k] * total[3 * k + d])
                moved += points[i, k] * x[i, k, d]
            for k in range(4):
                x[i, k, d] -= give[k] * points[i, k] * share * moved
