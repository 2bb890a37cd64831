"""Cylindrical coordinates round a head in the working frame, and what the methods on them share."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.interpolate import RBFInterpolator

from lsfm.errors import RegistrationError
from lsfm.geometry.laplacian import fill_unknown, graph_laplacian
from lsfm.geometry.measure import lengths
from lsfm.geometry.surface import Places, Surface
from lsfm.register.alignment import Alignment
from lsfm.register.prepared import PreparedTemplate

AXIS_Z = -65.0  # the axis is upright, and passes between the ears
NOMINAL_RADIUS = 80.0  # turns an angle into about the millimetres that it spans on the skin
OUTSIDE = 140.0  # rays start this far from the axis, clear of any nose


def to_cylinder(points: np.ndarray) -> np.ndarray:
    """Return the angle, height and radius of points, shape (n, 3)."""
    x, z = points[:, 0], points[:, 2] - AXIS_Z
    return np.column_stack([np.arctan2(x, z), points[:, 1], np.hypot(x, z)])


def to_map(points: np.ndarray) -> np.ndarray:
    """Return points' places on the unrolled cylinder, shape (n, 2), in about millimetres."""
    return to_cylinder(points)[:, :2] * [NOMINAL_RADIUS, 1]


def look_up(surface: Surface, uv: np.ndarray) -> Places:
    """Return the outermost place on a surface at each point of the map, without pixels."""
    angle = uv[:, 0] / NOMINAL_RADIUS
    outward = np.column_stack([np.sin(angle), 0 * angle, np.cos(angle)])
    on_axis = np.column_stack([0 * angle, uv[:, 1], 0 * angle + AXIS_Z])
    return surface.cast(on_axis + OUTSIDE * outward, -outward, OUTSIDE - 10)


def spline(source: np.ndarray, target: np.ndarray, smoothing: np.ndarray | float = 0.0) -> Callable:
    """Return the thin-plate spline that carries the map places of 3D points to those of others."""
    start = to_map(source)
    shift = RBFInterpolator(start, to_map(target) - start, smoothing=smoothing + 1e-6)
    return lambda uv: uv + shift(uv)


def usable_landmarks(template: PreparedTemplate, alignment: Alignment, method: str) -> np.ndarray:
    """Return which landmarks the scan has, or raise if a method for faces cannot work."""
    known = np.isfinite(alignment.landmarks).all(axis=1)
    if not template.is_face:
        raise RegistrationError(f"{method} needs a template that is a face; use NICP or AmbergNICP")
    if known.sum() < 5:
        raise RegistrationError(
            f"{method} needs 5 landmarks or more, and the scan has {known.sum()}"
        )
    return known


def template_laplacian(template: PreparedTemplate) -> sp.csr_matrix:
    """Return the template's graph Laplacian."""
    return graph_laplacian(template.surface.triangles, len(template.areas))


def on_the_map(template: PreparedTemplate) -> np.ndarray:
    """Return which vertices the template's own map shows: not those under nose and chin."""
    surface = template.surface
    outward = surface.vertices * [1, 0, 1] - [0, 0, AXIS_Z]
    faces_out = (surface.normals * outward).sum(axis=1) > 0.2 * lengths(outward)
    return faces_out & ~(
        lengths(surface.at(look_up(surface, to_map(surface.vertices))) - surface.vertices) > 0.3
    )


def filled_in(template: PreparedTemplate, points: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the points where they are `known`, and elsewhere the template moved as its rim is."""
    rest = template.surface.vertices
    return rest + fill_unknown(
        template.extra(template_laplacian), np.nan_to_num(points - rest), known
    )
