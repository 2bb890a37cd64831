"""A scan made ready to be matched, and the matching of points to it."""

from typing import NamedTuple

import numpy as np

from lsfm.errors import RegistrationError
from lsfm.geometry.cleaning import Cleaned
from lsfm.geometry.measure import dot_rows, lengths
from lsfm.geometry.procrustes import Similarity
from lsfm.geometry.spikes import find_spikes
from lsfm.geometry.surface import Places, Surface
from lsfm.jit import kernel

STAND_OFF = 25.0  # rays at the scan start this far outside the template
SHELL_DEPTH = 12.0  # a second sheet this close behind the first is an inner shell
FRAGMENT_SHARE = 0.01  # of the template's area: smaller loose pieces are debris
AGREES = 0.5  # normals more than 60 degrees apart are those of different parts


class Matches(NamedTuple):
    """For each of n points: the nearest place on the scan, and how it lies.

    Attributes
    ----------
    places : Places
    normal : ndarray, shape (n, 3)
        The scan's.
    gap : ndarray, shape (n,)
        How far the point must move along that normal to reach the scan.
    agreement : ndarray, shape (n,)
        The cosine between the scan's normal and the point's; -1 over a hole or out of reach.
    """

    places: Places
    normal: np.ndarray
    gap: np.ndarray
    agreement: np.ndarray


class Target:
    """The outer skin of a scan in the template's frame, facing outwards and free of spikes.

    Parameters
    ----------
    scan : Cleaned
    frame : Similarity
        From the scan to the template.
    samples, normals : ndarray, shape (n, 3)
        Spread over the template. They tell which side of the scan is the outside.
    area : float
        The template's.
    single_sheet : bool
        The template has nothing close behind its own surface, so neither should the scan.

    Attributes
    ----------
    roughness : ndarray, shape (n_vertices,)
        Each vertex's height above its neighbours.
    spacings : ndarray, shape (n_vertices,)
        How far apart those neighbours are.
    noise, spacing : float
        The typical roughness and distance between vertices under the template.
    """

    def __init__(
        self,
        scan: Cleaned,
        frame: Similarity,
        samples: np.ndarray,
        normals: np.ndarray,
        area: float,
        single_sheet: bool = True,
    ) -> None:
        piece_area = np.bincount(scan.piece, scan.area) * frame.scale**2
        is_large = piece_area > FRAGMENT_SHARE * area
        if piece_area[is_large].sum() > min(0.7 * area, 0.8 * piece_area.sum()):
            scan = scan.keep(is_large[scan.piece])
        scan = scan.moved(frame(scan.surface.vertices))

        self.roughness, self.spacings, levelled = find_spikes(scan.surface)
        if levelled is not scan.surface.vertices:
            scan = scan.moved(levelled)

        hits = scan.surface.cast(samples + STAND_OFF * normals, -normals, 2 * STAND_OFF)
        hit = hits.triangle >= 0
        if hit.sum() < 10:
            raise RegistrationError("the aligned template misses the scan")
        under = scan.surface.triangles[hits.triangle[hit], 0]
        self.noise, self.spacing = (
            float(np.median(x[under])) for x in (self.roughness, self.spacings)
        )
        facing = np.sign(dot_rows(scan.surface.at(hits, scan.surface.normals), normals)[hit])
        votes = np.bincount(scan.piece[hits.triangle[hit]], facing, len(piece_area))
        layered = single_sheet and has_second_sheet(
            scan.surface, scan.surface.at(hits)[hit], normals[hit]
        )
        scan = scan.flip((votes < 0)[scan.piece]) if votes.min() < 0 else scan
        self.scan = scan.keep(_outer_sheet(scan.surface, samples, normals)) if layered else scan
        self.surface = self.scan.surface

    def match(
        self, points: np.ndarray, normals: np.ndarray, reach: float, hints: np.ndarray | None = None
    ) -> Matches:
        """Match points with their normals, each (n, 3); `hints` are as in `Surface.nearest`."""
        surface = self.surface
        places = surface.nearest(points, reach=reach, hints=hints, good_enough=0.4 * reach)
        geometry = surface.vertices, surface.triangles, surface.neighbours, surface.normals
        return Matches(places, *_relate(*geometry, *places, points, normals))


def has_second_sheet(surface: Surface, points: np.ndarray, normals: np.ndarray) -> bool:
    """Return whether many of these points on a surface have more surface close behind them."""
    return bool(
        np.mean(surface.cast(points - 0.05 * normals, -normals, SHELL_DEPTH).triangle >= 0) > 0.4
    )


def _outer_sheet(surface: Surface, samples: np.ndarray, normals: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    centres = surface.vertices[surface.triangles].mean(axis=1)
    outward = normals[KDTree(samples).query(centres, eps=0.5)[1]]
    return is_exposed(surface, centres, outward, 3 * SHELL_DEPTH)


def is_exposed(
    surface: Surface, points: np.ndarray, outward: np.ndarray, reach: float
) -> np.ndarray:
    """Return whether each point on a surface can be seen from about its `outward` direction."""
    hidden = np.arange(len(points))
    for lean in 0.7 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]):
        rays = outward[hidden] + lean - outward[hidden] * (outward[hidden] @ lean)[:, None]
        rays /= lengths(rays)[:, None] + 1e-30
        hidden = hidden[surface.cast(points[hidden] + 0.02 * rays, rays, reach).triangle >= 0]
    return np.bincount(hidden, minlength=len(points)) == 0


@kernel
def _relate(
    vertices: np.ndarray,
    triangles: np.ndarray,
    neighbours: np.ndarray,
    vertex_normals: np.ndarray,
    triangle: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    point_normals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    normals, gaps = np.zeros_like(points), np.zeros(len(points))
    agreement = np.full(len(points), -1.0)
    for i in range(len(points)):
        t = triangle[i]
        if t < 0:
            continue
        x = y = z = nx = ny = nz = 0.0
        on_rim = False
        for k in range(3):
            v, w = triangles[t, k], weights[i, k]
            x, y, z = x + w * vertices[v, 0], y + w * vertices[v, 1], z + w * vertices[v, 2]
            nx, ny = nx + w * vertex_normals[v, 0], ny + w * vertex_normals[v, 1]
            nz += w * vertex_normals[v, 2]
            on_rim |= (w < 1e-9 and neighbours[t, k] < 0) or w > 1 - 1e-9
        # Halfway to the corners' tangent planes lies the curved surface that the facet stands for.
        bulge = 0.0
        for k in range(3):
            v = triangles[t, k]
            bulge += (
                0.5
                * weights[i, k]
                * (
                    (vertices[v, 0] - x) * vertex_normals[v, 0]
                    + (vertices[v, 1] - y) * vertex_normals[v, 1]
                    + (vertices[v, 2] - z) * vertex_normals[v, 2]
                )
            )
        length = np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-30
        nx, ny, nz = nx / length, ny / length, nz / length
        x, y, z = x - points[i, 0], y - points[i, 1], z - points[i, 2]
        along = x * nx + y * ny + z * nz
        normals[i, 0], normals[i, 1], normals[i, 2], gaps[i] = nx, ny, nz, along + bulge
        sideways_squared = x * x + y * y + z * z - along * along
        if not (on_rim and sideways_squared > 0.05 + 0.3 * along * along):
            agreement[i] = (
                nx * point_normals[i, 0] + ny * point_normals[i, 1] + nz * point_normals[i, 2]
            )
    return normals, gaps, agreement
