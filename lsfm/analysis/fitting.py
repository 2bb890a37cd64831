"""The fitting experiment of Booth et al. (section 7.7)."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from lsfm import scheme
from lsfm.analysis.batches import Meshes, each_mesh, nothing_usable, warn_of_failures
from lsfm.errors import LsfmError
from lsfm.fit.scans import ScanFitter
from lsfm.geometry.measure import lengths
from lsfm.geometry.surface import Surface
from lsfm.landmark.landmarker import Landmarker
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.template import face_frame
from lsfm.units import millimetres, unit_of_face

RADIUS = 60.0  # mm: eyes, nose and mouth, which every face model has


def fitting_errors(
    models: Mapping[str, MorphableModel],
    scans: Meshes,
    *,
    radius: float = RADIUS,
    method: str = "simple",
    to_surface: bool = False,
) -> dict[str, dict[str, np.ndarray]]:
    """Fit several models to raw scans, and return the errors around the tip of the nose.

    A scan that any model cannot be fitted to is left out for all, and a warning names it.

    Parameters
    ----------
    models : mapping of str to MorphableModel
        Of any topology.
    scans : iterable of Mesh or path, or a folder
    radius : float
        In millimetres. Only the scan's vertices within it count.
    method : {"simple", "robust"}
        See `ScanFitter`.
    to_surface : bool
        Measure to the fit's surface. By default it is to the nearest vertex, as in the paper,
        which counts a model's coarseness against it.

    Returns
    -------
    dict of str to dict of str to ndarray
        By model and then by scan ID: each vertex's distance from the fit, in millimetres. A scan
        of unknown unit is taken at the size of an average adult.
    """
    if not radius > 0:
        raise LsfmError(f"the radius must be above 0, not {radius}")
    fitters = {name: ScanFitter(model, method=method) for name, model in models.items()}
    errors: dict[str, dict[str, np.ndarray]] = {name: {} for name in models}

    def fitted(scan: Mesh) -> Mesh:
        for name, found in _errors_of(Landmarker()(scan), fitters, radius, to_surface).items():
            errors[name][str(scan.id)] = found
        return scan

    failures: dict[str, str] = {}
    if not sum(1 for _ in each_mesh(scans, fitted, failures)):
        raise nothing_usable(failures)
    warn_of_failures(failures)
    return errors


def _errors_of(
    scan: Mesh, fitters: Mapping[str, ScanFitter], radius: float, to_surface: bool
) -> dict[str, np.ndarray]:
    from scipy.spatial import KDTree

    if scan.landmarks is None or (frame := face_frame(scan.landmarks)) is None:
        raise LsfmError("its landmarks are not the 68 of a face")
    to_mm = np.nan_to_num(millimetres(scan.unit or unit_of_face(frame.scale)), nan=1 / frame.scale)
    near = to_mm * lengths(scan.vertices - scan.landmarks[scheme.NOSE_TIP]) <= radius
    points = scan.vertices[near if scan.observed is None else near & scan.observed]
    if not len(points):
        raise LsfmError(f"no vertex lies within {radius:g} mm of the tip of its nose")
    errors = {}
    for name, fitter in fitters.items():
        fitted = fitter(scan).mesh
        if to_surface:
            surface = Surface(fitted.vertices, fitted.triangles)
            distances = lengths(surface.at(surface.nearest(points)) - points)
        else:
            distances = KDTree(fitted.vertices, balanced_tree=False).query(points)[0]
        errors[name] = (to_mm * distances).astype(np.float32)
    return errors


def cumulative_error(errors: Iterable[np.ndarray], thresholds: ArrayLike) -> np.ndarray:
    """Return the share of all vertices whose error is at most each threshold.

    Parameters
    ----------
    errors : iterable of ndarray
        Such as the values of one model's entry in `fitting_errors`.
    thresholds : array_like, shape (n,)
    """
    pooled = np.sort(np.concatenate(list(errors)))
    return np.searchsorted(pooled, np.asarray(thresholds), "right") / len(pooled)
