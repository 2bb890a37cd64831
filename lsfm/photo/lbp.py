"""Histograms of uniform local binary patterns (Ojala et al., 2002)."""

import numpy as np

from lsfm.jit import kernel

N_BINS = 59  # the 58 patterns of eight bits that change at most twice, and one for the rest
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_IS_UNIFORM = np.array(
    [(code ^ (code >> 1 | (code & 1) << 7)).bit_count() <= 2 for code in range(256)]
)
_BIN_OF = np.where(_IS_UNIFORM, np.cumsum(_IS_UNIFORM) - 1, N_BINS - 1).astype(np.uint8)
TIE = 1e-3  # grey levels; rounding in the interpolation must not break a tie


def patterns(grey: np.ndarray, radius: int) -> np.ndarray:
    """Return each pixel's bin, from eight neighbours on a circle of `radius` pixels."""
    (height, width), margin = grey.shape, radius + 1
    padded, codes = np.pad(grey, margin, mode="edge"), np.zeros(grey.shape, np.uint8)
    for bit in range(8):
        place = margin * (1 + 1j) + radius * np.exp(-2j * np.pi * bit / 8)
        (left, s), (top, t) = (divmod(round(float(v), 9), 1) for v in (place.real, place.imag))
        near = padded[int(top) : int(top) + height + 1, int(left) : int(left) + width + 1]
        across = near[:, :-1] + s * np.diff(near, axis=1)
        neighbour = across[:-1] + t * np.diff(across, axis=0)
        codes |= (neighbour >= grey - TIE).astype(np.uint8) << bit
    return _BIN_OF[codes]


def describe(image: np.ndarray, points: np.ndarray, window: int, radius: int) -> np.ndarray:
    """Return the square root of the patterns' shares around each point, one after another.

    `image` is RGB, and `points`, shape (n, 2), are columns and rows. A point that is NaN or off
    the picture gives zeros.
    """
    counts = _count(patterns(image @ LUMA, radius), np.ascontiguousarray(points, float), window)
    return np.sqrt(counts.ravel() / np.float32(window * window))


@kernel
def _count(bins: np.ndarray, points: np.ndarray, window: int) -> np.ndarray:
    counts = np.zeros((len(points), N_BINS), np.float32)
    for i in range(len(points)):
        if abs(points[i, 0]) + abs(points[i, 1]) < 1e9:
            left = int(np.floor(points[i, 0] - window / 2 + 1))
            top = int(np.floor(points[i, 1] - window / 2 + 1))
            for row in range(max(top, 0), min(top + window, bins.shape[0])):
                for column in range(max(left, 0), min(left + window, bins.shape[1])):
                    counts[i, bins[row, column]] += 1
    return counts
