"""Bespoke demographic models (Booth et al., section 7.3)."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from lsfm.errors import CohortError
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh
from lsfm.model.builders import ModelBuilder, PCABuilder
from lsfm.model.cohort import Cohort
from lsfm.model.mixture import MixtureModel

logger = logging.getLogger("lsfm")
Grouping = str | Sequence[str] | Callable[[Mapping[str, Any]], Any]
AGE_BANDS = ("under7", "7to18", "18to50", "over50")


def paper_group(metadata: Mapping[str, Any]) -> str | None:
    """Return the group of Booth et al. for an ``ethnicity`` and ``age``, or None if it has none."""
    ethnicity = str(metadata.get("ethnicity", "")).strip().capitalize()
    if ethnicity == "White" and "age" in metadata:
        return (
            "White-" + AGE_BANDS[int(np.searchsorted([7, 18, 50], float(metadata["age"]), "right"))]
        )
    return ethnicity if ethnicity in ("Black", "Chinese") else None


class BespokeBuilder(ModelBuilder):
    """Build a global model and one for each group, as one `MixtureModel`.

    Meshes in no group, or in one too small, enter only the global model, and a warning names them.

    Parameters
    ----------
    by : str, sequence of str, or callable, optional
        The column or columns of the meshes' `metadata` to group by, or a function from the
        metadata to a group's name or None. By default the paper's groups, from ``ethnicity`` and
        ``age``: Black, Chinese, and White under 7, 7 to 18, 18 to 50 and over 50.
    builder : ModelBuilder, optional
        Builds each model; `PCABuilder` by default. A count of components is cut down for a group
        that is too small for it.
    least_size : int
        The fewest meshes that make a group.
    """

    def __init__(
        self,
        by: Grouping | None = None,
        *,
        builder: ModelBuilder | None = None,
        least_size: int = 5,
    ) -> None:
        self.by = by
        self.builder = builder
        self.least_size = least_size

    def learn_basis(self, data: np.ndarray) -> np.ndarray:
        return (self.builder or PCABuilder()).learn_basis(data)

    def build(self, meshes: Iterable[Mesh | PathLike] | Cohort) -> MixtureModel:
        """Return the mixture. Raises `CohortError` if no group is large enough."""
        cohort, builder = Cohort.gather(meshes), self.builder or PCABuilder()
        names = self._names(cohort)
        sizes = Counter(filter(None, names))
        small = {
            name: size for name, size in sorted(sizes.items()) if size < max(self.least_size, 2)
        }
        listed = ", ".join(f"{name} ({size})" for name, size in small.items())
        if len(small) == len(sizes):
            columns = sorted({column for member in cohort.members for column in member.metadata})
            found = (
                f"the groups are {listed}" if small else f"the metadata has the columns {columns}"
            )
            raise CohortError(
                f"no group by {self.by or 'ethnicity and age'} has "
                f"{self.least_size} meshes; {found}"
            )
        if small:
            logger.warning("groups too small to model: %s", listed)
        if loose := [member.id for member, name in zip(cohort.members, names) if name is None]:
            logger.warning("%d meshes are in no group: %s", len(loose), ", ".join(loose[:20]))
        whole = builder.build(cohort)
        cohort = replace(cohort, upright=whole.mean)
        groups = {
            group: _suited(builder, sizes[group]).build(
                cohort.subset(name == group for name in names)
            )
            for group in sorted(sizes.keys() - small.keys())
        }
        return MixtureModel(
            **{f.name: getattr(whole, f.name) for f in fields(whole)}, groups=groups
        )

    def _names(self, cohort: Cohort) -> list[str | None]:
        by = self.by or paper_group
        if callable(by):
            return [None if (name := by(m.metadata)) is None else str(name) for m in cohort.members]
        columns = [by] if isinstance(by, str) else by
        spellings: dict[str, str] = {}  # White and white are one group
        names: list[str | None] = []
        for member in cohort.members:
            facts = {column.lower(): value for column, value in member.metadata.items()}
            values = [facts.get(column.lower()) for column in columns]
            name = "-".join(
                f"{value:g}" if isinstance(value, float) else str(value) for value in values
            )
            names.append(None if None in values else spellings.setdefault(name.casefold(), name))
        return names


def _suited(builder: ModelBuilder, n_meshes: int) -> ModelBuilder:
    params = builder.get_params()
    if isinstance(params.get("n_components"), int) and params["n_components"] >= n_meshes:
        return type(builder)(**params | {"n_components": n_meshes - 1})
    return builder
