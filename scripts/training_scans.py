"""Simulated scans with the faults of real ones, for training the bundled landmarkers."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lsfm import scheme
from lsfm.geometry.images import blurred
from lsfm.geometry.measure import lengths, normalised
from lsfm.geometry.procrustes import Similarity, procrustes
from lsfm.geometry.surface import Surface
from lsfm.mesh import Mesh
from lsfm.simulate.head import EMOTIONS, Person, load_head
from lsfm.simulate.paint import paint
from lsfm.simulate.scanner import grid_mesh, head_centre, sweep


@dataclass
class TrainingScan:
    mesh: Mesh  # with landmarks, and colours as coarse as its vertices
    truth: Surface
    colours: np.ndarray  # on the truth, as sharp as a texture
    frame: Similarity


def ripples(points, wavelength, rng, dimensions=1):
    """Return a smooth random field of unit variance."""
    waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (3, 10)).astype(np.float32)
    phases = points.astype(np.float32) @ waves + rng.uniform(0, 7, 10).astype(np.float32)
    return np.sin(phases) @ rng.normal(0, np.sqrt(0.2), (10, dimensions))


def random_expression(head, rng):
    expression = {}
    if rng.random() < 0.35:
        strength = rng.uniform(0.3, 1.25)
        emotion = list(EMOTIONS.values())[rng.integers(1, len(EMOTIONS))]
        expression = {
            name: strength * weight * rng.uniform(0.6, 1.3) for name, weight in emotion.items()
        }
    for name in rng.choice(head.expression_names, rng.integers(0, 5)):
        if name != "mouthClose":
            expression[name.removesuffix("Left") if rng.random() < 0.6 else name] = rng.uniform(
                0, 0.45
            )
    lids = rng.random()
    if lids < 0.2:
        expression |= {"eyeBlink": rng.uniform(0.92, 1.03), "eyeWide": 0, "eyeSquint": 0}
    elif lids < 0.55 and "eyeWide" not in expression:
        expression["eyeWide"] = rng.uniform(0, 0.8)
    return expression


def random_head(head, rng):
    age = rng.uniform(1, 16) if rng.random() < 0.2 else rng.uniform(16, 90)
    person = Person(
        age,
        rng.beta(0.5, 0.5),
        tuple(rng.dirichlet([0.4, 0.4, 0.6])),
        rng.uniform(-1, 1),
        random_expression(head, rng),
    )
    control = head.control_points(person, rng, rng.uniform(0.06, 0.2))
    # No artist's model has every face in it, so bend it further, mostly alike on both sides.
    x, mirror = head.base[:, :1], np.array([1, 0, 0])
    folded = np.where(mirror, np.hypot(x, 4), head.base)
    # MakeHuman's mouth and eyes are narrower than most real ones.
    near = lambda place, reach: np.exp(-(lengths((folded - place) / reach) ** 2))  # noqa: E731
    control[:, 0] += rng.uniform(0, 0.35) * x[:, 0] * near([0, -68, 22], [42, 24, 40])
    control[:, 0] += (
        rng.uniform(0, 0.25) * (x - 29 * np.sign(x))[:, 0] * near([29, 0, 8], [24, 16, 30])
    )
    for wavelength, size in ((260, 2.2), (110, 1.1), (50, 0.5), (25, 0.2)):
        even = ripples(folded, wavelength, rng, 3) * np.where(mirror, np.tanh(x / 25), 1)
        uneven = ripples(head.base, wavelength, rng, 3) * (1.0 if rng.random() < 0.1 else 0.25)
        control = control + size * rng.uniform(0.3, 1.3) * (even + uneven) * min(1, 0.6 + age / 40)
    return head.surface(control * rng.normal(1, 0.035, 3))


def spoiled(points, where, centre, spacing, rng):
    """Add smoothing, wrinkles, hair, a beard, noise and holes. `where` is on the mean head."""
    x, y, z = np.abs(where[..., 0]), where[..., 1], where[..., 2]
    eye_gap = np.hypot((x - 29) / 15, (y + 1) / 7)
    if rng.random() < 0.75:  # scanners bridge narrow gaps, such as that between closed lips
        radius = np.nan_to_num(lengths(points - centre))
        bridged = ndimage.grey_closing(radius, (int(rng.uniform(1.5, 4) / spacing) + 2, 1))
        points = points + np.maximum(bridged - rng.uniform(0.2, 1.5) - radius, 0)[
            ..., None
        ] * normalised(points - centre)
    if rng.random() < 0.55:
        points = blurred(points, rng.uniform(0.3, 2.2) / spacing)
    if rng.random() < 0.4:  # scanners see little of wet eyes and lashes
        share = np.exp(-(eye_gap**4) / 3)[..., None]
        points = points + share * (blurred(points, rng.uniform(1, 3.5) / spacing) - points)
    flat = np.nan_to_num(where)
    lift = sum(ripples(flat, w, rng)[..., 0] * s * rng.random() for w, s in ((30, 0.4), (12, 0.12)))
    rough = ripples(flat, 9, rng)[..., 0]
    lift += rough * np.exp(-(eye_gap**2)) * rng.exponential(0.25)
    for _ in range(rng.integers(0, 4)):  # folds of skin, such as those beside the nose
        x0, y0, angle = rng.uniform(15, 45), rng.uniform(-85, 40), rng.uniform(0, np.pi)
        across = (x - x0) * np.cos(angle) + (y - y0) * np.sin(angle)
        lift -= rng.uniform(0, 1) * np.exp(
            -((across / 2) ** 2) - ((x - x0) ** 2 + (y - y0) ** 2) / 200
        )
    if rng.random() < 0.3:  # bushy brows
        lift += rng.uniform(0, 1.8) * np.exp(
            -(((y - rng.normal(16, 2)) / 5) ** 2) - ((x - 30) / 22) ** 4
        )
    hair = np.zeros(x.shape)
    if rng.random() < 0.5:  # hair or a cap
        hair = np.clip((y - rng.uniform(28, 80) + rng.uniform(0, 0.9) * (10 - z)) / 6, 0, 1)
        lift += hair * rng.uniform(3, 22) * (1 + rng.uniform(0, 0.2) * rough)
    if rng.random() < 0.15:
        beard = np.clip((-49 + 0.2 * x - y) / 7, 0, 1) * np.clip(
            np.hypot(x / 24, (y + 70) / 11) * 3 - 2.6, 0, 1
        )
        lift += beard * rng.uniform(0, 6) * (1 + 0.15 * rough)
    lift += rng.normal(0, min(rng.exponential(0.1), 0.4), x.shape)
    if rng.random() < 0.2:
        lift += rng.normal(0, 4, x.shape) * (rng.random(x.shape) < 0.001)
    points = points + lift[..., None] * normalised(points - centre)
    lost = np.zeros(x.shape, bool)
    for _ in range(rng.integers(1, 7) if rng.random() < 0.35 else 0):
        lost |= np.hypot(
            where[..., 0] - rng.uniform(-70, 70), y - rng.uniform(-105, 40)
        ) < rng.uniform(2, 13)
    lost |= (rng.random() < 0.08) & (eye_gap < rng.uniform(0.5, 1))
    lost |= (rng.random() < 0.2) & (np.hypot(x - 9, y + 42) < rng.uniform(2, 5))
    lost |= (rng.random() < 0.2) & (z < 10) & (x < 24) & (np.abs(y + 68) < 22)  # inside the mouth
    if rng.random() < 0.3:  # cropped to the face
        lost |= lengths(where - [0, -28, 35]) > rng.uniform(78, 115)
    points[lost] = np.nan
    return points


def training_scan(seed):
    rng, head = np.random.default_rng([2027, seed]), load_head()
    truth = random_head(head, rng)
    landmarks = truth.at(head.landmarks)
    frame = procrustes(head.mean.at(head.landmarks)[scheme.INNER], landmarks[scheme.INNER])
    centre, reach = head_centre(landmarks) + rng.normal(0, 7, 3), rng.uniform(1.4, 2.1)
    n_vertices = int(np.exp(rng.uniform(np.log(3_000), np.log(60_000))))
    places = sweep(truth, centre, n_vertices, (-reach, reach, -1.35, 1.15))
    spacing = 80 * np.sqrt(5 * reach / n_vertices)
    points = spoiled(truth.at(places), head.mean.at(places), centre, spacing, rng)
    colours = paint(head, rng.random(), rng)
    mesh = grid_mesh(points, truth.at(places, colours)).replace(landmarks=landmarks)
    return TrainingScan(mesh, truth, colours, frame)
