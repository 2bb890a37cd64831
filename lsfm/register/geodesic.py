"""Correspondence by resampling regions between geodesics (Ferrari et al.)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay

from lsfm import scheme
from lsfm.deform.target import AGREES, Target
from lsfm.errors import LsfmError
from lsfm.geometry.measure import dot_rows, lengths, normalised, vertex_normals
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import unique_edges
from lsfm.mesh import Mesh
from lsfm.register import cylinder
from lsfm.register.alignment import Alignment, aligned
from lsfm.register.base import Fitted, Registration, TemplateLike
from lsfm.register.prepared import PreparedTemplate

SHORTENING_ROUNDS = 60
BRIDGED = 8.0  # working mm: with no surface this near, a path runs straight across the hole
FLATTEST = 0.08  # regions thinner than this, for their length, are slivers on the outline
COVERED = 2.0  # working mm: a vertex further from the regions lies outside them


class Partition(NamedTuple):
    """Triangular regions between landmarks, and the fixed topology of their samples.

    The samples are the landmarks, then those inside each edge, then those inside each region.

    Attributes
    ----------
    edges : ndarray, shape (n_edges, 2)
    grid : ndarray, shape (n_regions, steps + 1, steps + 1)
        The sample in row i and column j <= i of each region. Row 0 is its first corner.
    triangles : ndarray, shape (n_regions * steps², 3)
    """

    edges: np.ndarray
    grid: np.ndarray
    triangles: np.ndarray

    @classmethod
    def of(cls, landmarks: np.ndarray, numbers: np.ndarray, steps: int) -> Partition:
        """Divide a face by its landmarks. The inside of the mouth is no region, so it may open."""
        uv = cylinder.to_map(landmarks)
        regions = Delaunay(uv).simplices
        a, b, c = (uv[regions[:, k]] for k in range(3))
        area = (b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]
        longest = np.max([lengths(b - a), lengths(c - b), lengths(a - c)], axis=0)
        regions = regions[
            (area > FLATTEST * longest**2)
            & ~np.isin(numbers[regions], scheme.INNER_LIPS).all(axis=1)
        ]
        edges, opposite = unique_edges(regions)
        inside = len(uv) + np.arange(len(edges) * (steps - 1)).reshape(len(edges), -1)
        paths = np.column_stack([edges[:, 0], inside, edges[:, 1]])

        def side(start: int, end: int) -> np.ndarray:
            path = paths[opposite[:, 3 - start - end]]
            return np.where(path[:, :1] == regions[:, start, None], path, path[:, ::-1])

        row, column = np.indices((steps + 1, steps + 1))
        grid = np.zeros((len(regions), steps + 1, steps + 1), np.int32)
        grid[:, :, 0], grid[:, row == column], grid[:, -1] = side(0, 1), side(0, 2), side(1, 2)
        interior = (column > 0) & (column < row) & (row < steps)
        grid[:, interior] = (
            len(uv)
            + inside.size
            + np.arange(len(regions) * interior.sum()).reshape(len(regions), -1)
        )
        here, below, aslant, beside = (
            grid[:, :-1, :-1],
            grid[:, 1:, :-1],
            grid[:, 1:, 1:],
            grid[:, :-1, 1:],
        )
        upright = np.stack([here, below, aslant], axis=3)[:, (column <= row)[:-1, :-1]]
        inverted = np.stack([here, aslant, beside], axis=3)[:, (column < row)[:-1, :-1]]
        return cls(edges, grid, np.concatenate([upright, inverted], axis=1).reshape(-1, 3))

    def resample(self, surface: Surface, landmarks: np.ndarray) -> np.ndarray:
        """Return the samples of a face, given its landmarks."""
        steps = self.grid.shape[1] - 1
        landmarks = _onto(surface, landmarks)
        paths = geodesics(surface, landmarks[self.edges[:, 0]], landmarks[self.edges[:, 1]], steps)
        points = np.zeros((max(self.grid.max() + 1, len(landmarks)), 3))
        points[: len(landmarks) + paths[:, 1:-1].size // 3] = np.vstack(
            [landmarks, *paths[:, 1:-1]]
        )
        # Join opposite samples of two sides by a line, bowed as the third side is near it.
        row, column = np.nonzero(np.tri(steps, k=-2))
        column = column + 1
        along = (column / row)[:, None]
        line = (1 - along) * points[self.grid[:, row, 0]] + along * points[self.grid[:, row, row]]
        base = points[self.grid[:, -1]]
        bow = base - np.linspace(base[:, 0], base[:, -1], steps + 1, axis=1)
        line += (row[:, None] / steps) ** 2 * bow[:, np.round(along[:, 0] * steps).astype(int)]
        points[self.grid[:, row, column].ravel()] = _onto(surface, line.reshape(-1, 3))
        return points


def geodesics(surface: Surface, starts: np.ndarray, ends: np.ndarray, steps: int) -> np.ndarray:
    """Return equally spaced points on short paths over a surface, shape (n, steps + 1, 3).

    Each path starts as a straight line and is pulled taut on the surface, so it crosses a hole or
    an open mouth where a search along edges would go round.
    """
    paths = np.linspace(starts, ends, steps + 1, axis=1)
    for _ in range(SHORTENING_ROUNDS):
        middle = 0.2 * paths[:, 1:-1] + 0.4 * (paths[:, :-2] + paths[:, 2:])
        paths[:, 1:-1] = _onto(surface, middle.reshape(-1, 3)).reshape(middle.shape)
    return paths


def _onto(surface: Surface, points: np.ndarray) -> np.ndarray:
    """Return the points on the surface, but for those over a hole, which stay."""
    places = surface.nearest(points, reach=BRIDGED, good_enough=1.0)
    step, normal = surface.at(places) - points, normalised(surface.at(places, surface.normals))
    is_below = lengths(step - normal * dot_rows(step, normal)[:, None]) < 0.3 + 0.5 * lengths(step)
    return np.where(is_below[:, None], points + step, points)


class GeodesicResampler(Registration):
    """Cut the face into regions along geodesics between landmarks, and resample each alike.

    Scan and template are resampled into the same fixed topology, which `resample` returns. Calling
    the step then carries the template's own vertices through it. Those beyond the outermost
    landmarks follow the rim and are laid on the scan.

    Parameters
    ----------
    template : Mesh, path, or {"high", "medium", "low"}
        A face; see `NICP`. Its landmarks decide the regions.
    steps : int
        Segments per geodesic.
    """

    def __init__(self, template: TemplateLike = "high", *, steps: int = 12) -> None:
        self.template = template
        self.steps = steps

    def resample(self, mesh: Mesh) -> Mesh:
        """Return a scan in the method's own topology, in the scan's frame and unit."""
        template = self.prepared()
        mesh, target, alignment = aligned(mesh, template)
        partition, known = self._partition(template, alignment)
        points = partition.resample(target.surface, alignment.landmarks[known])
        return Mesh(
            alignment.frame.inverse()(points),
            partition.triangles,
            unit=mesh.unit,
            id=mesh.id,
            metadata=mesh.metadata,
        )

    def fit_template(
        self, template: PreparedTemplate, target: Target, alignment: Alignment
    ) -> Fitted:
        partition, known = self._partition(template, alignment)
        rest = template.surface.vertices
        on_template = Surface(
            partition.resample(template.surface, template.landmarks[known]), partition.triangles
        )
        on_scan = partition.resample(target.surface, alignment.landmarks[known])
        places = on_template.nearest(rest, reach=COVERED)
        points = rest + on_template.at(places, on_scan - on_template.vertices)
        points = cylinder.filled_in(template, points, places.triangle >= 0)
        hints = None
        for reach in (15.0, 3.0):
            matches = target.match(
                points, vertex_normals(points, template.surface.triangles), reach, hints
            )
            hints, laid = matches.places.triangle, points + matches.normal * matches.gap[:, None]
            points = cylinder.filled_in(template, laid, matches.agreement > AGREES)
        return Fitted(points, hints)

    def _partition(
        self, template: PreparedTemplate, alignment: Alignment
    ) -> tuple[Partition, np.ndarray]:
        if self.steps < 3:
            raise LsfmError(f"steps must be 3 or more, not {self.steps}")
        known = cylinder.usable_landmarks(template, alignment, type(self).__name__)
        return Partition.of(template.landmarks[known], template.numbers[known], self.steps), known
