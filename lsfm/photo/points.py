"""Landmarks in a photo: the schemes that are understood, and what makes them unusable."""

import numpy as np
from numpy.typing import ArrayLike

from lsfm import scheme
from lsfm.errors import LsfmError

PAPER_POINTS = np.setdiff1d(np.arange(17, 68), [60, 64])  # the 49 of Ferrari et al.
SUBSETS = {
    68: np.arange(68),
    66: np.r_[scheme.JAW, PAPER_POINTS],
    51: np.arange(17, 68),
    49: PAPER_POINTS,
}
MOST_PIXELS = 1e9
LEAST_POINTS = 6  # a camera alone takes four

# Each of the 68 points as the mean of some of the 189 of WebMorph's usual template.
WEBMORPH_POINTS = 189
FROM_WEBMORPH = (
    [109], [110, 185], [186], [111], [125], [126], [127], [128], [129],
    [130], [131], [132], [133], [114], [188], [113, 187], [112],
    [71], [72], [73], [74], [75, 76], [77, 78], [79], [80], [81], [82],
    [50, 51, 56, 57], [52, 58], [53, 59], [54, 60], [64], [170], [55], [172], [69],
    [18], [19, 20], [20, 21], [22], [29, 30], [28, 29],
    [23], [24, 25], [25, 26], [27], [32, 33], [31, 32],
    [87], [88], [89], [90], [91], [92], [93], [108], [107], [106], [105], [104],
    [87, 87, 87, 94], [95], [96], [97], [93, 93, 93, 98], [102], [101], [100],
)  # fmt: skip


def as_points(landmarks: ArrayLike) -> np.ndarray:
    """Return a copy of shape (k, 2), in which a missing point is a whole row of NaN."""
    try:
        points = np.array(landmarks, float)
    except (TypeError, ValueError):
        raise LsfmError("landmarks must be numbers, a row of x and y for each") from None
    if points.ndim != 2 or points.shape[1] != 2:
        raise LsfmError(f"a photo's landmarks are rows of x and y, not of shape {points.shape}")
    points[~np.isfinite(points).all(axis=1)] = np.nan
    if (np.abs(points) > MOST_PIXELS).any():
        raise LsfmError(
            "a landmark is too far away to be in any picture; mark missing ones with NaN"
        )
    return points


def in_ibug_order(points: np.ndarray) -> np.ndarray:
    """Return the points of any known scheme as 68 rows, with NaN for those that it lacks."""
    if len(points) == WEBMORPH_POINTS:
        return np.array([points[sources].mean(axis=0) for sources in FROM_WEBMORPH])
    if len(points) not in SUBSETS:
        raise LsfmError(
            f"there are {len(points)} landmarks; give iBUG's 68 with NaN for any that are missing, "
            "its 66, 51 or 49, WebMorph's 189, or as many as the model has"
        )
    complete = np.full((scheme.N_LANDMARKS, 2), np.nan)
    complete[SUBSETS[len(points)]] = points
    return complete


def present_rows(points: np.ndarray) -> np.ndarray:
    """Return which points are there, or raise if they are too few to place a face."""
    rows = np.flatnonzero(np.isfinite(points[:, 0]))
    if len(rows) < LEAST_POINTS:
        raise LsfmError(f"too few landmarks: {len(rows)} are usable, and {LEAST_POINTS} are needed")
    centred = points[rows] - points[rows].mean(axis=0)
    (xx, xy), (_, yy) = centred.T @ centred
    if xx * yy - xy * xy <= 1e-4 * (xx + yy) ** 2:
        raise LsfmError("the landmarks lie on one line, so they are not those of a face")
    return rows
