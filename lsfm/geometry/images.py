"""Sampling and blurring images of any depth, in which NaN marks what is not there."""

import numpy as np

from lsfm.jit import kernel


def pixel_grid(size: tuple[int, ...]) -> np.ndarray:
    """Return every (column, row) of an image of this height and width, row by row; shape (n, 2)."""
    return np.indices(size)[::-1].reshape(2, -1).T.astype(float, order="C")


@kernel
def sample_image(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Interpolate an image, shape (height, width, d), at (column, row); its edges extend."""
    height, width, depth = image.shape
    result = np.full((len(pixels), depth), np.nan)
    for i in range(len(pixels)):
        if abs(pixels[i, 0]) + abs(pixels[i, 1]) < np.inf:  # fast math drops isfinite
            x = min(max(pixels[i, 0], 0.0), width - 1.0)
            y = min(max(pixels[i, 1], 0.0), height - 1.0)
            left, top = int(x), int(y)
            right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
            s, t = x - left, y - top
            for k in range(depth):
                above = (1 - s) * image[top, left, k] + s * image[top, right, k]
                below = (1 - s) * image[bottom, left, k] + s * image[bottom, right, k]
                result[i, k] = (1 - t) * above + t * below
    return result


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """Blur an image of shape (height, width, d) without spreading its NaN."""
    from scipy import ndimage

    known = np.isfinite(image)
    total, weight = (
        ndimage.gaussian_filter(x, (sigma, sigma, 0), truncate=2.5)
        for x in (np.where(known, image, 0), known * 1.0)
    )
    return np.where(known, total / (weight + 1e-9), np.nan)
