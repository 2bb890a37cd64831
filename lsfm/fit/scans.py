"""Fitting a morphable model to a raw scan."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from lsfm.deform.target import AGREES, Target
from lsfm.display import Displayed
from lsfm.errors import LsfmError, RegistrationError
from lsfm.geometry.measure import lengths, normalised, spread_points
from lsfm.geometry.procrustes import Similarity, pose_slopes
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.register.alignment import Alignment, aligned
from lsfm.register.base import load_template
from lsfm.register.prepared import PreparedTemplate, prepare
from lsfm.step import Estimator
from lsfm.units import millimetres, unit_of_face

N_SAMPLES = 3000
NOISE_SCHEDULE = (6.0, 3.0, 1.5, 0.8, *[0.3] * 6)  # working mm, but never below the misfit
LANDMARK_DOUBT = 3.0  # neighbouring landmarks err together, so each says less than it seems
REACH = 20.0  # working mm: surface further away is not the face
LEAST_MATCHED = 0.25  # the share of the samples that must lie on the scan
SIMPLE_SHARE = 0.995  # of the variance, as in Booth et al.


@dataclass(frozen=True, eq=False)
class ScanFit(Displayed):
    """A model fitted to a scan.

    The vertices of `mesh` are ``scale * model.instance(coefficients, expression=expression)
    .vertices @ rotation.T + translation``.

    Attributes
    ----------
    mesh : Mesh
        In the scan's frame and unit.
    coefficients : ndarray, shape (n_components,)
        In standard deviations.
    rotation : ndarray, shape (3, 3)
    scale : float
    translation : ndarray, shape (3,)
    residuals : ndarray, shape (n_vertices,)
        Each vertex's distance to the scan, in the scan's unit; NaN where the scan has no surface.
    expression : ndarray, shape (n_expressions,)
        Empty unless the model has expressions.
    """

    mesh: Mesh
    coefficients: np.ndarray
    rotation: np.ndarray
    scale: float
    translation: np.ndarray
    residuals: np.ndarray
    expression: np.ndarray

    def to_json(self) -> str:
        """Return the numbers that rebuild `mesh` from the model."""
        names = ("coefficients", "expression", "rotation", "scale", "translation")
        return json.dumps({name: np.asarray(getattr(self, name)).tolist() for name in names})


class ScanFitter(Estimator):
    """The step that fits a model to each raw scan, in any pose and unit, and gives a `ScanFit`.

    Parameters
    ----------
    model : MorphableModel
        A face model without landmarks gets them from `Landmarker`, run on its mean.
    method : {"robust", "simple"}
        ``"robust"`` finds the most probable pose and coefficients given the landmarks and the
        surface, ignoring holes, hair and spikes. ``"simple"`` is the baseline of Booth et al.
        (section 7.7): align the landmarks, take each vertex's nearest scan vertex, and project.
    """

    def __init__(self, model: MorphableModel, *, method: str = "robust") -> None:
        self.model = model
        self.method = method

    def __call__(self, mesh: Mesh) -> ScanFit:
        if self.method not in ("robust", "simple"):
            raise LsfmError(f"the method must be robust or simple, not {self.method!r}")
        model = self.model.joined
        if model not in _set_ups:
            _set_ups[model] = _SetUp.of(model)
        template = _set_ups[model].template
        if model.region is not None and not len(template.landmarks):
            raise LsfmError(
                "the model's region is too small to fit to a raw scan; register it first"
            )
        mesh, target, alignment = aligned(as_mesh(mesh), template)
        to_scan = alignment.frame.inverse()
        unit = mesh.unit or (unit_of_face(to_scan.scale) if template.is_face else None)
        if self.method == "simple":
            coefficients, pose = _simple_fit(model, template, target), Similarity.scaling()
        else:
            # A model that holds size must explain it, so the scale is that between the units.
            true_scale = millimetres(model.unit) / millimetres(unit) if model.keeps_size else np.nan
            fixed = true_scale / (template.to_working.scale * to_scan.scale)
            coefficients, pose = _robust_fit(_set_ups[model], target, alignment, fixed)

        shape, to_target = model.instance(coefficients), template.to_working.then(pose)
        normals = template.surface.normals @ pose.rotation.T
        matches = target.match(to_target(shape.vertices), normals, 5.0)
        residuals = np.where(matches.agreement > 0, np.abs(matches.gap) * to_scan.scale, np.nan)
        place = to_target.then(to_scan)
        fitted = mesh.replace(
            vertices=place(shape.vertices),
            triangles=model.triangles,
            colours=None,
            texture=None,
            landmarks=None if shape.landmarks is None else place(shape.landmarks),
            observed=np.isfinite(residuals),
            unit=unit,
        )
        identity, expression = np.split(coefficients, [self.model.n_components])
        placing = place.rotation, place.scale, place.shift
        return ScanFit(fitted, identity, *placing, residuals, expression)


def fit_scan(model: MorphableModel, mesh: Mesh, *, method: str = "robust") -> ScanFit:
    """Fit a model to a raw scan in any pose and unit; see `ScanFitter`.

    Returns
    -------
    ScanFit
        With its mesh in the scan's frame and unit, and coefficients in standard deviations.
    """
    return ScanFitter(model, method=method)(mesh)


class _SetUp(NamedTuple):
    """A whitened model in the working frame: at samples, at landmarks, and along samples' edges."""

    template: PreparedTemplate
    mean: np.ndarray
    n_samples: int
    basis: np.ndarray  # shape (n_points, 3, n_components)
    colouring: np.ndarray  # from independent unit normals to coefficients

    @classmethod
    def of(cls, model: MorphableModel) -> _SetUp:
        template = prepare(load_template(model))
        surface, places = template.surface, template.anchors.places
        pool = surface.triangles[:: max(1, len(surface.triangles) // (4 * N_SAMPLES))]
        samples = pool[spread_points(surface.vertices[pool[:, 0]], N_SAMPLES)]

        def sampled(values: np.ndarray) -> np.ndarray:
            a, b, c = (values[:, corner] for corner in samples.T)
            at_landmarks = places.carry(values, surface.triangles)
            return np.concatenate([(a + b + c) / 3, at_landmarks, b - a, c - a], axis=1)

        turn = template.to_working.scale * template.to_working.rotation.T
        fields = sampled(model.components) @ turn
        basis = np.tensordot(fields, model.mixing(), (0, 0))
        mean = sampled(surface.vertices[None])[0]
        mean[len(samples) : -2 * len(samples)] = template.landmarks
        return cls(template, mean, len(samples), basis.astype(np.float32), model.colouring())


_set_ups: WeakKeyDictionary[MorphableModel, _SetUp] = WeakKeyDictionary()


def _robust_fit(
    set_up: _SetUp, target: Target, alignment: Alignment, scale: float
) -> tuple[np.ndarray, Similarity]:
    """Take Gauss-Newton steps in the coefficients and the pose; `scale` is NaN if it is free."""
    _, mean, n, basis, colouring = set_up
    k = basis.shape[2]
    marks = np.flatnonzero(np.isfinite(alignment.landmarks).all(axis=1))
    rows = np.r_[np.arange(n), np.repeat(n + marks, 3)]
    prior = np.r_[np.ones(k), np.full(6, 1e-6), 1e-6 if np.isnan(scale) else 1e15]
    fields, flat = basis[rows], basis.reshape(-1, k)
    codes, pose, hints = np.zeros(k), Similarity.scaling(np.nan_to_num(scale, nan=1)), None
    for least_noise in (np.inf, *NOISE_SCHEDULE):  # the landmarks go first, alone
        points = mean + (flat @ codes.astype(np.float32)).reshape(-1, 3)
        # The scan's own normals are noisy, and steps along them would not slide over the skin.
        normals = normalised(np.cross(points[-2 * n : -n], points[-n:]))
        matches = target.match(pose(points[:n]), normals @ pose.rotation.T, REACH, hints)
        hints, matched = matches.places.triangle, matches.agreement > AGREES
        if matched.mean() < LEAST_MATCHED:
            raise RegistrationError(f"only {matched.mean():.0%} of the model lies on the scan")
        gap, noise = matches.gap / pose.scale, least_noise
        noise = max(noise, 3 * float(np.median(np.abs(gap[matched]))))
        offsets = pose.inverse()(alignment.landmarks[marks]) - points[n + marks]
        mark_noise = np.hypot(LANDMARK_DOUBT * alignment.noise[marks], lengths(offsets) / 3)
        weight = np.r_[
            matched / noise / (1 + (gap / (2 * noise)) ** 2), np.repeat(1 / mark_noise, 3)
        ]
        # Each row observes one point along one direction, in the model's own frame.
        along = np.vstack([normals, np.tile(np.eye(3), (len(marks), 1))]) * weight[:, None]
        rigid = pose_slopes(points[rows], along)
        jacobian = np.hstack([(along.astype(np.float32)[:, None] @ fields)[:, 0], rigid])
        gradient = (weight * np.r_[gap, offsets.ravel()]) @ jacobian - np.r_[codes, np.zeros(7)]
        step = cho_solve(cho_factor(jacobian.T @ jacobian + np.diag(prior)), gradient)
        codes += step[:k]
        pose = Similarity.of_step(step[k:]).then(pose)
    return colouring @ codes, pose


def _simple_fit(model: MorphableModel, template: PreparedTemplate, target: Target) -> np.ndarray:
    from scipy.spatial import KDTree

    scan = target.surface.vertices[np.unique(target.surface.triangles)]
    nearest = template.to_working.inverse()(scan[KDTree(scan).query(template.surface.vertices)[1]])
    coefficients = model.encode(nearest)
    if model.covariance is None:
        total = model.total_variance or model.variances.sum()
        coefficients[np.searchsorted(np.cumsum(model.variances), SIMPLE_SHARE * total) + 1 :] = 0
    return coefficients
