"""A model of a whole cohort with bespoke models of its groups."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lsfm.geometry.procrustes import centroid_size
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel

MOST_DIMENSIONS = 40


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixtureModel(MorphableModel):
    """The global model, which `project` and `instance` use, and a mixture of bespoke ones.

    Attributes
    ----------
    groups : mapping of str to MorphableModel
        Each at its own group's mean size.
    """

    groups: Mapping[str, MorphableModel]

    @property
    def weights(self) -> dict[str, float]:
        """Each group's share of the training meshes that are in any group."""
        total = sum(model.n_samples or 1 for model in self.groups.values())
        return {name: (model.n_samples or 1) / total for name, model in self.groups.items()}

    def sample(self, n: int = 1, *, seed: int | np.random.Generator | None = None) -> list[Mesh]:
        """Return `n` random meshes, each from a group drawn by weight and named in its metadata."""
        rng = np.random.default_rng(seed)
        names = rng.choice(list(self.groups), n, p=list(self.weights.values())).tolist()
        return [
            self.groups[name].sample(seed=rng)[0].replace(metadata={"group": name})
            for name in names
        ]

    def probabilities(self, mesh: Mesh) -> dict[str, float]:
        """Return the probability of each group, given the shape of a registered mesh."""
        return self.probabilities_at(self.project(mesh))

    def probabilities_at(self, coefficients: np.ndarray) -> dict[str, float]:
        """Return the probability of each group, given coefficients of the global model."""
        means, covariances = self._gaussians
        offsets = coefficients[: means.shape[1]] - means
        distances = (offsets * np.linalg.solve(covariances, offsets[..., None])[..., 0]).sum(axis=1)
        logs = (
            np.log(list(self.weights.values()))
            - (distances + np.linalg.slogdet(covariances)[1]) / 2
        )
        odds = np.exp(logs - logs.max())
        return dict(zip(self.groups, (odds / odds.sum()).tolist()))

    @cached_property
    def _gaussians(self) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean and covariance in the first global coefficients.

        The groups' own spaces differ, so only there can their densities be compared. A small group
        borrows most of its covariance from the others.
        """
        k = int(np.clip((self.n_samples or 0) // 4, 1, min(MOST_DIMENSIONS, self.n_components)))
        means, covariances, own_shares = [], [], []
        for model in self.groups.values():
            scale = 1 if self.keeps_size else centroid_size(self.mean) / centroid_size(model.mean)
            steps = scale * self.encode_offsets(model.offsets(model.colouring().T))[:, :k]
            means.append(self.encode(scale * model.mean)[:k])
            covariances.append(steps.T @ steps)
            own_shares.append((model.n_samples or 1) / ((model.n_samples or 1) + 4 * k))
        pooled = np.average(
            covariances, axis=0, weights=list(self.weights.values())
        ) + 0.02 * np.eye(k)
        return np.array(means), np.array(
            [s * c + (1 - s) * pooled for s, c in zip(own_shares, covariances)]
        )

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, groups {', '.join(self.groups)})"
