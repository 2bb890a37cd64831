"""Colours for the simulated head: skin, lips, brows, lashes, eyes and teeth."""

from functools import cache

import numpy as np

from lsfm import scheme
from lsfm.geometry.measure import lengths
from lsfm.simulate.head import PARTS, Head

LIGHT_SKIN, DARK_SKIN = np.array([0.92, 0.76, 0.67]), np.array([0.33, 0.21, 0.15])


def paint(head: Head, tone: float, rng: np.random.Generator) -> np.ndarray:
    """Return a colour per vertex, from 0 to 1. `tone` runs from 0 (light skin) to 1 (dark)."""
    part, lip_depth, lash_gap, iris_gap = _regions(head)
    x, y, z = np.abs(head.mean.vertices[:, 0]), *head.mean.vertices[:, 1:].T
    skin = ((1 - tone) * LIGHT_SKIN + tone * DARK_SKIN) * rng.normal(1, 0.025, 3)
    hair = skin * rng.uniform(0.15, 0.8)
    colours = np.tile(skin, (len(x), 1))

    def cover(depth: np.ndarray, softness: float, tint: np.ndarray) -> None:
        near = np.flatnonzero(depth > -softness)
        share = np.minimum(0.5 + 0.5 * depth[near] / softness, 1)[:, None]
        colours[near] += share * (tint - colours[near])

    redness = rng.uniform(0.08, 0.36)
    cover(
        lip_depth + rng.normal(0, 0.6),
        rng.uniform(0.5, 2),
        skin * (1 - redness * np.array([0.3, 1, 0.85])),
    )
    # Brow hair lies where it likes, so it is no guide to the landmarks below it.
    brow = rng.normal(18, 3) - rng.uniform(0.003, 0.014) * (x - 31) ** 2
    brow_depth = np.minimum(
        rng.uniform(2, 5) - np.abs(y - brow), rng.uniform(19, 24) - np.abs(x - 31)
    )
    cover(np.where(z > -25, brow_depth, -9), 2, hair)
    cover(
        rng.uniform(0.3, 1.8) * np.where(y > -2, 1, 0.4) - lash_gap, 0.9, hair * rng.uniform(0.4, 1)
    )
    colours[part == PARTS.index("tongue")] = [0.45, 0.18, 0.18]
    colours[part == PARTS.index("teeth")] = [0.85, 0.82, 0.75]
    colours[part == PARTS.index("eyes")] = rng.uniform(0.5, 0.9) * np.array([1, 0.94, 0.9])
    cover(rng.uniform(5.3, 6.5) - iris_gap, 0.8, rng.uniform(0.1, 0.4) * rng.uniform(0.7, 1, 3))
    cover(2.2 - iris_gap, 0.8, np.full(3, 0.04))
    return np.clip(colours, 0, 1)


@cache
def _regions(head: Head) -> tuple[np.ndarray, ...]:
    """Return each vertex's part, its depth inside the lips, and its gaps to lashes and pupil."""
    from scipy.spatial import KDTree

    points, marks = head.mean.vertices, head.mean.at(head.landmarks)
    x, y, z = np.abs(points[:, 0]), points[:, 1], points[:, 2]
    part = np.zeros(len(points), int)
    part[head.triangles] = head.part[:, None]
    upper, lower = (
        np.interp(x, *marks[chain, :2].T) for chain in ([51, 52, 53, 54], [57, 56, 55, 54])
    )
    lip_depth = np.minimum.reduce([upper - y, y - lower, marks[54, 0] - x, z + 20])
    eye = marks[scheme.LEFT_EYE]
    along = np.linspace(0, 1, 40)[:, None] ** np.arange(3, -1, -1)
    lids = [
        along @ np.polyfit([0, 0.35, 0.7, 1], eye[chain], 3)
        for chain in ([0, 1, 2, 3], [0, 5, 4, 3])
    ]
    lash_gap = KDTree(np.vstack(lids)).query(np.column_stack([x, y, z]), distance_upper_bound=9)[0]
    is_eye = part == PARTS.index("eyes")
    iris_gap = lengths(np.column_stack([x - x[is_eye].mean(), y]))
    return part, lip_depth, lash_gap, np.where(is_eye & (z > 0), iris_gap, np.inf)
