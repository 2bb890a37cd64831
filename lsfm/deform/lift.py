"""Carrying a smooth field from a few samples to every vertex."""

import numpy as np

from lsfm.cache import Arrays
from lsfm.jit import kernel

NEAREST = 14  # samples for each point: its own and about two rings around that


def lift_arrays(samples: np.ndarray, points: np.ndarray) -> Arrays:
    """Return each point's nearest samples, and moving least-squares weights for them."""
    from scipy.spatial import KDTree

    distance, index = KDTree(samples).query(points, min(NEAREST + 1, len(samples)))
    radius, distance, index = distance[:, -1:] * 1.0001, distance[:, :-1], index[:, :-1]
    weight = (1 - (distance / radius) ** 2) ** 3  # zero where a sample drops out, so no seams
    basis = np.dstack(
        [np.ones(index.shape), (samples[index] - points[:, None]) / radius[..., None]]
    )
    weighted = basis * weight[..., None]
    # The samples lie on a sheet, so the slope across it needs holding down.
    moments = (
        weighted.transpose(0, 2, 1) @ basis
        + np.diag([0, 1, 1, 1]) * 0.003 * weight.sum(axis=1)[:, None, None]
    )
    first = np.linalg.solve(moments, np.broadcast_to(np.eye(4)[:, :1], (len(points), 4, 1)))
    return {
        "lift_index": index.astype(np.uint16),
        "lift_weight": (weighted @ first)[..., 0].astype(np.float32),
    }


def lift(arrays: Arrays, field: np.ndarray) -> np.ndarray:
    """Return a field at the samples, shape (n_samples, 3), at the points of `lift_arrays`."""
    return _gather(arrays["lift_index"], arrays["lift_weight"], field)


@kernel
def _gather(index: np.ndarray, weight: np.ndarray, field: np.ndarray) -> np.ndarray:
    result = np.empty((len(index), 3))
    for i in range(len(index)):
        x = y = z = 0.0
        for k in range(index.shape[1]):
            j, w = index[i, k], weight[i, k]
            x, y, z = x + w * field[j, 0], y + w * field[j, 1], z + w * field[j, 2]
        result[i, 0], result[i, 1], result[i, 2] = x, y, z
    return result
