"""Combining the 2D points of several views into 3D points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lsfm.geometry.images import sample_image
from lsfm.geometry.measure import dot_rows, lengths, normalised
from lsfm.render.view import View

ON_SURFACE = 4.0  # working mm: a view's surface point further from where the rays meet is a miss


class Vote(NamedTuple):
    """The views' verdict on k landmarks.

    Attributes
    ----------
    points : ndarray, shape (k, 3)
    disagreement : ndarray, shape (k,)
        How far the views' rays pass from each point, in working millimetres.
    visible : ndarray, shape (k,)
        The share of views that saw surface there.
    """

    points: np.ndarray
    disagreement: np.ndarray
    visible: np.ndarray


def back_project(view: View, pixels: np.ndarray) -> np.ndarray:
    """Return the surface point at each (x, y) of a view; NaN where there is none."""
    return sample_image(view.xyz, np.ascontiguousarray(pixels, float))


def vote(views: Sequence[View], pixels: Sequence[np.ndarray], scale: float) -> Vote:
    """Combine each view's (x, y) points; `scale` is the scan's length for one working millimetre.

    Where the rays meet is found first. It needs no surface, so it also places a point that lies in
    a hole, and it exposes a view whose ray slipped past a lip onto the teeth.
    """
    origins, directions = np.array(
        [view.camera.rays(p) for view, p in zip(views, pixels)]
    ).swapaxes(0, 1)
    directions = normalised(directions)
    across = np.eye(3) - directions[..., :, None] * directions[..., None, :]
    weights = np.ones(origins.shape[:2])
    for _ in range(4):
        weighted = weights[..., None, None] * across
        meeting = np.linalg.solve(
            weighted.sum(axis=0), (weighted @ origins[..., None]).sum(axis=0)
        )[..., 0]
        miss = lengths((across @ (meeting - origins)[..., None])[..., 0]) / scale
        weights = 1 / np.sqrt(1 + miss**2)
    hits = np.array([back_project(view, p) for view, p in zip(views, pixels)])
    off = np.nan_to_num(lengths(hits - meeting) / scale, nan=1e3)
    fits = 1 / (1 + (off / (ON_SURFACE + 2 * miss.mean(axis=0))) ** 6)
    weights *= fits
    pull = dot_rows(np.nan_to_num(hits - meeting).transpose(1, 2, 0), weights.T[:, None])
    return Vote(
        meeting + pull / (weights.sum(axis=0) + 0.05)[:, None], miss.mean(axis=0), fits.mean(axis=0)
    )
