"""The inside of a mouth, drawn where a new expression parts lips that the photo shows shut."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

UPPER_LIP, LOWER_LIP = [61, 62, 63], [67, 66, 65]
TOOTH_EDGES = np.array([0, 8.3, 14.3, 19.2, 23, 26, 40])  # mm from the middle, seen from the front
TOOTH_SHOWN = 6.5  # mm of the upper teeth below a raised lip
ENAMEL, THROAT = np.array([1, 0.94, 0.88]), np.array([0.2, 0.08, 0.07])


class Lips(NamedTuple):
    """The opening of a mouth in a picture, in a frame that runs from 0 to 1 between its corners.

    Places in the picture are complex numbers, x + iy.
    """

    corner: complex
    span: complex
    upper: Polynomial
    lower: Polynomial

    @classmethod
    def of(cls, landmarks: np.ndarray) -> Lips:
        points = landmarks @ [1, 1j]
        corner, span = points[48], points[54] - points[48] + 1e-9
        lines = [(points[lip] - corner) / span for lip in (UPPER_LIP, LOWER_LIP)]
        # An arch from corner to corner, and a lean: more would follow the landmarks' noise.
        arch, lean = Polynomial([0, 1, -1]), Polynomial([-0.5, 1]) * Polynomial([0, 1, -1])
        curves = []
        for line in lines:
            terms = np.column_stack([arch(line.real), lean(line.real)])
            height, skew = np.linalg.solve(terms.T @ terms + 1e-4 * np.eye(2), line.imag @ terms)
            curves.append(height * arch + skew * lean)
        return cls(corner, span, *curves)

    @property
    def opening(self) -> float:
        """The gap between the middles of the lips, in pixels."""
        return float(self.lower(0.5) - self.upper(0.5)) * abs(self.span)

    @property
    def bounds(self) -> np.ndarray:
        """Four points, shape (4, 2), around all of it."""
        corners = self.corner + self.span * np.array([-0.5j, 1.5j, 1 - 0.5j, 1 + 1.5j])
        return np.column_stack([corners.real, corners.imag])

    def drawn(self, pixels: np.ndarray, pixels_per_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the colour at pixels, as a share of white, and how much of each it covers."""
        places, width = (pixels @ [1, 1j] - self.corner) / self.span, abs(self.span) / pixels_per_mm
        along, soft = np.clip(places.real, 0, 1), max(0.6, 1 / pixels_per_mm)
        below = (places.imag - self.upper(along)) * width
        above = (self.lower(along) - places.imag) * width
        cover = _ramp(np.minimum(below, above) / soft + 0.7) * _ramp((below + above) / soft)
        aside = np.abs(along - 0.5) * width
        gap = np.abs(aside[:, None] - TOOTH_EDGES).min(axis=1)
        length = TOOTH_SHOWN * (1 - 0.5 * (2 * along - 1) ** 2) - 0.9 * np.exp(-gap / 0.7)
        tooth = _ramp((length - below) / soft + 0.5) * (1 - 0.3 * np.exp(-((gap / soft) ** 2)))
        # Both lips shade the teeth, which also curve away into the corners.
        light = (0.45 + 0.55 * _ramp(below / 1.8)) * (0.55 + 0.45 * _ramp(above / 0.9))
        light *= _ramp(1.08 - 1.5 * np.abs(2 * along - 1) ** 2.2)
        return THROAT + (tooth * light)[:, None] * (ENAMEL - THROAT), cover


def _ramp(values: np.ndarray) -> np.ndarray:
    return np.clip(values, 0, 1)
