"""Least-squares alignment by rotation, shift and scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Similarity:
    """The map ``x -> scale * rotation @ x + shift``. Call it on points of shape (..., 3)."""

    rotation: np.ndarray
    scale: float
    shift: np.ndarray

    @classmethod
    def scaling(cls, scale: float = 1.0) -> Similarity:
        """Return a pure change of scale about the origin."""
        return cls(np.eye(3), scale, np.zeros(3))

    @classmethod
    def of_step(cls, step: np.ndarray) -> Similarity:
        """Return the small change of pose for the seven numbers of `pose_slopes`."""
        turn = nearest_rotation(np.eye(3) + np.cross(np.eye(3), step[:3]))
        return cls(turn, float(np.exp(step[6])), step[3:6])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        moved = points @ (self.scale * self.rotation.T)
        moved += self.shift
        return moved

    def inverse(self) -> Similarity:
        """Return the map that undoes this one."""
        back = self.rotation.T
        return Similarity(back, 1 / self.scale, -back @ self.shift / self.scale)

    def then(self, other: Similarity) -> Similarity:
        """Return the map that applies this one and then `other`."""
        return Similarity(
            other.rotation @ self.rotation, other.scale * self.scale, other(self.shift)
        )


def pose_slopes(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return how far each point goes along its direction per unit of turn, shift and log scale.

    Both arguments have shape (n, 3), and the result (n, 7).
    """
    return np.column_stack(
        [np.cross(points, directions), directions, np.einsum("nd,nd->n", points, directions)]
    )


def centroid_size(points: np.ndarray) -> float:
    """Return the root-mean-square distance of points, shape (n, 3), from their centroid."""
    centred = points - np.full(len(points), 1 / len(points)) @ points
    return float(np.sqrt(np.vdot(centred, centred) / len(points)))


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """Return the rotation that is nearest to a 3 x 3 matrix."""
    left, _, right = np.linalg.svd(matrix)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return left @ right


def procrustes(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None, *, scale: bool = True
) -> Similarity:
    """Return the similarity that best carries `source` onto `target`. It never mirrors.

    Parameters
    ----------
    source, target : ndarray, shape (n, 3)
    weights : ndarray, shape (n,), optional
    scale : bool
        Match the two sizes. This is the symmetric estimate, the ratio of centroid sizes: unlike
        the regression estimate it does not shrink with the misfit, and swapping the arguments
        gives the inverse.
    """
    share = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_centre, target_centre = share @ source, share @ target
    a, b = source - source_centre, target - target_centre
    weighted = b * share[:, None]
    rotation = nearest_rotation(weighted.T @ a)
    factor = float(np.sqrt(np.vdot(weighted, b) / np.vdot(a * share[:, None], a))) if scale else 1.0
    return Similarity(rotation, factor, target_centre - factor * rotation @ source_centre)


def robust_procrustes(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None, *, scale: bool = True
) -> Similarity:
    """Like `procrustes`, but rows with NaN are left out and gross outliers count for little."""
    known = np.isfinite(source).all(axis=1) & np.isfinite(target).all(axis=1)
    source, target = source[known], target[known]
    prior = np.ones(len(source)) if weights is None else weights[known] + 1e-9
    fit = procrustes(source, target, prior, scale=scale)
    for _ in range(4):
        misfit = np.linalg.norm(fit(source) - target, axis=1)
        cutoff = 3 * np.median(misfit) + 1e-300
        fit = procrustes(source, target, prior / (1 + (misfit / cutoff) ** 4), scale=scale)
    return fit
