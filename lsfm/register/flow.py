"""TV-L1 optical flow on images of several channels. scikit-image's takes only one."""

import numpy as np
from scipy import ndimage

from lsfm.geometry.images import blurred, pixel_grid, sample_image
from lsfm.jit import kernel

LEVELS, WARPS, ITERATIONS = 3, 4, 60


def optical_flow(reference: np.ndarray, moving: np.ndarray, attachment: float) -> np.ndarray:
    """Return the (x, y) shift at each pixel such that ``moving(p + shift)`` is ``reference(p)``.

    It minimises the total variation of the shift plus `attachment` times the absolute difference
    in each channel, from coarse to fine, with a median filter after each warp as in the improved
    algorithm of Wedel et al.

    Parameters
    ----------
    reference, moving : ndarray, shape (height, width, channels)
        NaN where there is nothing to compare.
    """
    flow = None
    for level in reversed(range(LEVELS)):
        fixed, image = (_shrunk(x, 2**level) for x in (reference, moving))
        pixels = pixel_grid(fixed.shape[:2])
        flow = (
            np.zeros((*fixed.shape[:2], 2))
            if flow is None
            else 2 * sample_image(flow, pixels / 2).reshape(*fixed.shape[:2], 2)
        )
        for _ in range(WARPS):
            warped = sample_image(image, pixels + flow.reshape(-1, 2)).reshape(fixed.shape)
            slope = np.stack(np.gradient((warped + fixed) / 2, axis=(1, 0)), axis=3)
            offset = warped - fixed - (slope * flow[:, :, None]).sum(axis=3)
            slope[np.isnan(offset)] = 0
            _primal_dual(flow, slope, np.nan_to_num(offset), attachment, ITERATIONS)
            flow = ndimage.median_filter(flow, (3, 3, 1))
    assert flow is not None
    return flow


def _shrunk(image: np.ndarray, step: int) -> np.ndarray:
    return np.ascontiguousarray(blurred(image, 0.6 * step)[::step, ::step])


@kernel
def _primal_dual(
    flow: np.ndarray, slope: np.ndarray, offset: np.ndarray, attachment: float, iterations: int
) -> None:
    """Run Chambolle and Pock's iteration on the linearised energy, with a step size per pixel."""
    height, width, channels = offset.shape
    ahead, data = flow.copy(), np.zeros_like(offset)
    across, down = np.zeros((height, width + 1, 2)), np.zeros((height + 1, width, 2))
    for _ in range(iterations):
        for y in range(height):
            for x in range(width):
                for k in range(2):
                    a = (
                        across[y, x + 1, k]
                        + (ahead[y, min(x + 1, width - 1), k] - ahead[y, x, k]) / 2
                    )
                    b = (
                        down[y + 1, x, k]
                        + (ahead[min(y + 1, height - 1), x, k] - ahead[y, x, k]) / 2
                    )
                    length = max(np.sqrt(a * a + b * b), 1.0)
                    across[y, x + 1, k], down[y + 1, x, k] = a / length, b / length
                for c in range(channels):
                    sx, sy = slope[y, x, c, 0], slope[y, x, c, 1]
                    residual = offset[y, x, c] + sx * ahead[y, x, 0] + sy * ahead[y, x, 1]
                    data[y, x, c] = min(
                        max(data[y, x, c] + residual / (abs(sx) + abs(sy) + 1e-6), -1.0), 1.0
                    )
        for y in range(height):
            for x in range(width):
                for k in range(2):
                    force = (
                        across[y, x + 1, k] - across[y, x, k] + down[y + 1, x, k] - down[y, x, k]
                    )
                    inertia = 4.0
                    for c in range(channels):
                        force -= attachment * slope[y, x, c, k] * data[y, x, c]
                        inertia += attachment * abs(slope[y, x, c, k])
                    flow[y, x, k] += force / inertia
                    ahead[y, x, k] = flow[y, x, k] + force / inertia
