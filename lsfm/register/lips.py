"""Keeping the lips of a template that can open its mouth from crossing or gaping."""

import numpy as np

from lsfm.cache import Arrays
from lsfm.deform.target import Target
from lsfm.geometry.surface import Surface

SHUT = 3.0  # a gap narrower than this is closed if the scan has skin across it
N_STATIONS = 25


def lip_arrays(surface: Surface, lip_side: np.ndarray) -> Arrays:
    """Return the lips' vertices and the two rims of the slit between them; nothing if there is none.

    `lip_side` is 1 at the upper lip's edge and -1 at the lower's, and fades to 0 away from them.
    """
    triangle, corner = np.nonzero(surface.neighbours < 0)
    rim = np.unique(surface.triangles[triangle, corner - 1])
    upper, lower = rim[lip_side[rim] > 0.3], rim[lip_side[rim] < -0.3]
    x = surface.vertices[:, 0]
    if min(len(upper), len(lower)) < 4 or min(np.ptp(x[upper]), np.ptp(x[lower])) < 25:
        return {}
    lips = np.flatnonzero(lip_side)
    return {"upper_rim": upper, "lower_rim": lower, "lips": lips, "lip_share": lip_side[lips] / 2}


def mend_lips(arrays: Arrays, vertices: np.ndarray, target: Target | None = None) -> None:
    """Part lips that cross, in place. Given the target, also close those that it shows closed."""
    if "lips" not in arrays:
        return
    rims = [vertices[arrays[name]] for name in ("upper_rim", "lower_rim")]
    rims = [rim[np.argsort(rim[:, 0])] for rim in rims]
    x = np.linspace(max(rim[0, 0] for rim in rims), min(rim[-1, 0] for rim in rims), N_STATIONS)
    upper, lower = (np.column_stack([np.interp(x, rim[:, 0], column) for column in rim.T]) for rim in rims)
    gap = upper[:, 1] - lower[:, 1]
    closing = np.minimum(gap, 0)
    if target is not None and np.median(gap) < SHUT:
        ahead = np.array([0.0, 0, 1])
        across = target.surface.cast((upper + lower) / 2 + 15 * ahead, -ahead, 17.0).triangle >= 0
        if across.mean() > 0.6:
            closing = gap
    lips = arrays["lips"]
    ends = np.r_[x[0] - 2, x, x[-1] + 2]
    vertices[lips, 1] -= arrays["lip_share"] * np.interp(vertices[lips, 0], ends, np.r_[0, closing, 0])
