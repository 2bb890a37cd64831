"""The smooth part of a registration: Gaussian-process regression on a thousand samples.

Each sample observes one number, its displacement along the *template's* normal. That direction is
the same for every scan, so the whole covariance is computed once per template. It also keeps the
template from sliding to wherever the scan happens to lie nearest, as it does when the scan's
normals are used.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import spotrf, spotrs

from lsfm.cache import Arrays
from lsfm.deform import prior
from lsfm.deform.hair import find_hair
from lsfm.deform.target import AGREES, Matches, Target, is_exposed
from lsfm.errors import RegistrationError
from lsfm.geometry.cleaning import Cleaned
from lsfm.geometry.measure import dot_rows, lengths, spread_points, vertex_areas
from lsfm.geometry.procrustes import Similarity
from lsfm.geometry.surface import Surface
from lsfm.jit import kernel

FEATURE_DENSITY = 2.5  # this many times more samples on a feature than on a cheek
REACH = 25.0  # surface further away than this is not the face
# An expression unit's spread goes from resting to free as the evidence for any expression, the
# drop in squared Mahalanobis length that the units bring, goes through this range.
RESTING_UNIT, FREE_UNIT = 0.05, 1.0
EVIDENCE = (9.0, 17.0)
MOST_UNIT = 1.3  # times the full movement of a unit
IGNORED = 1e6  # the variance of an observation that is missing


class Stage(NamedTuple):
    """How far the surface is trusted, in millimetres, for how many rounds of matching."""

    noise: float
    rounds: int


class Bend(NamedTuple):
    """A fitted deformation.

    Attributes
    ----------
    smooth : ndarray, shape (n_samples + n_landmarks, 3)
        The displacement without its expression.
    expression : ndarray, shape (n_units,)
    samples, landmarks : ndarray, shape (n, 3)
        Where they now are.
    matches : Matches
        Of the samples.
    on_hair : ndarray of bool, shape (n_samples,)
        Where the scan shows hair and not skin.
    strain : float
        The squared Mahalanobis length of the deformation per sample: low for a plausible one.
    """

    smooth: np.ndarray
    expression: np.ndarray
    samples: np.ndarray
    landmarks: np.ndarray
    matches: Matches
    on_hair: np.ndarray
    strain: float


def coarse_arrays(
    surface: Surface, landmarks: np.ndarray, features: np.ndarray, n_samples: int, is_face: bool
) -> Arrays:
    """Return what `CoarseFit` needs for a template, bar its expressions.

    `landmarks` are observed in each scan, and `features` are points around which shape varies most.
    """
    areas = vertex_areas(surface.vertices, surface.triangles)
    pool = np.flatnonzero(areas > 0)
    pool = pool[spread_points(surface.vertices[pool], 4 * n_samples)]
    points, normals = surface.vertices[pool], surface.normals[pool]
    even = slice(0, 2 * n_samples)
    feature = prior.featureness(
        np.vstack([points, landmarks]), points[even], normals[even], features
    )
    chosen = spread_points(points, n_samples, 1 + (FEATURE_DENSITY - 1) * feature[: len(pool)])
    n, nodes = len(chosen), np.vstack([points[chosen], landmarks])
    mirror = prior.find_mirror(surface, points[:300])
    feature = np.r_[feature[chosen], feature[len(pool) :]]
    full = prior.covariance(nodes, feature, points[even], normals[even], mirror, is_face)
    along = normals[chosen].T.astype(np.float32)
    at_samples = sum(full[a, :n] * along[a, :, None, None] for a in range(3))
    gain = np.concatenate(
        [at_samples, full[:, n:].transpose(1, 0, 2, 3).reshape(-1, 3, len(nodes))]
    )
    gain = np.ascontiguousarray(gain.transpose(0, 2, 1))
    return {
        "nodes": nodes,
        "sample_vertices": pool[chosen],
        "normals": normals[chosen],
        "exposed": is_exposed(surface, points[chosen], normals[chosen], np.inf),
        "gain": gain,
        "observed_covariance": _observe(gain, normals[chosen]).astype(np.float32),
        "area": np.array(areas.sum()),
        "units": np.zeros((0, len(nodes), 3), np.float32),
    }


def with_modes(arrays: Arrays, modes: np.ndarray) -> Arrays:
    """Return the arrays that change if the prior also has these modes, shape (k, n_nodes, 3)."""
    seen = _observe(modes, arrays["normals"])
    return {
        "gain": arrays["gain"] + np.tensordot(seen.T, modes, 1),
        "observed_covariance": arrays["observed_covariance"] + seen.T @ seen,
    }


@kernel
def _non_negative(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a small system as nearly as can be with no negative value: muscles only pull."""
    x = np.zeros(len(right))
    for _ in range(200):
        for i in range(len(x)):
            rest = right[i]
            for j in range(len(x)):
                rest -= matrix[i, j] * x[j]
            x[i] = min(max(x[i] + rest / matrix[i, i], 0.0), MOST_UNIT)
    return x


