"""Optimal-step non-rigid ICP (Amberg et al. 2007), as Booth et al. use it."""

from collections.abc import Sequence

import numpy as np

from lsfm.deform.target import Target
from lsfm.errors import LsfmError
from lsfm.geometry.measure import vertex_normals
from lsfm.register.affine_system import AffineSystem
from lsfm.register.alignment import Alignment
from lsfm.register.base import Fitted, Registration, TemplateLike
from lsfm.register.prepared import PreparedTemplate

AGREEMENT = 0.9  # the least cosine between the normals of a match
REACH = 30.0  # working mm


class AmbergNICP(Registration):
    """Non-rigid ICP with a 3 x 4 affine map per vertex: equations 4 to 7 of Booth et al.

    The energy is ``E_data + stiffness² E_stiffness + landmark_weight² E_landmarks``, on a template
    whose bounding box has a diagonal of 1. The defaults, and the squaring, are menpo3d's.

    Parameters
    ----------
    template : Mesh, path, or {"high", "medium", "low"}
        See `NICP`.
    stiffness : sequence of float
        One stage each, from stiff to supple.
    landmark_weights : sequence of float
        One per stage.
    gamma : float
        The weight of differences in translation against those in rotation and skew.
    tolerance : float
        A stage ends when the root-mean-square change of the affine parameters is below this.
    max_iterations : int
        Per stage.
    """

    def __init__(
        self,
        template: TemplateLike = "high",
        *,
        stiffness: Sequence[float] = (50, 20, 5, 2, 0.8, 0.5, 0.35, 0.2),
        landmark_weights: Sequence[float] = (5, 2, 0.5, 0, 0, 0, 0, 0),
        gamma: float = 1.0,
        tolerance: float = 1e-3,
        max_iterations: int = 30,
    ) -> None:
        self.template = template
        self.stiffness = stiffness
        self.landmark_weights = landmark_weights
        self.gamma = gamma
        self.tolerance = tolerance
        self.max_iterations = max_iterations

    def fit_template(
        self, template: PreparedTemplate, target: Target, alignment: Alignment
    ) -> Fitted:
        if (
            len(self.stiffness) != len(self.landmark_weights)
            or min(*self.stiffness, self.gamma) <= 0
        ):
            raise LsfmError(
                "gamma and stiffness must be positive, and each stage needs a landmark weight"
            )
        rest, triangles = template.surface.vertices, template.surface.triangles
        system, centre, size = template.extra(_system_of)
        mark_weight, mark_pull = _landmark_terms(template, alignment)
        affine, vertices, hints = system.identity(), rest, None
        for stiffness, landmark_weight in zip(self.stiffness, self.landmark_weights):
            penalty, coarse = stiffness**2 * np.array([1, 1, 1, self.gamma**2]), None
            for _ in range(self.max_iterations):
                matches = target.match(vertices, vertex_normals(vertices, triangles), REACH, hints)
                hints, matched = matches.places.triangle, matches.agreement > AGREEMENT
                nearest = np.where(matched[:, None], target.surface.at(matches.places), 0)
                # Both terms pull a vertex towards a point, so they add into one weighted point.
                weight = matched + landmark_weight**2 * mark_weight
                pull = (nearest + landmark_weight**2 * mark_pull - weight[:, None] * centre) / size
                coarse = coarse or system.coarse_solver(penalty, weight)
                affine, before = system.solve(penalty, weight, pull, affine, coarse), affine
                vertices = system.apply(affine) * size + centre
                if np.sqrt(np.mean((affine - before) ** 2)) < self.tolerance:
                    break
        return Fitted(vertices, hints)


def _system_of(template: PreparedTemplate) -> tuple[AffineSystem, np.ndarray, float]:
    rest = template.surface.vertices
    centre, size = rest.mean(axis=0), float(np.linalg.norm(np.ptp(rest, axis=0)))
    return AffineSystem((rest - centre) / size, template.surface.triangles), centre, size


def _landmark_terms(
    template: PreparedTemplate, alignment: Alignment
) -> tuple[np.ndarray, np.ndarray]:
    """Return each vertex's weight from the landmarks that lie at it, and their weighted sum."""
    known, places = np.isfinite(alignment.landmarks).all(axis=1), template.anchors.places
    vertex = template.surface.triangles[places.triangle, places.weights.argmax(axis=1)][known]
    trust = (alignment.noise[known].min(initial=np.inf) / alignment.noise[known]) ** 2
    wanted = (alignment.landmarks - template.landmarks)[known] + template.surface.vertices[vertex]
    weight, pull = np.zeros(len(template.areas)), np.zeros((len(template.areas), 3))
    np.add.at(weight, vertex, trust)
    np.add.at(pull, vertex, trust[:, None] * wanted)
    return weight, pull
