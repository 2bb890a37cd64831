"""Keeping a template's lips from crossing or gaping."""

import numpy as np

from lsfm.cache import Arrays
from lsfm.deform.target import Target
from lsfm.geometry.surface import Surface

SHUT = 3.0  # a gap narrower than this is closed if the scan has skin across it
N_STATIONS = 25
STEP, SEARCH, FLANK = 0.3, 7, 5  # the lip line is sought in so many steps each way, against flanks


def lip_arrays(surface: Surface, lip_side: np.ndarray) -> Arrays:
    """Return the lips' vertices and the two rims along which they meet; nothing without lips.

    `lip_side` is 1 at the upper lip's edge and -1 at the lower's, and fades to 0 away from them.
    Between the rims a template has either a slit or a row of triangles.
    """
    from lsfm.geometry.laplacian import fill_unknown, graph_laplacian

    sides = lip_side[surface.triangles]
    across = surface.triangles[(sides.max(axis=1) > 0.3) & (sides.min(axis=1) < -0.3)]
    triangle, corner = np.nonzero(surface.neighbours < 0)
    rim = np.union1d(surface.triangles[triangle, corner - 1], across)
    upper, lower = rim[lip_side[rim] > 0.3], rim[lip_side[rim] < -0.3]
    x = surface.vertices[:, 0]
    if min(len(upper), len(lower)) < 4 or min(np.ptp(x[upper]), np.ptp(x[lower])) < 25:
        return {}
    lips, is_slit = np.flatnonzero(lip_side), len(across) < 0.3 * len(upper)
    arrays = {"upper_rim": upper, "lower_rim": lower, "lips": lips, "lip_side": lip_side[lips]}
    flush = fill_unknown(
        graph_laplacian(surface.triangles, len(x)), surface.vertices, np.abs(lip_side) < 0.97
    )
    top, bottom = _rims(arrays, surface.vertices)
    return arrays | {
        "shut_gap": np.array(0.0 if is_slit else max(np.median(top[:, 1] - bottom[:, 1]), 0.2)),
        "groove": np.maximum(flush - surface.vertices, 0)[lips, 2] * (not is_slit),
    }


def mend_lips(arrays: Arrays, vertices: np.ndarray, target: Target, *, settled: bool) -> None:
    """Part lips that cross, and close them on the scan's own lip line if it has one, in place."""
    if "lips" not in arrays or (settled and arrays["shut_gap"]):
        return
    upper, lower = _rims(arrays, vertices)
    gap = upper[:, 1] - lower[:, 1] - arrays["shut_gap"]
    closing, lift = np.minimum(gap, 0), np.zeros(N_STATIONS)
    lips, side = arrays["lips"], arrays["lip_side"]
    if np.median(gap) < SHUT and (found := _lip_line(target, (upper + lower) / 2)) is not None:
        closing, lift = gap, found
    else:  # skin across an open mouth hangs from the lips' edges, and not from behind them
        vertices[lips, 2] += arrays["groove"]
    ends = np.r_[upper[0, 0] - 3, upper[:, 0], upper[-1, 0] + 3]
    closing, lift = (
        np.interp(vertices[lips, 0], ends, np.r_[0, values, 0]) for values in (closing, lift)
    )
    vertices[lips, 1] += np.abs(side) * lift - side * closing / 2


def _rims(arrays: Arrays, vertices: np.ndarray) -> list[np.ndarray]:
    """Return the upper and the lower rim at the same stations from corner to corner."""
    rims = [vertices[arrays[name]] for name in ("upper_rim", "lower_rim")]
    left, right = max(rim[:, 0].min() for rim in rims), min(rim[:, 0].max() for rim in rims)
    x = np.linspace(left, right, N_STATIONS)
    near = [np.exp(-np.minimum(((x[:, None] - rim[:, 0]) / 1.5) ** 2, 500)) for rim in rims]
    return [
        np.column_stack([x, w @ rim[:, 1:] / w.sum(axis=1, keepdims=True)])
        for w, rim in zip(near, rims)
    ]


def _lip_line(target: Target, seam: np.ndarray) -> np.ndarray | None:
    """Return how far above each point of the seam the scan's lips meet; None if they do not.

    They meet in a groove. Colour only sharpens it: a dark line counts where the surface is hollow
    too, so lip liner and moustache shadows do not.
    """
    offsets = STEP * np.arange(-SEARCH - FLANK, SEARCH + FLANK + 1)
    origins = (seam[:, None] + offsets[:, None] * [0, 1, 0] + [0, 0, 15]).reshape(-1, 3)
    places = target.surface.cast(origins, np.array([0.0, 0, -1]), 19.0)
    depth = -target.surface.at(places)[:, 2].reshape(len(seam), -1)
    if np.isfinite(depth).all(axis=1).mean() < 0.5:
        return None

    def above_flanks(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(
            values[:, FLANK:-FLANK] - (values[:, : -2 * FLANK] + values[:, 2 * FLANK :]) / 2
        )

    darkness = -np.log(target.scan.colours_at(places).mean(axis=1) + 0.04).reshape(depth.shape)
    groove = np.clip(above_flanks(depth), 0, 2) * (1 + 2 * np.clip(above_flanks(darkness), 0, 0.5))
    along = np.exp(-((np.subtract.outer(*[np.arange(len(seam))] * 2) / 1.8) ** 2))
    weight = along @ groove**4 + 1e-3
    return weight @ offsets[FLANK:-FLANK] / weight.sum(axis=1)