def _observe(fields: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Reduce displacements at the nodes, shape (k, n_nodes, 3), to what a scan shows of them."""
    at_landmarks = fields[:, len(normals) :]
    along = dot_rows(fields[:, : len(normals)], normals.astype(fields.dtype))
    return np.hstack([along, at_landmarks.reshape(len(fields), 3 * at_landmarks.shape[1])])


@dataclass(frozen=True, eq=False)
class CoarseFit:
    """Fits one template's samples to any scan. `arrays` come from `coarse_arrays`."""

    arrays: Arrays

    @property
    def samples(self) -> np.ndarray:
        """Shape (n_samples, 3)."""
        return self.arrays["nodes"][: len(self.normals)]

    @property
    def normals(self) -> np.ndarray:
        """The template's normals at the samples."""
        return self.arrays["normals"]

    def target(self, scan: Cleaned, frame: Similarity) -> Target:
        """Return a scan ready for this fit; `frame` carries it to the template."""
        return Target(scan, frame, self.samples, self.normals, float(self.arrays["area"]))

    def __call__(
        self,
        target: Target,
        landmarks: np.ndarray,
        landmark_noise: np.ndarray,
        stages: Sequence[Stage],
    ) -> Bend:
        """Fit the target, given its landmarks (NaN if missing) and the noise of each, in mm."""
        nodes, units = self.arrays["nodes"], self.arrays["units"]
        normals, n = self.normals, len(self.normals)
        known = np.isfinite(landmarks).all(axis=1)
        wanted = np.where(known[:, None], landmarks - nodes[n:], 0)
        mark_variance = np.where(known, landmark_noise**2, IGNORED)
        n_marks = known.nonzero()[0].max(initial=-1) + 1  # those after the last known cost no time
        seen = np.r_[np.zeros(n), wanted[:n_marks].ravel()]
        unit_variance = np.full(len(units), FREE_UNIT**2)

        solve = self._solver(
            slice(n, len(seen)), np.repeat(mark_variance[:n_marks], 3), unit_variance
        )
        smooth, expression, evidence, strain = solve(seen[n:])
        hints, on_hair = None, np.zeros(n, bool)
        for stage in stages:
            for turn in range(stage.rounds):
                moved = smooth + np.tensordot(expression, units, 1)
                matches = target.match(nodes[:n] + moved[:n], normals, REACH, hints)
                hints = matches.places.triangle
                usable = (matches.agreement > AGREES) & self.arrays["exposed"]
                # Hair says only that the head is no further out.
                height = dot_rows(moved[:n], normals)
                on_hair |= find_hair(self.arrays, matches, height, target)
                usable &= ~on_hair | (matches.gap < -stage.noise)
                if turn == 0:
                    variance = np.where(usable, stage.noise**2 + matches.gap**2, IGNORED)
                    misfit = lengths(wanted - moved[n:]) ** 2 / 12  # a wrong landmark loses its say
                    mark_now = np.maximum(
                        mark_variance, misfit * np.maximum(misfit / mark_variance, 1)
                    )
                    if stage is not stages[0]:
                        spread = np.interp(evidence, EVIDENCE, (RESTING_UNIT, FREE_UNIT))
                        unit_variance = spread**2 + 0.3 * expression**4
                    solve = self._solver(
                        slice(len(seen)),
                        np.r_[variance, np.repeat(mark_now[:n_marks], 3)],
                        unit_variance,
                    )
                # Until the next factorisation, a match that has since gone astray is held back.
                limit = 2 * np.sqrt(variance)
                seen[:n] = height + usable * np.clip(matches.gap, -limit, limit)
                smooth, expression, evidence, strain = solve(seen)
        final = nodes + smooth + np.tensordot(expression, units, 1)
        matches = target.match(final[:n], normals, REACH, hints)
        return Bend(smooth, expression, final[:n], final[n:], matches, on_hair, strain / n)

    def _solver(self, rows: slice, variance: np.ndarray, unit_variance: np.ndarray) -> Callable:
        """Factorise the system for some observations, and return the function that solves it."""
        gain = self.arrays["gain"][rows]
        units = _observe(self.arrays["units"], self.normals)[:, rows]
        if not len(gain):
            return lambda seen: (np.zeros(gain.shape[1:]), np.zeros(len(units)), 0.0, 0.0)
        system = self.arrays["observed_covariance"][rows, rows].copy()
        system.flat[:: len(system) + 1] += variance
        factor, failed = spotrf(system.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            raise RegistrationError("the template's deformation cannot be solved for")
        # Expression units may not go negative, so they stay outside the factor.
        through = spotrs(factor, units.T, lower=True)[0] if len(units) else units.T
        precision = units @ through + np.diag(1 / unit_variance)

        def solve(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
            expression = _non_negative(precision, seen @ through)
            rest = seen - expression @ units
            dual = spotrs(factor, rest.astype(np.float32), lower=True)[0]
            strain = float(dual @ rest - dual**2 @ variance)
            return (
                np.tensordot(dual, gain, 1).astype(float),
                expression,
                float(expression @ (seen @ through)),
                strain,
            )

        return solve
