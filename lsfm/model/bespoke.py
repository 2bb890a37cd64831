"""Bespoke demographic models (Booth et al., section 7.3)."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields, replace

from lsfm.errors import CohortError
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh
from lsfm.model.builders import ModelBuilder
from lsfm.model.cohort import Cohort
from lsfm.model.extension import Extension, suited
from lsfm.model.facts import Grouping, group_names, warn_of
from lsfm.model.mixture import MixtureModel

logger = logging.getLogger("lsfm")


class BespokeBuilder(Extension):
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

    def build(self, meshes: Iterable[Mesh | PathLike] | Cohort) -> MixtureModel:
        """Return the mixture. Raises `CohortError` if no group is large enough."""
        cohort, builder = Cohort.gather(meshes), self.inner
        names = group_names([member.metadata for member in cohort.members], self.by)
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
        warn_of([m.id for m, name in zip(cohort.members, names) if name is None], "are in no group")
        whole = builder.build(cohort)
        cohort = replace(cohort, upright=whole.mean)
        groups = {
            group: suited(builder, sizes[group]).build(
                cohort.subset(name == group for name in names)
            )
            for group in sorted(sizes.keys() - small.keys())
        }
        return MixtureModel(
            **{f.name: getattr(whole, f.name) for f in fields(whole)}, groups=groups
        )
