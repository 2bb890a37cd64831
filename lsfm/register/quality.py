"""How good a registration is, judged without knowing the truth."""

import numpy as np

from lsfm import scheme
from lsfm.errors import RegistrationError
from lsfm.geometry.measure import lengths
from lsfm.geometry.relief import Relief
from lsfm.jit import kernel
from lsfm.register.prepared import PreparedTemplate
from lsfm.template import face_landmarks

# Many scans end at the brows or cheeks, so what lies this near the nose counts most; working mm.
MIDDLE_REACH = 70.0
# Each fault, at the level at which it alone fails a scan, and the words for it.
LIMITS = {
    "missing": (0.6, "only {coverage:.0%} of the template lies on the scan"),
    "mismatch": (
        0.45,
        "the template has slid: its features do not lie on the scan's; check the landmarks",
    ),
    "distortion": (0.42, "the template is stretched or collapsed by {distortion:.0%} on average"),
    "landmark_misfit": (5.0, "the landmarks and the surface disagree by {landmark_misfit:.1f} mm"),
    "surface": (2.0, "the template stays {surface:.1f} mm off the scan"),
}


def judge(
    template: PreparedTemplate,
    vertices: np.ndarray,
    normals: np.ndarray,
    observed: np.ndarray,
    gaps: np.ndarray,
    landmark_offsets: np.ndarray,
) -> dict[str, float]:
    """Return the figures of a registration in the working frame, or raise if it failed.

    ``quality`` is 1 for a perfect fit and falls to 0 where a scan fails.
    """
    coverage = float(template.areas @ observed / template.areas.sum())
    importance = np.ones(len(template.probes))
    if template.is_face:
        offsets = template.surface.vertices[template.probes] - face_landmarks()[scheme.NOSE_TIP]
        importance = np.exp(-((lengths(offsets) / MIDDLE_REACH) ** 2))
    misfit = lengths(landmark_offsets)
    misfit = misfit[np.isfinite(misfit)]
    figures = {
        "coverage": coverage,
        "missing": 1 - float(np.average(observed[template.probes], weights=importance)),
        "surface": float(gaps.mean()) if len(gaps) else np.inf,
        "mismatch": template.extra(_relief).mismatch(
            vertices[template.probes], normals[template.probes], importance
        ),
        "distortion": _distortion(template.surface.vertices, vertices, template.surface.triangles),
        "landmark_misfit": float(np.median(misfit)) if len(misfit) else 0.0,
    }
    shares = {
        name: np.nan_to_num(figures[name] / limit, nan=9) for name, (limit, _) in LIMITS.items()
    }
    badness = float(np.linalg.norm(list(shares.values()), 3))
    if badness >= 1:
        worst = max(shares, key=lambda name: shares[name])
        raise RegistrationError("registration failed: " + LIMITS[worst][1].format(**figures))
    return figures | {"quality": 1 - badness}


def _relief(template: PreparedTemplate) -> Relief:
    return Relief(
        template.surface.vertices[template.probes], template.surface.normals[template.probes]
    )


@kernel
def _distortion(before: np.ndarray, after: np.ndarray, triangles: np.ndarray) -> float:
    """Return the root-mean-square change in the length of edges, as a share of that length."""
    total = weight = 0.0
    for t in range(0, len(triangles), 2):
        for k in range(3):
            a, b = triangles[t, k], triangles[t, k - 1]
            old = new = 0.0
            for axis in range(3):
                old += (before[a, axis] - before[b, axis]) ** 2
                new += (after[a, axis] - after[b, axis]) ** 2
            ratio = (new - old) / (new + old + 1e-30)  # near the log of the stretch, but bounded
            total, weight = total + old * ratio * ratio, weight + old
    return np.sqrt(total / weight)
