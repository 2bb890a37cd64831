"""How a template may plausibly deform: a Gaussian process over displacements.

Each term is a Gaussian kernel with a reach and an amplitude in working millimetres. The handful of
amplitudes was tuned on simulated cohorts; no face shape is stored in them.
"""

from typing import NamedTuple

import numpy as np

from lsfm.geometry.measure import closeness, lengths, normalised
from lsfm.geometry.procrustes import procrustes
from lsfm.geometry.surface import Surface

ANY_WAY = {160: 2.0, 80: 1.0, 40: 1.3, 20: 0.4, 10: 0.2}
# Noses, lips and lids vary without dragging the cheeks along.
AT_FEATURES = {40: 0.7, 10: 2.5, 5: 1.5}
OUTWARDS = {80: 1.5, 20: 3.3}  # soft tissue thickens along the smoothed normal, and does not slide
IN_DEPTH = {40: 2.3, 20: 1.5}  # faces only: the profile varies more than the front view
POSE = 10.0  # what the first alignment may have missed, at 50 mm from the centre
SYMMETRY = 0.95  # correlation between mirrored places, where the template is symmetric
OUTWARD_SYMMETRY = 0.8  # times that: a swelling is one-sided
MAX_ASYMMETRY = 0.7  # mean distance from the template to its mirror image


class Mirror(NamedTuple):
    """The reflection in the plane ``normal @ x == offset``."""

    normal: np.ndarray
    offset: float

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points - 2 * (points @ self.normal - self.offset)[:, None] * self.normal


def find_mirror(surface: Surface, samples: np.ndarray) -> Mirror | None:
    """Return the plane in which a surface is symmetric, or None if there is none."""
    centre = samples.mean(axis=0)
    best, least = None, MAX_ASYMMETRY
    for normal in (np.array([1.0, 0, 0]), *np.linalg.svd(samples - centre, full_matrices=False)[2]):
        mirror = Mirror(normal, normal @ centre)
        for _ in range(12):
            image = mirror(samples)
            feet = surface.at(surface.nearest(image))
            turned = procrustes(image, feet, scale=False)(image)
            normal = np.linalg.svd(turned - samples, full_matrices=False)[2][0]
            mirror = Mirror(normal, float(np.mean((turned + samples) @ normal) / 2))
        if (misfit := lengths(feet - image).mean()) < least:
            best, least = mirror, misfit
        if least < 0.3 * MAX_ASYMMETRY:
            break
    return best


def featureness(
    points: np.ndarray, samples: np.ndarray, normals: np.ndarray, landmarks: np.ndarray
) -> np.ndarray:
    """Return how much of a feature each point is on, from 0 to 1, by curvature and landmarks.

    `samples` and their `normals` are spread evenly over the template.
    """
    near = closeness(points, samples, 8)
    bend = 1 - lengths(near @ normals) / near.sum(axis=1)
    curved = np.sqrt(np.clip(bend / max(np.percentile(bend, 92), 1e-3), 0, 1))
    marked = closeness(points, landmarks, 15).max(axis=1) if len(landmarks) else curved
    return 0.4 * curved + 0.6 * marked


def covariance(
    points: np.ndarray,
    feature: np.ndarray,
    samples: np.ndarray,
    normals: np.ndarray,
    mirror: Mirror | None,
    is_face: bool,
) -> np.ndarray:
    """Return the covariance of the displacements of n points, shape (3, n, 3, n), in float32."""
    n = len(points)
    outward = {
        r: normalised(closeness(points, samples, min(0.7 * r, 30)) @ normals) for r in OUTWARDS
    }
    feature_pairs = np.outer(feature, feature).astype(np.float32)
    result = np.zeros((3, n, 3, n), np.float32)
    sides = [(points, np.eye(3), 1.0)]
    if mirror is not None:
        sides.append(
            (mirror(points), np.eye(3) - 2 * np.outer(mirror.normal, mirror.normal), SYMMETRY)
        )
    for others, turn, share in sides:
        share *= 2 / len(sides)
        near = {
            r: np.float32(share) * closeness(points, others, r)
            for r in {*ANY_WAY, *AT_FEATURES, *OUTWARDS, *IN_DEPTH}
        }
        scalar = sum(size**2 * near[r] for r, size in ANY_WAY.items())
        scalar += feature_pairs * sum(size**2 * near[r] for r, size in AT_FEATURES.items())
        for a, b in zip(*np.nonzero(turn)):
            result[a, :, b] += np.float32(turn[a, b]) * scalar
        for r, size in OUTWARDS.items():
            along = (
                size * outward[r].T * np.sqrt(1 if others is points else OUTWARD_SYMMETRY)
            ).astype(np.float32)
            for a in range(3):
                result[a] += (along[a, :, None] * near[r])[:, None] * along
        if is_face:
            result[2, :, 2] += sum(size**2 * near[r] for r, size in IN_DEPTH.items())
    arm = (points - samples.mean(axis=0)) / 50
    moves = [
        arm,
        *(np.cross(axis, arm) for axis in np.eye(3)),
        *(0 * arm + axis for axis in np.eye(3)),
    ]
    pose = (POSE * np.array(moves).transpose(0, 2, 1).reshape(7, -1)).astype(np.float32)
    result += (pose.T @ pose).reshape(result.shape)
    return result
