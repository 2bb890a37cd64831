"""The demo cohort: scans of simulated people, with their true landmarks and labels."""

from collections.abc import Iterator

import numpy as np

from lsfm.geometry.procrustes import Similarity
from lsfm.geometry.surface import Surface
from lsfm.mesh import Mesh
from lsfm.render.camera import turn
from lsfm.simulate.head import ANCESTRIES, EMOTIONS, SEXES, Person, load_head
from lsfm.simulate.paint import paint
from lsfm.simulate.scanner import EAR_TO_EAR, grid_mesh, head_centre, sweep

AGE_BANDS = ((1, 7), (7, 18), (18, 50), (18, 50), (50, 90))
SKIN_TONES = {"African": (0.6, 1.0), "Asian": (0.1, 0.5), "European": (0.0, 0.25)}
NOISE_MM = 0.05


def simulate_scan(
    seed: int | tuple[int, ...], *, n_vertices: int = 30_000, expression: str = "neutral"
) -> tuple[Mesh, Surface]:
    """Return a scan of a random person, and the true head that it was taken from.

    The scan is in millimetres, roughly upright, and carries its true `landmarks` and the
    `metadata` ``age``, ``sex``, ``ancestry`` and ``expression``. The true head is in the same frame
    and has the vertices of ``load_head()``. One seed gives one person in every expression.
    """
    rng, head = np.random.default_rng(seed), load_head()
    age = round(rng.uniform(*AGE_BANDS[rng.integers(len(AGE_BANDS))]), 1)
    sex, ancestry = rng.integers(len(SEXES)), rng.integers(len(ANCESTRIES))
    shares = 0.85 * np.eye(len(ANCESTRIES))[ancestry] + 0.15 * rng.dirichlet(
        np.ones(len(ANCESTRIES))
    )
    person = Person(
        age, 0.1 + 0.8 * sex, tuple(shares), rng.uniform(-0.7, 0.7), EMOTIONS[expression]
    )
    truth = head.surface(head.control_points(person, rng))
    labels = {"age": age, "sex": SEXES[sex], "ancestry": list(ANCESTRIES)[ancestry]}
    colours = paint(head, rng.uniform(*SKIN_TONES[str(labels["ancestry"])]), rng)
    pose = Similarity(turn(*rng.normal(0, 6, 3)), 1.0, rng.normal(0, 40, 3))
    landmarks = truth.at(head.landmarks)
    places = sweep(truth, head_centre(landmarks), n_vertices, EAR_TO_EAR)
    points = truth.at(places) + rng.normal(0, NOISE_MM, places.weights.shape)
    scan = grid_mesh(pose(points), truth.at(places, colours))
    scan = scan.replace(landmarks=pose(landmarks), metadata=labels | {"expression": expression})
    return scan, Surface(pose(truth.vertices), truth.triangles)


def demo_cohort(
    n: int = 30, *, seed: int = 0, n_vertices: int = 30_000, expressions: bool = False
) -> Iterator[Mesh]:
    """Yield raw scans of simulated people of all ages, with no landmarks.

    Parameters
    ----------
    n : int
    seed : int
    n_vertices : int
        About how many each scan has.
    expressions : bool
        Go through the six basic emotions as well as the neutral face.

    Yields
    ------
    Mesh
        In millimetres, with colour, and `metadata` ``age``, ``sex``, ``ancestry``, ``expression``.
    """
    for index in range(n):
        expression = list(EMOTIONS)[index % len(EMOTIONS) if expressions else 0]
        scan, _ = simulate_scan((seed, index), n_vertices=n_vertices, expression=expression)
        yield scan.replace(id=f"face_{index:03d}", landmarks=None)
