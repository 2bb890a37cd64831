"""Specificity (Booth et al., section 7.5): how near random faces are to real ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lsfm.analysis.batches import Meshes, projected
from lsfm.analysis.intrinsic import checked_counts, counts_within
from lsfm.errors import LsfmError
from lsfm.jit import kernel
from lsfm.model.linear import BATCH, LinearModel
from lsfm.model.morphable import MorphableModel

USUAL_COUNTS = (1, 5, 10, 20, 50, 100, 200)
N_SAMPLES = 10_000
EXACT_WORK = 1e9  # distances between two vertices: about half a second
SOME_VERTICES = 512
STANDARD_ERRORS = 4  # in the bound; chance passes it about once in 5,000 times
TILE_VERTICES, TILE_FACES = 512, 32  # a tile of test faces stays in the processor's cache


class Specificity(NamedTuple):
    """The mean distance per vertex from a random face to its nearest test face.

    Attributes
    ----------
    counts : ndarray of int, shape (n_counts,)
        The numbers of components.
    mean, std : ndarray, shape (n_counts,)
        Over the random faces, in the model's unit.
    bound : ndarray, shape (n_counts,)
        How far `mean` may be from the exact figure for these same faces; 0 where it is exact.
    """

    counts: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    bound: np.ndarray


def specificity(
    model: MorphableModel,
    meshes: Meshes,
    counts: Sequence[int] | None = None,
    *,
    n_samples: int = N_SAMPLES,
    tolerance: float = 0.005,
    seed: int = 0,
) -> Specificity:
    """Return how near random faces of a model are to the nearest test mesh.

    A large case is first computed on some of the vertices. The exact distances of some samples
    then correct that, and more are taken until the bound is within `tolerance`.

    Parameters
    ----------
    model : MorphableModel
    meshes : iterable of Mesh or path, or a folder
        The registered test faces.
    counts : sequence of int, optional
        Numbers of components; by default a range from 1 to all.
    n_samples : int
        The faces for a count are ``model.truncated(count).draw(n_samples, seed)``.
    tolerance : float
        The largest bound, as a share of the result. With 0 the result is exact.
    seed : int
    """
    rising = checked_counts(model, counts_within(model, USUAL_COUNTS) if counts is None else counts)
    if n_samples < 1:
        raise LsfmError(f"specificity needs at least 1 sample, not {n_samples}")
    tests = _by_axis(
        np.array(
            [
                (pose(mesh.vertices) - model.mean).astype(np.float32)
                for batch in projected(model, meshes)
                for mesh, (_, pose) in zip(*batch)
            ]
        )
    )
    n_vertices = len(model.mean)
    is_exact = not tolerance or n_vertices <= 2 * SOME_VERTICES
    is_exact |= n_samples * len(tests) * n_vertices <= EXACT_WORK
    # One vertex at random from each stretch of the list, which tends to be one patch of skin.
    offsets = np.arange(SOME_VERTICES) + np.random.default_rng(seed).random(SOME_VERTICES)
    some = (offsets * n_vertices / SOME_VERTICES).astype(int)
    sketch = LinearModel(
        mean=model.mean[some],
        components=model.components[:, some],
        variances=model.variances,
        covariance=model.covariance,
    )
    results, sketched_tests = [], np.ascontiguousarray(tests[:, :, some])
    for count in rising:
        draws = sketch.truncated(count).draw(n_samples, seed)
        if is_exact:
            distances = _to_nearest(model, draws, tests)
            results.append((distances.mean(), distances.std(), 0.0))
        else:
            rough = _to_nearest(sketch, draws, sketched_tests)
            results.append(_corrected(rough, model, draws, tests, tolerance))
    return Specificity(rising, *np.array(results).T)


def _corrected(
    rough: np.ndarray, model: LinearModel, draws: np.ndarray, tests: np.ndarray, tolerance: float
) -> tuple[float, float, float]:
    """Return mean, deviation and bound by the difference estimator of survey sampling."""
    exact = np.empty(0)
    while True:
        more = slice(len(exact), max(BATCH, 2 * len(exact)))
        exact = np.r_[exact, _to_nearest(model, draws[more], tests)]
        paired, unseen = rough[: len(exact)], 1 - len(exact) / len(rough)
        mean = rough.mean() + (exact - paired).mean()
        bound = STANDARD_ERRORS * (exact - paired).std() * np.sqrt(unseen / len(exact))
        if bound <= tolerance * mean:
            return mean, np.sqrt(max(rough.var() + exact.var() - paired.var(), 0)), bound


def _to_nearest(model: LinearModel, draws: np.ndarray, tests: np.ndarray) -> np.ndarray:
    batches = (draws[start : start + BATCH] for start in range(0, len(draws), BATCH))
    sums = [_summed_distances(_by_axis(model.offsets(batch)), tests) for batch in batches]
    return np.vstack(sums).min(axis=1) / len(model.mean)


def _by_axis(faces: np.ndarray) -> np.ndarray:
    """Return faces as (n, 3, n_vertices), so that the processor takes many vertices at once."""
    return np.ascontiguousarray(faces.transpose(0, 2, 1))


@kernel
def _summed_distances(faces: np.ndarray, tests: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(faces), len(tests)))
    for low in range(0, faces.shape[2], TILE_VERTICES):
        high = low + TILE_VERTICES
        for first in range(0, len(tests), TILE_FACES):
            for i in range(len(faces)):
                x, y, z = faces[i, 0, low:high], faces[i, 1, low:high], faces[i, 2, low:high]
                for j in range(first, min(first + TILE_FACES, len(tests))):
                    a, b, c = tests[j, 0, low:high], tests[j, 1, low:high], tests[j, 2, low:high]
                    total = np.float32(0)
                    for v in range(len(x)):
                        dx, dy, dz = x[v] - a[v], y[v] - b[v], z[v] - c[v]
                        total += np.sqrt(dx * dx + dy * dy + dz * dz)
                    sums[i, j] += total
    return sums
