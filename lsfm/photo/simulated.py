"""A model and photos of simulated people, for users who have neither."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from lsfm.cache import Arrays, cached_arrays
from lsfm.geometry.procrustes import procrustes
from lsfm.mesh import Mesh
from lsfm.model.builders import PCABuilder
from lsfm.model.linear import LinearModel
from lsfm.model.morphable import MorphableModel
from lsfm.model.pca import principal_components
from lsfm.photo.images import Photo
from lsfm.simulate.faces import expression_offsets, random_expression, random_face
from lsfm.simulate.head import EMOTIONS
from lsfm.simulate.studio import action_units, simulate_photo
from lsfm.template import face_template

N_PEOPLE, N_IDENTITY = 500, 100
N_EXPRESSIONS, N_EXPRESSION = 400, 30


@cache
def simulated_model(resolution: str = "medium") -> MorphableModel:
    """Return a model of identity and expression, from the bundled data alone.

    Its faces are simulated from an artist's head, so it describes no real population: it serves
    for pose, frontal views and textures, and not for measuring a face. It is built on first use,
    in a few seconds, and kept in the cache.

    Parameters
    ----------
    resolution : {"medium", "low", "high"}
        That of `face_template`, whose vertices it has.
    """
    triangles = face_template(resolution).triangles
    stored = cached_arrays(f"simulated model {resolution}", lambda: _learn(resolution))
    expression = LinearModel(
        mean=np.zeros_like(stored["mean"]),
        components=stored["expressions"],
        variances=stored["expression_variances"],
        n_samples=N_EXPRESSIONS,
    )
    return MorphableModel(
        mean=stored["mean"],
        components=stored["components"],
        variances=stored["variances"],
        landmarks=stored["landmarks"],
        total_variance=float(stored["total_variance"]),
        n_samples=N_PEOPLE,
        triangles=triangles,
        expression=expression,
        unit="mm",
    )


def _learn(resolution: str) -> Arrays:
    rng = np.random.default_rng(0)
    people: Iterator[Mesh] = (random_face(rng, resolution) for _ in range(N_PEOPLE))
    model = PCABuilder(N_IDENTITY).build(people)
    turn = procrustes(face_template(resolution).vertices, model.mean).rotation
    offsets = np.array(
        [
            (expression_offsets(random_expression(rng), resolution) @ turn.T).ravel()
            for _ in range(N_EXPRESSIONS)
        ],
        np.float32,
    )
    # Not centred, so that no coefficients mean no expression.
    basis, variances = principal_components(offsets, N_EXPRESSION)
    names = ("mean", "components", "variances", "landmarks", "total_variance")
    return {name: np.asarray(getattr(model, name)) for name in names} | {
        "expressions": basis.reshape(len(basis), -1, 3),
        "expression_variances": variances,
    }


def demo_photos(
    n_subjects: int = 10,
    emotions: tuple[str, ...] = tuple(EMOTIONS),
    *,
    most_yaw: float = 30.0,
    size: int = 256,
    noise: float = 1.0,
    seed: int = 0,
) -> list[Photo]:
    """Return rendered photos of simulated people, with landmarks and labels.

    Parameters
    ----------
    n_subjects : int
    emotions : tuple of str
        Each subject has a photo for each entry: neutral, happy, sad, angry, surprised, afraid or
        disgusted. Pose, light and the expression's details differ from photo to photo.
    most_yaw : float
        Degrees to either side. Pitch and roll reach a third of it.
    size : int
        Pixels a side.
    noise : float
        The standard deviation of the landmarks' error, in millimetres.
    seed : int

    Returns
    -------
    list of Photo
        With the `metadata` ``subject``, ``emotion``, ``yaw``, ``pitch``, ``roll``, and 0 or 1 for
        the action units ``au1``, ``au2``, ``au4``, ``au6``, ``au7``, ``au12``, ``au15``, ``au17``.
    """
    photos = []
    for subject in range(n_subjects):
        for index, emotion in enumerate(emotions):
            rng, name = np.random.default_rng((seed, subject, index)), f"person_{subject:03d}"
            angles = rng.uniform(-most_yaw, most_yaw, 3) / [1, 3, 3]
            expression = random_expression(rng, emotion)
            image, points = simulate_photo((seed, subject), expression, angles, size, noise, rng)
            labels = {"subject": name, "emotion": emotion} | action_units(expression)
            labels |= dict(zip(("yaw", "pitch", "roll"), angles.tolist()))
            photos.append(Photo(image, points, f"{name}/{index:02d}_{emotion}", labels))
    return photos
