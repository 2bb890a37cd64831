"""Portraits of landmarked scans, and a dlib predictor trained on them."""

from collections.abc import Iterable, Iterator

import numpy as np

from lsfm.geometry.cleaning import Cleaned, clean
from lsfm.geometry.procrustes import Similarity
from lsfm.io.files import PathLike, replacing
from lsfm.landmark.framing import face_box, portrait_camera
from lsfm.mesh import Mesh
from lsfm.render.camera import turn
from lsfm.render.view import View

Portrait = tuple[np.ndarray, np.ndarray]  # a picture, and the (x, y) of each landmark in it


def picture(view: View, scan: Cleaned, in_colour: bool) -> np.ndarray:
    """Return the view as RGB of uint8: in colour if wanted and there, or else shaded."""
    grey = np.repeat(view.shaded()[..., None], 3, axis=2)
    if not (in_colour and scan.mesh.has_colour):
        return grey
    colours = 255 * scan.colours_at(view.places)
    return np.where(np.isnan(colours), grey, colours).astype(np.uint8)


def jittered(
    frame: Similarity, rng: np.random.Generator, degrees: float, shift: float, scale: float
) -> Similarity:
    """Return the frame as a first guess might have it; the numbers are standard deviations."""
    error = Similarity(
        turn(*rng.normal(0, degrees, 3)), np.exp(rng.normal(0, scale)), rng.normal(0, shift, 3)
    )
    return error.then(frame)


def portraits(
    mesh: Mesh, frame: Similarity, count: int, rng: np.random.Generator
) -> Iterator[Portrait]:
    """Yield shaded portraits of a landmarked scan, from the directions that detection meets."""
    assert mesh.landmarks is not None
    surface = clean(mesh).surface
    for _ in range(count):
        guess = jittered(frame, rng, degrees=6, shift=5, scale=0.08)
        camera = portrait_camera(guess, rng.uniform(-36, 36), rng.uniform(-20, 20))
        yield View(surface, camera).shaded(), camera.project(mesh.landmarks)[:, :2]


def train_on_portraits(examples: Iterable[Portrait], path: PathLike, n_jobs: int = 1) -> None:
    """Train dlib's cascade of regression trees and save it."""
    import dlib

    images, shapes = [], []
    for image, points in examples:
        box = dlib.rectangle(*face_box(len(image)))
        images.append(image)
        shapes.append(
            [
                dlib.full_object_detection(
                    box, [dlib.point(*p) for p in np.round(points).astype(int).tolist()]
                )
            ]
        )
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.num_trees_per_cascade_level, options.tree_depth = 12, 100, 4
    options.nu, options.feature_pool_size, options.num_test_splits = 0.15, 500, 40
    options.oversampling_amount = int(np.clip(24_000 // len(images), 2, 10))
    options.oversampling_translation_jitter = 0.05
    options.num_threads = n_jobs
    with replacing(path) as partial:
        dlib.train_shape_predictor(images, shapes, options).save(str(partial))
