"""The linear model that shape and colour share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lsfm.errors import LsfmError
from lsfm.mesh import frozen

BATCH = 64  # meshes in one matrix product: enough for full speed, in little memory
RIDGE = 1e-5  # makes projection on a redundant basis unique, and is too small to bias any other


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearModel:
    """A mean, plus components weighted by coefficients in standard deviations.

    Attributes
    ----------
    mean : ndarray, shape (n_vertices, 3)
    components : ndarray of float32, shape (n_components, n_vertices, 3)
        Each of unit length.
    variances : ndarray, shape (n_components,)
    covariance : ndarray, shape (n_components, n_components), or None
        Of the training codes. None for PCA, whose components are orthogonal and uncorrelated.
    total_variance : float or None
        Of the training data, including what the components leave out.
    n_samples : int or None
    """

    mean: np.ndarray
    components: np.ndarray
    variances: np.ndarray
    covariance: np.ndarray | None = None
    total_variance: float | None = None
    n_samples: int | None = None

    def __post_init__(self) -> None:
        for name, dtype in (
            ("mean", np.float64),
            ("components", np.float32),
            ("variances", np.float64),
        ):
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))
        if self.components.shape != (len(self.variances), *self.mean.shape):
            raise LsfmError(
                f"components of shape {self.components.shape} do not go with a mean of shape "
                f"{self.mean.shape} and {len(self.variances)} variances"
            )

    @property
    def n_components(self) -> int:
        """The number of components."""
        return len(self.variances)

    @property
    def basis(self) -> np.ndarray:
        """The components as rows of x1, y1, z1, x2, ...; shape (n_components, 3 n_vertices)."""
        return self.components.reshape(self.n_components, self.mean.size)

    def truncated(self, n_components: int) -> Self:
        """Return the model with only its first components."""
        if not 0 <= n_components <= self.n_components:
            raise LsfmError(f"the model has {self.n_components} components, not {n_components}")
        kept = slice(n_components)
        covariance = None if self.covariance is None else self.covariance[kept, kept]
        return replace(
            self,
            components=self.components[kept],
            variances=self.variances[kept],
            covariance=covariance,
        )

    def decode(self, coefficients: ArrayLike = ()) -> np.ndarray:
        """Return the values, shape (n_vertices, 3), for coefficients; those left out are zero."""
        weights = np.asarray(coefficients, float)
        if weights.ndim != 1 or len(weights) > self.n_components or not np.isfinite(weights).all():
            raise LsfmError(f"give a list of at most {self.n_components} finite coefficients")
        return self.mean + self.offsets(weights[None])[0]

    def offsets(self, coefficients: np.ndarray) -> np.ndarray:
        """Return what each row of coefficients adds to the mean; shape (n, n_vertices, 3)."""
        n, k = coefficients.shape
        codes = (coefficients * np.sqrt(self.variances[:k])).astype(np.float32)
        return (codes @ self.basis[:k]).reshape(n, *self.mean.shape)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return the coefficients that best give values of shape (n_vertices, 3), as they lie."""
        return self.encode_offsets((self._checked(values) - self.mean)[None])[0]

    def encode_offsets(self, offsets: np.ndarray) -> np.ndarray:
        """Return the coefficients that `offsets` would best turn into these; shape (n, k)."""
        codes = offsets.astype(np.float32, copy=False).reshape(len(offsets), -1) @ self.basis.T
        if self.covariance is not None:
            codes = codes @ self._unmixing
        return codes / np.sqrt(np.maximum(self.variances, 1e-300))

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """The root-mean-square distance of random values from the mean; shape (n_vertices,)."""
        squares, factors = np.zeros(len(self.mean)), self.colouring().T
        for start in range(0, len(factors), BATCH):
            offsets = self.offsets(factors[start : start + BATCH])
            squares += np.einsum("kvd,kvd->v", offsets, offsets)
        return np.sqrt(squares)

    def draw(self, n: int, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """Return random coefficients with the training data's spread, shape (n, n_components)."""
        normal = np.random.default_rng(seed).standard_normal((n, self.n_components))
        return normal if self.covariance is None else normal @ self.colouring().T

    def colouring(self) -> np.ndarray:
        """Return the matrix from independent unit normals to coefficients spread as in training."""
        if self.covariance is None:
            return np.eye(self.n_components)
        values, vectors = np.linalg.eigh(self.covariance)
        spread = np.sqrt(np.maximum(self.variances, 1e-300))
        return vectors * np.sqrt(np.maximum(values, 0)) / spread[:, None]

    def mixing(self) -> np.ndarray:
        """Return `colouring` for weights on the `components`, and not for standard deviations."""
        return np.sqrt(self.variances)[:, None] * self.colouring()

    @cached_property
    def _unmixing(self) -> np.ndarray:
        return unmixing(self.basis)

    def _checked(self, values: np.ndarray) -> np.ndarray:
        if np.shape(values) != self.mean.shape:
            raise LsfmError(
                f"the mesh has {len(values):,} vertices and the model {len(self.mean):,}; "
                "register it to the model's template first"
            )
        if not np.isfinite(values).all():
            raise LsfmError("the mesh has NaN or infinite values")
        return values

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.mean):,} vertices, {self.n_components} components)"


def unmixing(basis: np.ndarray) -> np.ndarray:
    """Return the matrix from dot products with unit rows to regularised least-squares codes."""
    return np.linalg.inv((basis @ basis.T).astype(float) + RIDGE * np.eye(len(basis)))
