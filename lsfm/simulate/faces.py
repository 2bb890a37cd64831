"""Random people and expressions, in exact correspondence with the bundled template."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from scipy import sparse

from lsfm.errors import LsfmError
from lsfm.geometry.laplacian import fill_unknown, graph_laplacian
from lsfm.geometry.measure import lengths
from lsfm.mesh import Mesh
from lsfm.simulate.head import EMOTIONS, Person, load_head
from lsfm.template import face_landmarks, face_template

ODDNESS = 0.2  # the most at which features still look natural
STRAY_UNITS = 0.12  # the chance of each unit that is no part of the emotion
ON_SKIN = 0.5  # mm; the template leaves the skin where it closes the eyes over


def random_person(rng: np.random.Generator) -> Person:
    """Return someone of 10 to 85 years, mostly a younger adult."""
    ancestry = tuple(rng.dirichlet([0.4, 0.4, 0.4]))
    return Person(rng.triangular(10, 25, 85), rng.beta(0.5, 0.5), ancestry, rng.uniform(-0.9, 0.9))


def random_expression(rng: np.random.Generator, emotion: str | None = None) -> dict[str, float]:
    """Return the weights of expression units: a variation on an emotion, or on any."""
    names = load_head().expression_names
    if emotion is None:
        # Smiles are by far the commonest expression in photos.
        usual = EMOTIONS[rng.choice([*EMOTIONS, "happy", "happy", "happy"])]
        stray = [name for name in names if rng.random() < STRAY_UNITS]
    elif emotion in EMOTIONS:
        usual, stray = EMOTIONS[emotion], []
    else:
        raise LsfmError(f"the emotions are {', '.join(EMOTIONS)}; {emotion!r} is none of them")
    strength = rng.uniform(0.6, 1.2)
    weights = {unit: weight * strength * rng.uniform(0.3, 1.4) for unit, weight in usual.items()}
    for name in stray:
        both = name.removesuffix("Left").removesuffix("Right")
        is_paired = both not in ("jaw", "mouth") and rng.random() < 0.8
        weights[both if is_paired else name] = rng.uniform(0, 0.7)
    return weights


def random_face(
    rng: np.random.Generator, resolution: str, expression: Mapping[str, float] | None = None
) -> Mesh:
    """Return a random person with the template's vertices and landmarks, in millimetres."""
    head, template = load_head(), face_template(resolution)
    control = head.control_points(random_person(rng), rng, ODDNESS) - _average_control()
    if expression:
        control += _control_offsets(expression)
    points = np.vstack([template.vertices, face_landmarks()]) + _carrier(resolution) @ control
    n = len(template.vertices)
    return Mesh(points[:n], template.triangles, landmarks=points[n:], unit="mm")


def expression_offsets(expression: Mapping[str, float], resolution: str) -> np.ndarray:
    """Return how an expression moves the template's vertices, shape (n_vertices, 3)."""
    return (_carrier(resolution) @ _control_offsets(expression))[: -len(face_landmarks())]


def _control_offsets(expression: Mapping[str, float]) -> np.ndarray:
    head = load_head()
    return np.tensordot(head.expression_weights(expression).astype("f4"), head.expressions, 1)


@cache
def _average_control() -> np.ndarray:
    return load_head().control_points(Person())


@cache
def _carrier(resolution: str) -> sparse.csr_matrix:
    """Return the matrix that carries the control points' moves to the vertices and landmarks."""
    head, template = load_head(), face_template(resolution)
    points = np.vstack([template.vertices, face_landmarks()])
    places = head.on_skin(points)
    rows, corners = np.repeat(np.arange(len(points)), 3), head.triangles[places.triangle].ravel()
    shape = len(points), len(head.mean.vertices)
    carrier = sparse.csr_matrix((places.weights.ravel(), (rows, corners)), shape)
    carrier = carrier @ head.smooth(sparse.identity(len(head.base), format="csr"))
    # The cover of an eye is stretched between its lids.
    n = len(template.vertices)
    gaps = lengths(head.mean.at(places) - points)[:n]
    x, y, _ = template.vertices.T
    on_eye = np.hypot((np.abs(x) - 29.3) / 12, (y + 1.4) / 3.6) < 1
    loose = np.flatnonzero(on_eye | ((gaps > ON_SKIN) & (np.hypot(np.abs(x) - 29, y) < 15)))
    laplacian = graph_laplacian(template.triangles, n)
    rim = np.setdiff1d(laplacian[loose].indices, loose)
    units = np.zeros((n, len(rim)))
    units[rim, np.arange(len(rim))] = 1
    shares = fill_unknown(laplacian, units, ~np.isin(np.arange(n), loose))[loose]
    order = np.arange(len(points))
    order[loose] = len(points) + np.arange(len(loose))
    return sparse.vstack([carrier, sparse.csr_matrix(shares) @ carrier[rim]], format="csr")[order]
