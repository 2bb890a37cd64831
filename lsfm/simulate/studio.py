"""A simulated photo studio: pictures of the head, with landmarks as a detector would place them."""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np

from lsfm import scheme
from lsfm.geometry.measure import normalised
from lsfm.render.camera import Camera, turn
from lsfm.render.view import View
from lsfm.simulate.faces import ODDNESS, random_person
from lsfm.simulate.head import load_head
from lsfm.simulate.paint import paint

# The action units that Ferrari et al. score, and the head's unit for each.
ACTION_UNITS = {
    1: "browInnerUp", 2: "browOuterUp", 4: "browDown", 6: "cheekSquint",
    7: "eyeSquint", 12: "mouthSmile", 15: "mouthFrown", 17: "mouthShrugLower",
}  # fmt: skip
ACTIVE = 0.2  # the weight from which a unit counts as present
SPAN, DISTANCE = 260.0, 1000.0  # mm
N_WAVES, BLOTCHES = 24, 0.035


def action_units(expression: Mapping[str, float]) -> dict[str, int]:
    """Return 1 or 0 for each of `ACTION_UNITS`, under names such as ``au12``."""
    return {f"au{n}": int(expression.get(unit, 0) > ACTIVE) for n, unit in ACTION_UNITS.items()}


def simulate_photo(
    person: tuple[int, ...],
    expression: Mapping[str, float],
    angles: np.ndarray,
    size: int,
    noise: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture, as RGB of uint8, and its 68 landmarks with `noise` mm of error.

    `person` is a seed for the face and skin, `angles` are as for `turn`, and `rng` sets the light.
    """
    head, (control, colours) = load_head(), _looks(person)
    weights = head.expression_weights(expression).astype(np.float32)
    surface = head.surface(control + np.tensordot(weights, head.expressions, 1))
    marks = surface.at(head.landmarks)
    camera = Camera(turn(*angles), marks[29] - [0, 0, 45], SPAN, size, DISTANCE)
    view = View(surface, camera)
    light = normalised(np.array([0, 0.35, 1]) + rng.normal(0, 0.25, 3) * [1, 1, 0])
    lit = rng.uniform(0.85, 1.1) * (0.3 + 0.7 * np.maximum(view.normals @ light, 0))
    image = surface.at(view.places, colours) * lit[..., None]
    image = np.where(np.isnan(image), rng.uniform(0.3, 0.8) + rng.normal(0, 0.03, 3), image)
    image = np.clip(255 * image + rng.normal(0.5, 1.5, (size, size, 1)), 0, 255).astype(np.uint8)
    points = camera.project(marks)[:, :2]
    points[scheme.JAW] = on_outline(camera.project(surface.vertices), _cheeks(), points, angles[2])
    return image, points + rng.normal(0, noise * size / SPAN, points.shape)


def cheek_bands(vertices: np.ndarray, landmarks: np.ndarray, height: float) -> list[np.ndarray]:
    """Return for each jaw point the vertices within `height` of its level, on its own cheek."""
    x, y, z = vertices.T
    return [
        np.flatnonzero((np.abs(y - my) < height) & (x * mx > 0.45 * mx * mx) & (z > mz))
        for mx, my, mz in landmarks[scheme.JAW]
    ]


def on_outline(
    projected: np.ndarray, bands: list[np.ndarray], points: np.ndarray, roll: float = 0.0
) -> np.ndarray:
    """Return the jaw points, each moved to the edge of its band if the cheek hides it."""
    rightwards = np.array([np.cos(np.radians(roll)), -np.sin(np.radians(roll))])
    choices = [np.vstack([point, projected[band, :2]]) for point, band in zip(points, bands)]
    return np.array([c[(c @ rightwards * (k - 8)).argmax()] for k, c in enumerate(choices)])


@cache
def _cheeks() -> list[np.ndarray]:
    head = load_head()
    return cheek_bands(head.mean.vertices, head.mean.at(head.landmarks), 1.0)


@lru_cache(maxsize=1)
def _looks(person: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return a person's neutral control mesh, and colours with blotches of their own."""
    head, rng = load_head(), np.random.default_rng((*person, 0xFACE))
    control = head.control_points(random_person(rng), rng, 0.75 * ODDNESS)
    waves = (head.mean.vertices @ rng.normal(0, 0.25, (3, N_WAVES))).astype(np.float32)
    blotches = np.sin(waves + rng.uniform(0, 7, N_WAVES).astype(np.float32)).sum(axis=1)
    shade = 1 + BLOTCHES * np.sqrt(2 / N_WAVES) * blotches[:, None]
    return control, paint(head, rng.random(), rng) * shade
