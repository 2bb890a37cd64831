"""Refusing a run that the disk cannot hold, before its hours of work."""

from lsfm.model.cohort import BYTES_PER_VERTEX
from lsfm.model.pca import DEFAULT_MOST
from lsfm.model.rows import require_space, spilled
from lsfm.pipeline.records import Records
from lsfm.pipeline.stages import Stages

MESH_BYTES_PER_VERTEX = 42  # binary PLY with colour, and two triangles to a vertex
SMALL_FILE_BYTES = 48 << 10  # a scan's landmarks, thumbnail and record
COMPONENT_BYTES_PER_VERTEX = 24  # shape and colour


class SpaceCheck:
    """Raises, once it knows the size of a result, unless there is room for all of a run.

    A template tells that size before any work. Without one the first result does.
    """

    def __init__(
        self, records: Records | None, stages: Stages, n_scans: int | None, builds: bool
    ) -> None:
        self._records, self._stages, self._builds = records, stages, builds
        self._n_scans = n_scans

    def before_work(self) -> None:
        """Check by the template, if there is one."""
        if self._n_scans and (template := self._stages.template):
            self.after_work(len(template.vertices))

    def after_work(self, n_vertices: int) -> None:
        """Check by the number of vertices of a result; it is 0 for anything but a mesh."""
        n_scans, stages, records = self._n_scans, self._stages, self._records
        if not n_scans or not n_vertices:
            return
        self._n_scans, needed = None, 0
        if self._builds and stages.needs_cohort:
            needed += spilled(n_scans * n_vertices * BYTES_PER_VERTEX)
        if records:
            mesh_bytes = 0 if stages.only_landmarks else n_vertices * MESH_BYTES_PER_VERTEX
            needed += max(n_scans - records.count_meshes(), 0) * (mesh_bytes + SMALL_FILE_BYTES)
            if self._builds and stages.builder:
                needed += min(n_scans, DEFAULT_MOST) * n_vertices * COMPONENT_BYTES_PER_VERTEX
        require_space(records.folder.path if records else None, needed, f"{n_scans:,} scans")
