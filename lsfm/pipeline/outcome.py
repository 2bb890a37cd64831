"""What became of one scan."""

from dataclasses import dataclass, field
from typing import Any

from lsfm.io.tables import beside

COLUMNS = ("id", "status", "reason", "unit", "size_mm", "surface_mm", "coverage")


@dataclass
class Outcome:
    """What became of one scan: a row of ``scans.csv``.

    Attributes
    ----------
    id : str
    status : {"ok", "pruned", "failed"}
    reason : str
        Why it is not ok.
    unit : str or None
    measures, metadata : dict
        Those of the mesh that came out.
    landmarks : list or None
        Likewise.
    has_mesh : bool
        Whether the run folder holds a registered mesh for it.
    """

    id: str
    status: str = "ok"
    reason: str = ""
    unit: str | None = None
    measures: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    landmarks: list[list[float]] | None = None
    has_mesh: bool = False

    def row(self) -> dict[str, Any]:
        """Return its columns of ``scans.csv``."""
        own = {"id": self.id, "status": self.status, "reason": self.reason, "unit": self.unit}
        return own | self.measures | own | beside(self.metadata, {*COLUMNS, *self.measures})
