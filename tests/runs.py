"""Small cohorts and cheap steps for testing how runs behave."""

import numpy as np
from helpers import sphere

import lsfm


def blob(seed, id=None):
    """A small coloured shape with landmarks, different for each seed."""
    ball, rng = sphere(50, 1), np.random.default_rng(seed)
    vertices = ball.vertices + rng.normal(0, 2, ball.vertices.shape)
    colours = rng.random(vertices.shape)
    return lsfm.Mesh(vertices, ball.triangles, colours, landmarks=vertices[:4], id=id or f"s{seed}")


def write_blobs(folder, seeds):
    for seed in seeds:
        lsfm.write_mesh(folder / f"s{seed}.ply", blob(seed))
    return folder


class Stretch:
    """A step that notes in `calls` which scans it saw in this process."""

    calls = []  # noqa: RUF012

    def __init__(self, factor=2.0):
        self.factor = factor

    def __call__(self, mesh):
        self.calls.append(mesh.id)
        vertices = mesh.vertices * [self.factor, 1, 1]
        landmarks = vertices[:4] if mesh.landmarks is None else mesh.landmarks
        return mesh.replace(vertices=vertices, landmarks=landmarks)


def numbers(model):
    """All that a model holds, for exact comparison."""
    parts = [model, model.colour] if model.colour else [model]
    return [array.tobytes() for part in parts for array in (part.mean, part.basis, part.variances)]


def reasons(pipeline):
    return {outcome.id: outcome.reason for outcome in pipeline.outcomes_ if outcome.status != "ok"}
