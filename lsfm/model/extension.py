"""What the builders share that add something to another builder's model."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np

from lsfm.mesh import Mesh
from lsfm.model.builders import ModelBuilder, PCABuilder
from lsfm.model.cohort import Cohort


class Extension(ModelBuilder):
    """A builder that leaves the basis to its `builder`, which is `PCABuilder` by default."""

    builder: ModelBuilder | None

    @property
    def inner(self) -> ModelBuilder:
        """The builder of the basis."""
        return self.builder or PCABuilder()

    def learn_basis(self, data: np.ndarray) -> np.ndarray:
        return self.inner.learn_basis(data)


def suited(builder: ModelBuilder, n_meshes: int) -> ModelBuilder:
    """Return the builder with its count of components cut down to what so many meshes allow."""
    params = builder.get_params()
    if isinstance(params.get("builder"), ModelBuilder):
        return type(builder)(**params | {"builder": suited(params["builder"], n_meshes)})
    if isinstance(params.get("n_components"), Integral) and params["n_components"] >= n_meshes:
        return type(builder)(**params | {"n_components": n_meshes - 1})
    return builder


def meshes_of(cohort: Cohort) -> Iterator[Mesh]:
    """Yield a cohort's meshes again, each centred but in its own unit."""
    for member, shape in zip(cohort.members, cohort.each_shape()):
        colours = observed = None
        if member.colour_row >= 0:
            packed = np.asarray(cohort.colours[member.colour_row]).reshape(-1, 4)
            colours, observed = packed[:, :3] / np.float32(255), packed[:, 3] > 0
        yield Mesh(
            member.size * shape,
            cohort.triangles,
            colours,
            landmarks=None if member.landmarks is None else member.size * member.landmarks,
            observed=observed,
            unit=member.unit,
            id=member.id,
            metadata=member.metadata,
        )
