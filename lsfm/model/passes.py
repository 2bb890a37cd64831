"""The compiled loops that run over every vertex of every mesh in a cohort.

Rows hold x1, y1, z1, x2, ... in single precision, or red, green, blue and the colour's weight
in bytes. All sums are in double precision, and in the order of `rows`.
"""

import numpy as np

from lsfm.jit import kernel

FULL_WEIGHT = 32  # sums of weighted bytes then fit 32 bits for 250,000 scans


@kernel
def normalise(points: np.ndarray, row: np.ndarray) -> tuple[np.ndarray, float]:
    """Fill a row with flat points, centred and of size 1, and return their centre and size."""
    n, x, y, z, squares = len(points) // 3, 0.0, 0.0, 0.0, 0.0
    for v in range(n):
        x += points[3 * v] - points[0]  # from one of them, so that equal points sum to zero
        y += points[3 * v + 1] - points[1]
        z += points[3 * v + 2] - points[2]
    centre = np.array([points[0] + x / n, points[1] + y / n, points[2] + z / n])
    x, y, z = centre
    for v in range(n):
        squares += (
            (points[3 * v] - x) ** 2 + (points[3 * v + 1] - y) ** 2 + (points[3 * v + 2] - z) ** 2
        )
    size = np.sqrt(squares / n)
    for v in range(n):
        row[3 * v] = (points[3 * v] - x) / size
        row[3 * v + 1] = (points[3 * v + 1] - y) / size
        row[3 * v + 2] = (points[3 * v + 2] - z) / size
    return centre, size


@kernel
def pack_colours(colours: np.ndarray, weights: np.ndarray, row: np.ndarray) -> None:
    """Fill a row of bytes with flat colours from 0 to 1, and a weight for each vertex."""
    for v in range(len(weights)):
        for c in range(3):
            row[4 * v + c] = np.uint8(colours[3 * v + c] * np.float32(255) + np.float32(0.5))
        row[4 * v + 3] = weights[v]


@kernel
def cross_products(row: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Return ``shape.T @ reference``, where `planes` is ``reference.T``."""
    xx = xy = xz = yx = yy = yz = zx = zy = zz = 0.0
    for v in range(planes.shape[1]):
        x, y, z = row[3 * v], row[3 * v + 1], row[3 * v + 2]
        a, b, c = planes[0, v], planes[1, v], planes[2, v]
        xx, xy, xz = xx + x * a, xy + x * b, xz + x * c
        yx, yy, yz = yx + y * a, yy + y * b, yz + y * c
        zx, zy, zz = zx + z * a, zy + z * b, zz + z * c
    return np.array([[xx, xy, xz], [yx, yy, yz], [zx, zy, zz]])


@kernel
def add_turned(row: np.ndarray, matrix: np.ndarray, planes: np.ndarray) -> None:
    """Add ``(shape @ matrix).T`` to `planes`."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix[0], matrix[1], matrix[2]
    a, b, c = planes[0], planes[1], planes[2]
    for v in range(len(a)):
        x, y, z = row[3 * v], row[3 * v + 1], row[3 * v + 2]
        a[v] += x * xx + y * yx + z * zx
        b[v] += x * xy + y * yy + z * zy
        c[v] += x * xz + y * yz + z * zz


@kernel
def shape_deviation(
    row: np.ndarray, matrix: np.ndarray, mean: np.ndarray, out: np.ndarray
) -> float:
    """Fill `out` with ``shape @ matrix - mean``, all flat, and return its sum of squares."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix[0], matrix[1], matrix[2]
    squares = 0.0
    for v in range(len(out) // 3):
        x, y, z = row[3 * v], row[3 * v + 1], row[3 * v + 2]
        a = x * xx + y * yx + z * zx - mean[3 * v]
        b = x * xy + y * yy + z * zy - mean[3 * v + 1]
        c = x * xz + y * yz + z * zz - mean[3 * v + 2]
        out[3 * v], out[3 * v + 1], out[3 * v + 2] = a, b, c
        squares += a * a + b * b + c * c
    return squares


@kernel
def add_colours(row: np.ndarray, totals: np.ndarray) -> None:
    """Add a row to the first of `totals`, shape (2, 4 n), and weighted to the second."""
    every, seen = totals[0], totals[1]
    for v in range(len(row) // 4):
        for c in range(4):
            every[4 * v + c] += row[4 * v + c]
            seen[4 * v + c] += (row[4 * v + c] if c < 3 else 1) * row[4 * v + 3]


@kernel
def add_tone(row: np.ndarray, mean: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Return a row's weighted mean deviation, and add that to `planes` with the same weights."""
    n, red, green, blue = 0.0, 0.0, 0.0, 0.0
    for v in range(len(row) // 4):
        seen = row[4 * v + 3]
        n += seen
        red += seen * (row[4 * v] - mean[3 * v])
        green += seen * (row[4 * v + 1] - mean[3 * v + 1])
        blue += seen * (row[4 * v + 2] - mean[3 * v + 2])
    tone = np.array([red, green, blue]) / max(n, 1.0)
    for c in range(3):
        plane, level = planes[c], tone[c]
        for v in range(len(plane)):
            plane[v] += row[4 * v + 3] * level
    return tone


@kernel
def colour_deviation(row: np.ndarray, tone: np.ndarray, mean: np.ndarray, out: np.ndarray) -> float:
    """Like `shape_deviation`, from 0 to 1; as its weight falls, a vertex deviates by `tone`."""
    squares, (red, green, blue) = 0.0, tone
    for v in range(len(out) // 3):
        seen = row[4 * v + 3] / FULL_WEIGHT
        a = (red + seen * (row[4 * v] - mean[3 * v] - red)) / 255
        b = (green + seen * (row[4 * v + 1] - mean[3 * v + 1] - green)) / 255
        c = (blue + seen * (row[4 * v + 2] - mean[3 * v + 2] - blue)) / 255
        out[3 * v], out[3 * v + 1], out[3 * v + 2] = a, b, c
        squares += a * a + b * b + c * c
    return squares


@kernel
def edge_strains(
    shape: np.ndarray, ends: np.ndarray, edges: np.ndarray, length: np.ndarray, usual: np.ndarray
) -> tuple[float, float, float]:
    """Compare the edges of a shape, (n, 3), with `edges`, which join `ends` and have a `length`.

    An edge's strain is its squared change over the square of its `usual` length. Returns their
    mean, their root mean square, and the share of edges crushed to a quarter or changed threefold.
    """
    total = squares = torn = 0.0
    for e in range(len(ends)):
        own = change = 0.0
        for axis in range(3):
            step = shape[ends[e, 0], axis] - shape[ends[e, 1], axis]
            own += step * step
            change += (step - edges[e, axis]) ** 2
        strain = change / usual[e] ** 2
        total += strain
        squares += strain * strain
        torn += (own < (0.25 * length[e]) ** 2) | (strain > 9)
    return total / len(ends), np.sqrt(squares / len(ends)), torn / len(ends)
