"""The most probable shape, expressions and pinhole cameras for one person's landmarks.

Gauss-Newton steps run in working millimetres, so the size of a picture does not matter. The noise
of the landmarks is estimated along the way, as the value that makes them most probable (MacKay's
evidence framework), and that same evidence tells how the jaw points were placed.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from lsfm import scheme
from lsfm.errors import LsfmError
from lsfm.geometry.measure import closeness, dot_rows, normalised
from lsfm.geometry.procrustes import Similarity
from lsfm.photo.affine import first_camera, pose_of
from lsfm.photo.points import present_rows
from lsfm.photo.rig import Modes, Result, Rig
from lsfm.render.camera import PhotoCamera

CHIN = 8
N_CAMERA = 7  # rotation, shift, and the logarithms of zoom and of nearness
USUAL_DISTANCE, DISTANCE_DOUBT = 1200.0, 1.0  # mm, and its spread as a logarithm: selfie to studio
NEAREST = 150.0  # mm
USUAL_NOISE, NOISE_BELIEF = 1.0, 4.0  # working mm, and how many coordinates that guess is worth
OUTLIER = 4.0  # in units of the noise: a point this far off counts half
MOST_STEPS, SETTLED = 20, 0.02
DAMPING = np.array([1, 1, 1, 1e-4, 1e-4, 1, 0]) * 4.0  # keeps steps short where points say little


class Convention(NamedTuple):
    """How landmarks were placed, and how they err. Errors are multiples of the noise."""

    follows_outline: bool
    least_noise: float = 0.3  # working mm
    along_jaw: float = 1.0
    together: float = 0.0  # the error that neighbours on one feature share
    head_start: float = 0.0  # on the log evidence, for 68 points
    jaw_only: bool = False  # whether the other features are free of shared errors


# As from a 3D scan or a 3D detector: a jaw point stays on its bit of skin, even out of sight.
FIXED = Convention(False)
MARCHING = Convention(True)
# People and 2D detectors space the jaw points evenly along whatever edge they see, and draw a whole
# brow or lip a little off. Taking that for shape made fits to real scans worse than the mean face.
# A flexible model can mimic such errors: on real photos the other conventions led by up to 27, and
# on points with independent errors by 36 or more.
DRAWN = Convention(True, 0.3, 2.0, 6.0, 30.0)
CONVENTIONS = {"auto": (FIXED, MARCHING, DRAWN), "outline": (MARCHING, DRAWN), "fixed": (FIXED,)}
# In a second photo of the same person such errors cancel, except along the jaw.
AGAIN = Convention(True, 0.3, 2.0, 6.0, 30.0, jaw_only=True)
FEATURE_STARTS = (17, 27, 36, 48, 68)  # after the jaw: brows, nose, eyes, mouth, any others
FEATURE_REACH = np.array([40.0, 30, 20, 20, 20, 10])  # mm over which each one's errors are shared


class Sighting(NamedTuple):
    """One photo's points, a row per landmark of the rig, and what is known of its lens."""

    points: np.ndarray
    focal_length: float | None = None
    principal_point: np.ndarray | None = None


def fit_perspective(
    rig: Rig,
    sightings: list[Sighting],
    base: np.ndarray,
    free: range,
    conventions: tuple[Convention, ...],
    strength: float,
) -> list[Result]:
    """Fit the `free` coefficients, which are those of shape, of expression or of both.

    `base` is the rig's points before they change.
    """
    modes = (
        rig.shape_modes if free.start == 0 else rig.shape_modes.frozen(),
        rig.expression_modes if free.stop > rig.n_shape else rig.expression_modes.frozen(),
    )
    fields = np.concatenate([part.fields for part in modes], axis=2)
    views = [_View.first(sighting, base) for sighting in sightings]
    solutions = (
        _solve(list(map(replace, views)), rig, base, fields, modes, convention, strength)
        for convention in conventions
    )
    return max(solutions, key=lambda solution: solution[0])[1]


