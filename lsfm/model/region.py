"""Models of a part of the face."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lsfm import scheme
from lsfm.errors import CohortError, LsfmError
from lsfm.geometry.surface import Surface
from lsfm.io.files import PathLike
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh
from lsfm.model.builders import ModelBuilder
from lsfm.model.cohort import Cohort
from lsfm.model.extension import Extension, meshes_of
from lsfm.model.mixture import MixtureModel
from lsfm.model.morphable import MorphableModel, crop, triangles_within
from lsfm.template import face_frame

Region = str | ArrayLike

# The landmarks that outline each region, and how far it reaches past them on an adult, in mm.
REGIONS = {
    "nose": (scheme.NOSE, 9.0),
    "mouth": (scheme.OUTER_LIPS, 9.0),
    "eyes": (np.r_[scheme.RIGHT_EYE, scheme.LEFT_EYE], 10.0),
    "inner": (np.r_[scheme.INNER, scheme.CHIN], 14.0),
}


def face_region(mesh: Mesh, region: Region) -> np.ndarray:
    """Return which vertices of a mesh lie in a region; bool, shape (n_vertices,).

    Parameters
    ----------
    mesh : Mesh
        For a named region it needs the 68 landmarks, as a template or a model's instance has.
    region : {"nose", "mouth", "eyes", "inner"}, or array_like
        A name, a bool for each vertex, or vertex indices from 0.
    """
    mesh = as_mesh(mesh)
    if isinstance(region, str):
        return _named_region(mesh, region)
    chosen, n = np.asarray(region), len(mesh.vertices)
    if chosen.dtype == bool and chosen.shape == (n,):
        return chosen
    if chosen.dtype.kind not in "iu" or not chosen.size or chosen.min() < 0 or chosen.max() >= n:
        raise LsfmError(f"a region is a name, {n:,} bools, or vertex indices from 0 to {n - 1:,}")
    if chosen.size == n > 2 and chosen.max() <= 1:
        return chosen.ravel() == 1
    return np.isin(np.arange(n), chosen)


def _named_region(mesh: Mesh, name: str) -> np.ndarray:
    from scipy.spatial import ConvexHull

    if name not in REGIONS:
        raise LsfmError(f"the region must be one of {', '.join(REGIONS)}, not {name!r}")
    if mesh.landmarks is None or (frame := face_frame(mesh.landmarks)) is None:
        raise LsfmError(f"finding the {name} needs a face with its 68 landmarks")
    numbers, reach = REGIONS[name]
    outline, points = (frame.inverse()(x) for x in (mesh.landmarks[numbers], mesh.vertices))
    outline = outline[np.isfinite(outline).all(axis=1)]
    if not len(outline):
        raise LsfmError(f"the landmarks of the {name} are missing, so it cannot be found")
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = reach * np.column_stack([np.cos(angles), np.sin(angles)])
    sides = ConvexHull((outline[:, None, :2] + ring).reshape(-1, 2)).equations
    in_front = points[:, 2] > outline[:, 2].min() - 2 * reach
    return in_front & (points[:, :2] @ sides[:, :2].T + sides[:, 2] <= 0).all(axis=1)


class RegionBuilder(Extension):
    """Build the model of one region, aligned by that region alone.

    The model's `project` and `reconstruct` take whole registered meshes as well as cropped ones.

    Parameters
    ----------
    region : {"nose", "mouth", "eyes", "inner"}, or array_like
        See `face_region`. A name is looked up on the cohort's mean.
    builder : ModelBuilder, optional
        `PCABuilder` by default.
    """

    def __init__(self, region: Region, *, builder: ModelBuilder | None = None) -> None:
        self.region = region
        self.builder = builder

    def build(self, meshes: Iterable[Mesh | PathLike] | Cohort) -> MorphableModel:
        """Return the model of the region's vertices, in their order."""
        cohort = Cohort.gather(meshes)
        if len(cohort) < 2:
            return self.inner.build(cohort)  # which refuses
        mean, matrices, _ = cohort.aligned()
        whole = Mesh(mean, cohort.triangles, landmarks=cohort.mean_landmarks(matrices))
        region = face_region(whole, self.region)
        if region.sum() < 4:
            raise CohortError(f"a region needs 4 vertices, and this has {region.sum()}")
        triangles = triangles_within(whole.triangles, region)
        inside = _landmarks_inside(whole, region)

        def cropped(mesh: Mesh) -> Mesh:
            landmarks = None
            if inside.any() and mesh.landmarks is not None:
                landmarks = np.where(inside[:, None], mesh.landmarks, np.nan)
            return crop(mesh, region, triangles).replace(landmarks=landmarks)

        part = Cohort.gather(map(cropped, meshes_of(cohort)), cohort.scratch)
        model = self.inner.build(replace(part, upright=mean[region]))
        if model.norm is not None:
            effects = replace(model.norm.effects, region=region)
            model = replace(model, norm=replace(model.norm, effects=effects))
        if isinstance(model, MixtureModel):
            groups = {name: replace(own, region=region) for name, own in model.groups.items()}
            model = replace(model, groups=groups)
        return replace(model, region=region)


def _landmarks_inside(whole: Mesh, region: np.ndarray) -> np.ndarray:
    if whole.landmarks is None or not len(whole.triangles):
        return np.zeros(0, bool)
    places = Surface(whole.vertices, whole.triangles).nearest(np.nan_to_num(whole.landmarks))
    return region[whole.triangles[places.triangle]].all(axis=1) & np.isfinite(whole.landmarks[:, 0])
