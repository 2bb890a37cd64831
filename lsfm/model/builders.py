"""Builders: from meshes in correspondence to a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from lsfm.errors import CohortError
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh
from lsfm.model.cohort import Cohort
from lsfm.model.deviations import ColourDeviations, Deviations, ShapeDeviations
from lsfm.model.linear import unmixing
from lsfm.model.morphable import ColourModel, MorphableModel
from lsfm.model.pca import principal_components
from lsfm.model.rows import blocks
from lsfm.step import Estimator

Statistics = tuple[np.ndarray, np.ndarray, np.ndarray | None]
IDENTICAL = 1e-12  # a mean square deviation below this share of the mean's own square is rounding


class ModelBuilder(Estimator, ABC):
    """The last step of a pipeline. A subclass defines `learn_basis`, and inherits all the rest.

    The meshes are aligned by generalised Procrustes analysis, and colour is modelled by PCA.

    Attributes
    ----------
    keep_size : bool
        Leave size in the model. By default it is removed, as in Booth et al.
    """

    keep_size: bool = False

    @abstractmethod
    def learn_basis(self, data: np.ndarray) -> np.ndarray:
        """Return the components of centred data.

        Parameters
        ----------
        data : ndarray of float32, shape (n_meshes, 3 n_vertices)
            Each aligned mesh minus the mean, as x1, y1, z1, x2, ... For a large cohort it is
            mapped from disk.

        Returns
        -------
        ndarray, shape (n_components, 3 n_vertices)
            Rows of any length; they need not be orthogonal.
        """

    def build(self, meshes: Iterable[Mesh | PathLike] | Cohort) -> MorphableModel:
        """Return the model of meshes that share their triangles. The iterable is read once.

        Raises
        ------
        CohortError
            If the meshes differ in topology, hold NaN, or are fewer than two different shapes.
        """
        cohort = Cohort.gather(meshes)
        if len(cohort) < 2:
            raise CohortError(
                f"a model needs at least 2 usable meshes, but there are {len(cohort)}"
            )
        mean, matrices, unit = cohort.aligned(self.keep_size)
        deviations = ShapeDeviations(cohort, mean, matrices)
        total_variance = deviations.total_variance
        if total_variance < IDENTICAL * np.vdot(mean, mean):
            raise CohortError(
                f"all {len(cohort)} meshes are identical in shape; a model needs two that differ"
            )
        return MorphableModel(
            **_as_fields(mean, *self._learn(deviations)),
            total_variance=total_variance,
            n_samples=len(cohort),
            triangles=cohort.triangles,
            colour=self._colour_model(cohort),
            landmarks=cohort.mean_landmarks(matrices),
            unit=unit,
            keeps_size=self.keep_size,
        )

    def _learn(self, deviations: Deviations) -> Statistics:
        return self._statistics(deviations.matrix())

    def _statistics(self, data: np.ndarray) -> Statistics:
        """Return unit components, and the variances and covariance of the data's codes."""
        data.flags.writeable = False
        basis = np.array(self.learn_basis(data), np.float32)
        if basis.ndim < 2 or basis[:1].size != data.shape[1] or not np.isfinite(basis).all():
            raise CohortError(
                f"{type(self).__name__}.learn_basis must return finite rows of {data.shape[1]} "
                f"values, but returned shape {basis.shape}"
            )
        basis = basis.reshape(len(basis), -1)
        length = np.linalg.norm(basis, axis=1)
        basis = basis[length > 0] / length[length > 0, None]
        codes = np.vstack([data[rows] @ basis.T for rows in blocks(data, 0)]) @ unmixing(basis)
        covariance = codes.T @ codes / (len(codes) - 1)
        return basis, np.diag(covariance), covariance

    def _colour_model(self, cohort: Cohort) -> ColourModel | None:
        rows = [member.colour_row for member in cohort.members if member.colour_row >= 0]
        if len(rows) < 2:
            return None
        deviations = ColourDeviations(cohort, rows)
        mean, total_variance = deviations.mean, deviations.total_variance
        basis, variances = np.empty((0, mean.size), np.float32), np.empty(0)
        if total_variance > IDENTICAL * mean.size:
            basis, variances = principal_components(deviations, None)
        fields = _as_fields(mean, basis, variances, None)
        return ColourModel(**fields, total_variance=total_variance, n_samples=len(rows))


class PCABuilder(ModelBuilder):
    """Principal component analysis, as in Booth et al. (section 4.3.2).

    Parameters
    ----------
    n_components : int, float or None
        A count, or the share of the shape's variance to keep (1.0 keeps all). By default 99.7%,
        and at most 500 components. The colour model always takes that default.
    keep_size : bool
        Leave size in the model. By default it is removed.
    """

    def __init__(self, n_components: int | float | None = None, *, keep_size: bool = False) -> None:
        self.n_components = n_components
        self.keep_size = keep_size

    def learn_basis(self, data: np.ndarray) -> np.ndarray:
        return principal_components(data, self.n_components)[0]

    def _learn(self, deviations: Deviations) -> Statistics:
        if type(self).learn_basis is not PCABuilder.learn_basis:
            return super()._learn(deviations)
        return *principal_components(deviations, self.n_components), None


def _as_fields(
    mean: np.ndarray, basis: np.ndarray, variances: np.ndarray, covariance: np.ndarray | None
) -> dict[str, Any]:
    # A model adopts an array that owns its data and is read-only, and would copy any other.
    components = np.require(basis, np.float32, ["C", "O", "W"])
    components.resize((len(basis), *mean.shape), refcheck=False)
    components.flags.writeable = False
    return {
        "mean": mean,
        "components": components,
        "variances": variances,
        "covariance": covariance,
    }
