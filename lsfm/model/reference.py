"""Building the model from one group, so that the others can be scored against it."""

from collections.abc import Iterable, Mapping
from typing import Any

from lsfm.errors import MOST_NAMED, CohortError
from lsfm.mesh import Mesh
from lsfm.model.cohort import Cohort
from lsfm.model.facts import fact, label, require_columns, spelling
from lsfm.step import Estimator


class ReferenceGroup(Estimator):
    """The step on the cohort that lets only one group into the model. Put it before any pruner.

    The others are registered and keep the status ``ok``. No pruner sees them, so none is dropped
    for being unusual. `measure` scores them against the model.

    Parameters
    ----------
    where : mapping
        For each column of the metadata, the value or the list of values that the group has.

    Examples
    --------
    >>> ReferenceGroup({"group": "control"})
    ReferenceGroup(where={'group': 'control'})
    """

    status = "ok"

    def __init__(self, where: Mapping[str, Any]) -> None:
        self.where = where

    def prune(self, meshes: Iterable[Mesh] | Cohort) -> dict[str, str]:
        """Return a remark for each ID that is outside the group."""
        members, outside = Cohort.gather(meshes).members, dict[str, str]()
        require_columns([member.metadata for member in members], list(self.where))
        for column, wanted in self.where.items():
            wanted = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            values = {member.id: fact(member.metadata, column) for member in members}
            found = {label(v): spelling(v) for v in values.values() if v is not None}
            if absent := [value for value in wanted if label(value) not in found]:
                listed = ", ".join(sorted(found.values())[:MOST_NAMED])
                raise CohortError(f"no mesh has the {column} {absent[0]}; there are {listed}")
            outside |= {
                id: "outside the reference group, so not in the model"
                for id, value in values.items()
                if value is None or label(value) not in map(label, wanted)
            }
        return outside
