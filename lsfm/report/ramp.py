"""The colours that stand for numbers, in pictures and in their keys."""

import numpy as np
from numpy.typing import ArrayLike

# From nothing wrong to much wrong. Lightness falls all the way, so it reads without colour vision.
RAMP = np.array([[236, 240, 238], [252, 214, 110], [240, 128, 60], [196, 40, 70], [110, 20, 110]])


def ramp(shares: ArrayLike) -> np.ndarray:
    """Return red, green and blue from 0 to 1, along a new last axis, for numbers from 0 to 1."""
    stops = np.linspace(0, 1, len(RAMP))
    return np.stack([np.interp(np.asarray(shares), stops, tint / 255) for tint in RAMP.T], axis=-1)


def css_colours(shares: ArrayLike) -> list[str]:
    """Return the same colours as ``#rrggbb``."""
    return ["#" + bytes(rgb).hex() for rgb in (255 * ramp(shares)).round().astype(np.uint8)]
