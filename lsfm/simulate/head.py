"""A head and shoulders that varies with age, sex, ancestry, features and expression.

Millimetres, with the origin between the centres of the eyeballs, +y up and +z forward.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from lsfm.geometry.subdivide import catmull_clark
from lsfm.geometry.surface import Places, Surface
from lsfm.template import DATA, face_landmarks

PARTS = ("skin", "eyes", "teeth", "tongue")
SEXES = ("female", "male")
ANCESTRIES = {"African": "african", "Asian": "asian", "European": "caucasian"}
AGES = {"baby": 1, "child": 11, "young": 25, "old": 90}  # MakeHuman's key ages, in years

EMOTIONS = {
    "neutral": {},
    "happy": {"mouthSmile": 0.8, "cheekSquint": 0.6, "mouthUpperUp": 0.3, "jawOpen": 0.1},
    "sad": {"mouthFrown": 0.8, "browInnerUp": 0.7, "mouthShrugLower": 0.4, "eyeBlink": 0.15},
    "angry": {"browDown": 0.9, "eyeSquint": 0.7, "mouthPress": 0.6, "jawForward": 0.2},
    "surprised": {"jawOpen": 0.5, "eyeWide": 0.9, "browInnerUp": 0.8, "browOuterUp": 0.8},
    "afraid": {"mouthStretch": 0.7, "eyeWide": 0.8, "browInnerUp": 0.9, "jawOpen": 0.25},
    "disgusted": {"noseSneer": 0.9, "mouthUpperUp": 0.6, "browDown": 0.5, "eyeSquint": 0.4},
}


@dataclass(frozen=True)
class Person:
    """Who is simulated.

    Attributes
    ----------
    age : float
        Years, from 1 to 90.
    maleness : float
        From 0 to 1.
    ancestry : tuple of float
        Shares of `ANCESTRIES`.
    build : float
        From -1 (thin) to 1 (heavy).
    expression : mapping
        Weights of expression units. A name without ``Left`` or ``Right`` moves both sides.
    """

    age: float = 28
    maleness: float = 0.5
    ancestry: tuple[float, ...] = (1 / 3, 1 / 3, 1 / 3)
    build: float = 0
    expression: Mapping[str, float] = field(default_factory=dict)


class Head:
    """The parametric head, on a control mesh that is subdivided `level` times. See `load_head`."""

    def __init__(self, level: int) -> None:
        with np.load(DATA / "head.npz") as file:
            self.base, quads, part = file["base"].astype(float), file["quads"], file["part"]
            self.expression_names = list(file["expression_names"])
            self.feature_names = list(file["feature_names"])
            self.kinds, self.builds, self.features, self.asymmetries, self.expressions = (
                file[name] * np.float32(file["step_mm"])
                for name in ("kinds", "builds", "features", "asymmetries", "expressions")
            )
        self._steps = []
        for _ in range(level):
            step, quads = catmull_clark(quads, quads.max() + 1)
            self._steps.append(step)
        self.triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)
        self.part = np.repeat(part, 2 * 4**level)

    def smooth(self, control: np.ndarray) -> np.ndarray:
        """Carry values at the control vertices, shape (n, d), to the subdivided mesh."""
        for step in self._steps:
            control = step @ control
        return control

    def control_points(
        self, person: Person, rng: np.random.Generator | None = None, oddness: float = 0.11
    ) -> np.ndarray:
        """Return the control mesh. With `rng`, features vary by `oddness` of their full range."""
        by_age = [np.interp(person.age, list(AGES.values()), row) for row in np.eye(len(AGES))]
        by_sex_and_age = np.outer([1 - person.maleness, person.maleness], by_age).ravel()
        by_build = np.maximum([-person.build, person.build], 0)
        points = self.base + _blend(np.outer(person.ancestry, by_sex_and_age), self.kinds)
        points += _blend(np.outer(by_build, by_sex_and_age), self.builds)
        detail = _blend(self.expression_weights(person.expression), self.expressions)
        if rng is not None:
            for targets, share in ((self.features, 1.0), (self.asymmetries, 0.4)):
                detail += _blend(rng.normal(0, share * oddness, len(targets)), targets)
        # Targets are drawn for an adult; a child's are smaller.
        return points + detail * np.interp(person.age, [1, 11, 25], [0.6, 0.85, 1])

    def expression_weights(self, expression: Mapping[str, float]) -> np.ndarray:
        """Return a weight per expression unit."""
        both = (name.removesuffix("Left").removesuffix("Right") for name in self.expression_names)
        return np.array(
            [expression.get(n, expression.get(b, 0.0)) for n, b in zip(self.expression_names, both)]
        )

    def surface(self, control: np.ndarray) -> Surface:
        """Return the smooth surface of a control mesh."""
        return Surface(self.smooth(control), self.triangles)

    @cached_property
    def mean(self) -> Surface:
        """The average young adult."""
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # registration builds on it, and must not vary with the threads
            return self.surface(self.control_points(Person()))

    @cached_property
    def landmarks(self) -> Places:
        """Where the 68 landmarks lie on the subdivided mesh."""
        return self.on_skin(face_landmarks())

    def on_skin(self, points: np.ndarray) -> Places:
        """Return the places on the mean head's skin that are nearest to the points."""
        skin = self.triangles[self.part == PARTS.index("skin")]  # listed first, so indices agree
        return Surface(self.mean.vertices, skin).nearest(points)


@cache
def load_head(level: int = 2) -> Head:
    """Return the bundled head; each `level` has four times the triangles of the one before."""
    return Head(level)


def _blend(weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.tensordot(weights.ravel().astype(np.float32), targets, 1)
