"""Maps of asymmetry, and of change between two scans."""

import numpy as np

from lsfm import scheme
from lsfm.deform.target import AGREES, Target
from lsfm.errors import LsfmError, NoFaceError
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import dot_rows, vertex_areas
from lsfm.geometry.procrustes import Similarity, centroid_size, pose_slopes, robust_procrustes
from lsfm.io.meshes import as_mesh
from lsfm.landmark.landmarker import Landmarker
from lsfm.mesh import Mesh
from lsfm.model.norm import outwards
from lsfm.model.region import Region, face_region
from lsfm.register.prepared import WORKING_SIZE
from lsfm.template import face_frame
from lsfm.units import millimetres, unit_of_landmarks

REACH = 25.0  # working mm: no larger difference is reported
N_SAMPLES = 4000
N_STEPS = 30
LEAST_SAMPLES = 20  # for the six numbers of a pose
FACE_RADIUS = 1.5 * WORKING_SIZE
LEAST_NOISE = 0.05  # working mm


def asymmetry(mesh: Mesh) -> np.ndarray:
    """Return how far each vertex of a face stands out from the face's own mirror image.

    Parameters
    ----------
    mesh : Mesh
        Raw or registered. The mirror image is aligned by the parts that agree best.

    Returns
    -------
    ndarray, shape (n_vertices,)
        In millimetres, or the mesh's own unit if that is unknown. A swelling of 3 mm is +3, and
        the same place on the other side is -3. NaN where either side has no surface.
    """
    mesh = Landmarker()(as_mesh(mesh))
    if mesh.landmarks is None or face_frame(mesh.landmarks) is None:
        raise LsfmError("asymmetry needs a face with its 68 landmarks, or with none")
    flip = np.array([-1, 1, 1])
    mirror = Mesh(flip * mesh.vertices, mesh.triangles[:, ::-1], observed=mesh.observed)
    start = robust_procrustes(flip * mesh.landmarks[scheme.MIRROR], mesh.landmarks, scale=False)
    return _heights(mesh, mirror, start, None) * np.nan_to_num(_to_mm(mesh), nan=1)


def change(before: Mesh, after: Mesh, *, stable: Region | None = None) -> np.ndarray:
    """Return how far the surface has moved outwards at each vertex of the later of two scans.

    Parameters
    ----------
    before, after : Mesh
        Two scans of one person, raw or registered, in any poses and known units. Other anatomy
        has to be registered to one template, or have landmarks.
    stable : str or array_like, optional
        The part of `after` to align by, as for `face_region`. By default the parts that agree best.

    Returns
    -------
    ndarray, shape (n_vertices of after,)
        In millimetres, growth included. If neither unit is known, both are taken to be the same,
        and the result is in it. NaN where either scan has no surface.
    """
    before, after = as_mesh(before), as_mesh(after)
    if len(after.triangles) and np.array_equal(before.triangles, after.triangles):
        before, after = map(with_any_landmarks, (before, after))
        pairs = before.vertices, after.vertices
    else:
        before, after = map(Landmarker(), (before, after))
        pairs = np.asarray(before.landmarks), np.asarray(after.landmarks)
        if len(pairs[0]) != len(pairs[1]):
            raise LsfmError(f"one scan has {len(pairs[0])} landmarks, the other {len(pairs[1])}")
    if np.isnan(_to_mm(before)) != np.isnan(_to_mm(after)):
        raise LsfmError("the unit of only one scan is known, so growth cannot be told from scale")
    scaling = Similarity.scaling(np.nan_to_num(_to_mm(before) / _to_mm(after), nan=1))
    start = scaling.then(robust_procrustes(scaling(pairs[0]), pairs[1], scale=False))
    anchor = None if stable is None else face_region(after, stable)
    return _heights(after, before, start, anchor) * np.nan_to_num(_to_mm(after), nan=1)


def with_any_landmarks(mesh: Mesh) -> Mesh:
    """Return a face with its landmarks and unit, and anything else as it is."""
    try:
        return Landmarker()(mesh)
    except NoFaceError:
        return mesh


def _to_mm(mesh: Mesh) -> float:
    return millimetres(mesh.unit or unit_of_landmarks(mesh.landmarks))


def _heights(mesh: Mesh, other: Mesh, start: Similarity, anchor: np.ndarray | None) -> np.ndarray:
    """Return each vertex's height above another surface, which `start` brings close to it."""
    own, face = clean(mesh), face_frame(mesh.landmarks)
    if len(own.surface.vertices) != len(mesh.vertices):
        raise LsfmError("a map needs a mesh with triangles, and this is a point cloud")
    areas = vertex_areas(own.surface.vertices, own.surface.triangles)
    usable = (areas > 0) & (mesh.observed is None or mesh.observed)
    # Hair and shoulders move between scans, so only what lies near a face's centre aligns.
    radius = np.inf if face is None else FACE_RADIUS
    if face is None:
        size = centroid_size(mesh.vertices[usable]) / WORKING_SIZE
        face = Similarity(np.eye(3), size, mesh.vertices[usable].mean(axis=0))
    own = own.moved(face.inverse()(own.surface.vertices))
    points = own.surface.vertices
    normals = outwards(points, own.surface.triangles)
    near = usable & (dot_rows(points, points) < radius**2)
    pool = np.flatnonzero(near if anchor is None else usable & anchor)
    if len(pool) < LEAST_SAMPLES:
        raise LsfmError(f"aligning needs {LEAST_SAMPLES} vertices, and there are {len(pool)}")
    pool = pool[:: max(1, len(pool) // N_SAMPLES)]

    scan = clean(other)
    if other.observed is not None:
        scan = scan.keep(other.observed[scan.surface.triangles].all(axis=1))
    area = areas[near].sum() / face.scale**2
    target = Target(scan, start.then(face.inverse()), points[pool], normals[pool], area, False)
    # A target flattens its sharpest folds. Done to one surface alone, that would pass for change.
    target.surface = target.scan.moved(start.then(face.inverse())(scan.surface.vertices)).surface
    pose, hints = Similarity.scaling(), None
    for _ in range(N_STEPS):
        moved = pose(points[pool])
        matches = target.match(moved, normals[pool] @ pose.rotation.T, REACH, hints)
        hints, found = matches.places.triangle, matches.agreement > AGREES
        if found.sum() < LEAST_SAMPLES:
            raise LsfmError("the two surfaces do not overlap")
        gap = matches.gap[found]
        weight = 1 / (1 + (gap / (2 * max(np.median(np.abs(gap)), LEAST_NOISE))) ** 2)
        weight *= np.sqrt(areas[pool[found]])  # so that it does not matter where the mesh is dense
        slopes = pose_slopes(moved[found], matches.normal[found])[:, :6] * weight[:, None]
        step = np.linalg.lstsq(slopes, weight * gap, rcond=None)[0]
        pose = pose.then(Similarity.of_step(np.r_[step, 0]))
    moved = pose(points[usable])
    hints = target.surface.nearest(moved, reach=REACH).triangle  # a quick match may take a fold
    matches = target.match(moved, normals[usable] @ pose.rotation.T, REACH, hints)
    heights = np.full(len(points), np.nan)
    heights[usable] = np.where(matches.agreement > 0, -matches.gap * face.scale, np.nan)
    return heights
