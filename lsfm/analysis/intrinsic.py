"""Compactness and generalisation (Booth et al., section 7.5)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lsfm.analysis.batches import Meshes, projected
from lsfm.errors import LsfmError
from lsfm.model.linear import RIDGE, LinearModel
from lsfm.model.morphable import MorphableModel
from lsfm.units import millimetres

USUAL_COUNTS = (0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 60, 80, 100, 150, 200, 300, 400)


class Generalisation(NamedTuple):
    """How well a model expresses unseen faces.

    Attributes
    ----------
    counts : ndarray of int, shape (n_counts,)
        The numbers of components.
    shares : ndarray, shape (n_counts,)
        The share of the training variance that each explains.
    errors : ndarray, shape (n_meshes, n_counts)
        Each mesh's mean distance per vertex from its reconstruction, in its own millimetres; for
        an unknown unit, in the model's.
    """

    counts: np.ndarray
    shares: np.ndarray
    errors: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        """The mean error for each count."""
        return self.errors.mean(axis=0)


def compactness(model: LinearModel) -> np.ndarray:
    """Return the share of the training variance that the first 1, 2, ... components explain.

    It takes a model of shape or of colour. For a basis that is not orthogonal, it is the variance
    of the coded training faces within the span of those components.

    Returns
    -------
    ndarray, shape (n_components,)
    """
    gains = model.variances
    if model.covariance is not None:
        factor = np.linalg.cholesky(_gram(model))
        gains = np.einsum("ik,ik->k", factor, model.covariance @ factor)
    return np.minimum(np.cumsum(gains) / (model.total_variance or gains.sum()), 1)


def checked_counts(model: LinearModel, counts: Sequence[int]) -> np.ndarray:
    """Return counts of components in rising order, or raise if the model has too few."""
    rising = np.unique(counts)
    if rising.dtype.kind not in "iu" or rising[0] < 0 or rising[-1] > model.n_components:
        raise LsfmError(f"counts run from 0 to the model's {model.n_components}, not {counts}")
    return rising


def counts_within(model: LinearModel, usual: Sequence[int]) -> list[int]:
    """Return those of the usual counts that a model has, and its full count."""
    return [*(count for count in usual if count < model.n_components), model.n_components]


def generalisation(
    model: MorphableModel, meshes: Meshes, counts: Sequence[int] | None = None
) -> Generalisation:
    """Return the error of reconstructing test meshes from the first components.

    Parameters
    ----------
    model : MorphableModel
    meshes : iterable of Mesh or path, or a folder
        Registered, and not among those that the model was built from.
    counts : sequence of int, optional
        By default a range from 0 to all.
    """
    rising = checked_counts(model, counts_within(model, USUAL_COUNTS) if counts is None else counts)
    gram, errors = None if model.covariance is None else _gram(model), []
    for batch, projections in projected(model, meshes):
        rest = np.empty((len(batch), *model.mean.shape), np.float32)
        to_mm = np.empty(len(batch))
        for index, (mesh, (_, pose)) in enumerate(zip(batch, projections)):
            rest[index] = pose(mesh.vertices) - model.mean
            to_mm[index] = np.nan_to_num(millimetres(mesh.unit) / pose.scale, nan=1)
        flat = rest.reshape(len(batch), -1)
        dots = flat @ model.basis.T
        codes, columns, done = np.zeros_like(dots), [], 0
        for count in rising:
            # Orthogonal components leave the earlier codes as they are.
            part = slice(done if gram is None else 0, count)
            new = dots[:, part]
            if gram is not None:
                new = np.linalg.solve(gram[part, part], new.T).T.astype(np.float32)
            flat -= (new - codes[:, part]) @ model.basis[part]
            codes[:, part], done = new, count
            columns.append(to_mm * np.sqrt(np.einsum("nvd,nvd->nv", rest, rest)).mean(axis=1))
        errors.append(np.column_stack(columns))
    return Generalisation(rising, np.r_[0, compactness(model)][rising], np.vstack(errors))


def _gram(model: LinearModel) -> np.ndarray:
    return (model.basis @ model.basis.T).astype(float) + RIDGE * np.eye(model.n_components)