@dataclass
class _View:
    """A photo's points with y up, scaled to working millimetres, and its camera so far."""

    rows: np.ndarray
    seen: np.ndarray
    outward: np.ndarray  # the normal of the jaw line at each of the first rows
    origin: np.ndarray
    pixels_per_mm: float
    focal_length: float | None
    rotation: np.ndarray
    shift: np.ndarray
    zoom: float = 1.0
    nearness: float = 1 / USUAL_DISTANCE

    @classmethod
    def first(cls, sighting: Sighting, base: np.ndarray) -> _View:
        points, focal_length, origin = sighting
        rows = present_rows(points)
        inner = rows[rows >= len(scheme.JAW)]
        firm = inner if 2 * len(inner) > len(rows) and len(inner) > 12 else rows
        affine = first_camera(base[firm], points[firm])
        rotation, scale = pose_of(affine)
        origin = affine[:, 3] if origin is None else origin
        seen, shift = ((p - origin) * [1, -1] / scale for p in (points[rows], affine[:, 3]))
        jaw = rows[rows < len(scheme.JAW)]
        line = base[scheme.JAW] @ rotation[:2].T + shift
        line = seen[: len(jaw)] if len(jaw) == len(line) else line
        outward = normalised(np.gradient(line, axis=0))[jaw, ::-1] * [1, -1]
        view = cls(rows, seen, outward, origin, scale, focal_length, rotation, shift)
        if focal_length is not None and scale / focal_length > 1 / NEAREST:
            raise LsfmError(
                f"a focal length of {focal_length:g} puts the face against the lens; "
                "give it in pixels, not millimetres"
            )
        view.advance(np.zeros(N_CAMERA))
        return view

    def advance(self, step: np.ndarray) -> None:
        self.rotation = Similarity.of_step(np.r_[step[:3], np.zeros(4)]).rotation @ self.rotation
        self.shift = self.shift + step[3:5]
        self.zoom *= np.exp(step[5])
        self.nearness = min(
            self.nearness * np.exp(np.clip(step[6], -0.7, 0.7))
            if self.focal_length is None
            else self.zoom * self.pixels_per_mm / self.focal_length,
            1 / NEAREST,
        )

    def linearised(
        self, points: np.ndarray, stations: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the points in use, their gaps, and derivatives by position and by camera."""
        turned = points @ self.rotation.T
        growth = 1 / (1 - self.nearness * turned[:, 2:])
        image = self.zoom * growth * (turned[:, :2] + self.shift)
        used = self.rows.copy()
        if stations is not None:
            choices = stations[self.rows[: len(self.outward)]]
            rightwards = self.rotation[1::-1, 1] * [1, -1]  # across the face's own upright
            side = np.sign(choices[:, :1] - CHIN)
            furthest = (image[choices] @ rightwards * side).argmax(axis=1)
            used[: len(choices)] = choices[np.arange(len(choices)), furthest]
        turned, growth, image = turned[used], growth[used], image[used]
        by_turned = np.zeros((len(used), 2, 3))
        by_turned[:, 0, 0] = by_turned[:, 1, 1] = self.zoom * growth[:, 0]
        by_turned[..., 2] = image * growth * self.nearness
        by_camera = np.zeros((len(used), 2, N_CAMERA))
        by_camera[..., :3] = np.cross(turned[:, None], by_turned)
        by_camera[..., 3:5], by_camera[..., 5] = by_turned[..., :2], image
        by_camera[..., 6 if self.focal_length is None else 5] += by_turned[..., 2] * turned[:, 2:]
        return used, self.seen - image, by_turned @ self.rotation, by_camera

    def whitening(self, convention: Convention, base: np.ndarray) -> np.ndarray | None:
        """Return the matrix that makes the errors of the gaps independent; None if they are."""
        if not convention.together:
            return None
        feature = np.searchsorted(FEATURE_STARTS, self.rows, side="right")
        scaled = base[self.rows] / FEATURE_REACH[feature, None]
        shared = (
            convention.together**2 * closeness(scaled, scaled, 1) * (feature[:, None] == feature)
        )
        if convention.jaw_only:
            shared *= feature == 0
        along = np.zeros((len(self.rows), 2))
        along[: len(self.outward)] = self.outward[:, ::-1] * [1, -1] * convention.along_jaw
        sliding = np.kron(shared + np.eye(len(shared)), np.ones((2, 2))) * np.outer(along, along)
        covariance = np.kron(shared + np.eye(len(shared)), np.eye(2)) + sliding
        return dtrtri(dpotrf(covariance, lower=True)[0], lower=True)[0]

    def camera(self) -> PhotoCamera:
        scale = self.zoom * self.pixels_per_mm
        divisor = np.append(-self.nearness * self.rotation[2], 1)
        plane = scale * np.column_stack([self.rotation[:2], self.shift]) * [[1], [-1]]
        matrix = np.vstack([plane + np.outer(self.origin, divisor), divisor])
        return PhotoCamera(
            matrix, self.rotation, scale / self.nearness if self.nearness else np.inf
        )


def _solve(
    views: list[_View],
    rig: Rig,
    base: np.ndarray,
    fields: np.ndarray,
    modes: tuple[Modes, Modes],
    convention: Convention,
    strength: float,
) -> tuple[float, list[Result]]:
    """Return the log evidence for one convention, and the fit under it."""
    n_shape, n_expression = (part.fields.shape[2] for part in modes)
    n_own = n_expression + N_CAMERA
    state = np.zeros(n_shape + n_own * len(views))  # a camera's entries hold its prior's pull
    own = n_shape + np.arange(len(views) * n_own).reshape(len(views), n_own)
    columns = [np.r_[np.arange(n_shape), mine] for mine in own]
    prior, damping = np.full(len(state), strength), np.zeros(len(state))
    prior[own[:, -N_CAMERA:]], damping[own[:, -N_CAMERA:]] = 0, DAMPING
    prior[own[:, -1]] = DISTANCE_DOUBT**-2
    whitenings = [view.whitening(convention, base) for view in views]
    stations = rig.stations if convention.follows_outline else None
    n_seen = sum(view.seen.size for view in views)
    flat, noise = fields.reshape(3 * len(base), -1), 3 * USUAL_NOISE
    for count in range(MOST_STEPS):
        hessian, gradient = np.diag(prior + damping), -prior * state
        squares, cost, gaps = 0.0, prior @ state**2, []
        for view, whitening, mine in zip(views, whitenings, columns):
            points = base + (flat @ state[mine[:-N_CAMERA]]).reshape(-1, 3)
            used, gap, by_point, by_camera = view.linearised(points, stations)
            rows = (
                np.dstack([by_point @ fields[used], by_camera, gap]).reshape(gap.size, -1) / noise
            )
            rows = rows if whitening is None else whitening @ rows
            excess = (rows[::2, -1] ** 2 + rows[1::2, -1] ** 2) / OUTLIER**2
            trust = 1 / (1 + excess**2) if count else np.ones(len(gap))
            rows *= np.repeat(np.sqrt(trust), 2)[:, None]
            products = rows.T @ rows
            block = (slice(None),) * 2 if len(views) == 1 else np.ix_(mine, mine)
            hessian[block] += products[:-1, :-1]
            gradient[mine] += products[-1, :-1]
            squares += products[-1, -1]
            cost += OUTLIER**2 * np.arctan(excess).sum()  # the loss whose weights `trust` are
            gaps.append(gap)
        factor = dpotrf(hessian.T, lower=True, overwrite_a=True)[0]
        step = dpotrs(factor, gradient, lower=True)[0]
        gain = float(step @ gradient)
        evidence = (gain - cost) / 2 - np.log(factor.diagonal()).sum() - n_seen * np.log(noise)
        state += step
        for view, mine in zip(views, own):
            view.advance(step[mine[-N_CAMERA:]])
            is_free = view.focal_length is None
            state[mine[-1]] = np.log(view.nearness * USUAL_DISTANCE) if is_free else 0
        if count:
            root = dtrtri(factor, lower=True, overwrite_c=True)[0]
            n_determined = len(state) - dot_rows(root.T, root.T) @ prior
            total = squares * noise**2 + NOISE_BELIEF * USUAL_NOISE**2
            before = noise
            noise = max(
                np.sqrt(total / (n_seen - n_determined + NOISE_BELIEF)), convention.least_noise
            )
            if gain < 0.3 and abs(noise / before - 1) < SETTLED:
                break
    evidence += convention.head_start * n_seen / (2 * scheme.N_LANDMARKS)
    evidence += sum(np.log(w.diagonal()).sum() for w in whitenings if w is not None)
    shape = modes[0].to_coefficients @ state[:n_shape]
    return float(evidence), [
        Result(
            np.r_[shape, modes[1].to_coefficients @ state[mine[:n_expression]]],
            view.camera(),
            float(np.sqrt(np.vdot(gap, gap) / len(gap)) / view.zoom),
        )
        for view, mine, gap in zip(views, own, gaps)
    ]
