"""Telling hair from forehead and temples.

Bare skin there is smooth and faces the way the template does. Hair begins at a step or a rough
patch, and all that lies beyond it, seen from the middle of the face, is hair too.
"""

import numpy as np

from lsfm.cache import Arrays
from lsfm.deform.target import Matches, Target
from lsfm.geometry.measure import closeness, lengths, normalised

HAIRLINE = 36.0  # the lowest that hair starts above the eyes, in the middle of the forehead
MIDDLE = np.array([0.0, -15.0, 20.0])  # of the face, on the bundled head
SKIN_TILT = 0.42  # radians between the normals of skin and template, beyond the scan's noise
PATCH = 8.0  # mm over which odd samples must add up
SKIN_BUMP = 0.9  # mm above or below its neighbours, beyond which a sample is odd
ODD_SHARE = 0.3  # of a patch, from which it is hair


def may_be_hair(on_head: np.ndarray) -> np.ndarray:
    """Return which points on the bundled head hair may cover: it reaches down before the ears."""
    return on_head[:, 1] > HAIRLINE + 1.6 * np.minimum(on_head[:, 2] + 10, 0)


def hair_arrays(samples_on_head: np.ndarray) -> Arrays:
    """Return the samples that hair may cover, their neighbourhoods, and which lie beyond which."""
    zone = np.flatnonzero(may_be_hair(samples_on_head))
    points = samples_on_head[zone]
    near = closeness(points, points, PATCH)
    step = points[:, None] - points
    outward = (normalised(step) * normalised(points - MIDDLE)).sum(axis=2)
    beyond = (outward > 0.75) | (lengths(step) < 1.2 * PATCH)
    # The height of each sample above the plane that best fits the heights around it.
    basis = np.dstack([np.ones(near.shape), step / PATCH])
    weighted = basis * closeness(points, points, 1.8 * PATCH)[..., None]
    moments = weighted.transpose(0, 2, 1) @ basis + np.diag([0, 0.05, 0.05, 0.05])
    bump = np.eye(len(zone)) - np.linalg.solve(moments, weighted.transpose(0, 2, 1))[:, 0]
    near /= near.sum(axis=1, keepdims=True)
    return {"hair_zone": zone, "hair_near": near, "hair_beyond": beyond, "hair_bump": bump}


def find_hair(arrays: Arrays, matches: Matches, height: np.ndarray, target: Target) -> np.ndarray:
    """Return which samples lie on hair; `height` is how far each has moved along its normal."""
    is_hair = np.zeros(len(matches.gap), bool)
    if len(zone := arrays.get("hair_zone", np.empty(0))):
        roughness = target.roughness[target.surface.triangles[matches.places.triangle[zone]]].mean(
            axis=1
        )
        tilt = np.hypot(SKIN_TILT, 2.5 * target.noise / target.spacing)
        odd = (matches.agreement[zone] < np.cos(tilt)) | (
            roughness > 3 * target.noise + 0.05 * target.spacing
        )
        over_scan = matches.agreement[zone] > -1  # a hole is no hair
        bump = arrays["hair_bump"] @ (height[zone] + matches.gap[zone] * over_scan)
        odd = over_scan & (odd | (np.abs(bump) > SKIN_BUMP + target.noise))
        is_hair[zone] = arrays["hair_beyond"][:, arrays["hair_near"] @ odd > ODD_SHARE].any(axis=1)
    return is_hair
