"""Square windows on a photo, at any place, scale and angle."""

from typing import NamedTuple

import numpy as np

from lsfm.geometry.images import sample_image


class Window(NamedTuple):
    """A square of `pixels` a side. Places in the photo are complex numbers, x + iy.

    Attributes
    ----------
    middle : complex
    step : complex
        What one pixel to the right in the window is in the photo.
    pixels : int
    """

    middle: complex
    step: complex
    pixels: int

    @classmethod
    def around(cls, points: np.ndarray, pixels: int) -> "Window":
        """Return the upright window that just holds points of shape (n, 2)."""
        x, y = points[:, 0].copy(), points[:, 1].copy()
        low = complex(x.min(), y.min())
        extent = complex(x.max(), y.max()) - low
        return cls(low + extent / 2, max(extent.real, extent.imag, 1e-9) / (pixels - 3), pixels)

    def to_photo(self, points: np.ndarray) -> np.ndarray:
        """Carry points, shape (n, 2), from the window to the photo."""
        return _pairs(self.middle + self.step * (_numbers(points) - self._half))

    def from_photo(self, points: np.ndarray) -> np.ndarray:
        """Carry points, shape (n, 2), from the photo to the window."""
        return _pairs((_numbers(points) - self.middle) * (1 / self.step) + self._half)

    @property
    def _half(self) -> complex:
        return (1 + 1j) * (self.pixels - 1) / 2


def matching_window(wanted: np.ndarray, points: np.ndarray, pixels: int) -> Window:
    """Return the window that brings a photo's points, shape (k, 2), nearest to `wanted` in it."""
    inside, outside = _numbers(wanted), _numbers(points)
    inside, outside = inside[np.isfinite(outside)], outside[np.isfinite(outside)]
    a, b = inside - inside.mean(), outside - outside.mean()
    step = np.vdot(a, b) / np.vdot(a, a)
    return Window(
        outside.mean() + step * ((1 + 1j) * (pixels - 1) / 2 - inside.mean()), step, pixels
    )


def reduced(image: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the part of a picture under a window, averaged down to about the window's detail.

    Also returns the place in the picture of the part's first pixel, and the size of its pixels.
    """
    from PIL import Image

    corners = window.to_photo(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * window.pixels)
    last = np.array(image.shape[1::-1]) - 1
    margin = 2 * abs(window.step) + 2
    left, top = np.clip(corners.min(axis=0) - margin, 0, last).astype(int)
    right, bottom = np.clip(corners.max(axis=0) + margin, 0, last).astype(int) + 1
    # Skipping pixels first keeps the cost the same for any size of photo.
    stride = max(int(abs(window.step) / 2), 1)
    factor = max(int(abs(window.step) / stride + 0.3), 1)
    part = np.array(Image.fromarray(image[top:bottom:stride, left:right:stride]).reduce(factor))
    return part, np.array([left, top]) + stride * (factor - 1) / 2, stride * factor


def sample(image: np.ndarray, window: Window, points: np.ndarray) -> np.ndarray:
    """Return a picture's colours at points, shape (n, 2), as sharp as suits their window."""
    part, origin, size = reduced(image, window)
    return sample_image(part, (points - origin) / size)


def cut_out(image: np.ndarray, window: Window) -> np.ndarray:
    """Return what a window shows, as RGB of uint8. Beyond the picture its edge is drawn out."""
    grid = np.indices((window.pixels, window.pixels), float)[::-1].reshape(2, -1).T
    colours = sample(image, window, window.to_photo(grid))
    return (colours + 0.5).astype(np.uint8).reshape(window.pixels, window.pixels, 3)


def _numbers(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points[:, :2], float).view(complex)[:, 0]


def _pairs(numbers: np.ndarray) -> np.ndarray:
    return numbers.view(float).reshape(-1, 2)
