"""Reading registered meshes back, with what their run knew about them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lsfm.errors import ReadError
from lsfm.io.files import PathLike
from lsfm.io.meshes import RUN_FOLDER_MARK, MeshFile, MeshFolder, read_meshes
from lsfm.io.metadata import MetadataTable, read_metadata
from lsfm.io.textures import Companions
from lsfm.mesh import Mesh
from lsfm.units import check_unit

TABLE, MEASURES = "scans.csv", ("status", "reason", "size_mm")
# In a run that registered its scans these columns are lsfm's, and no facts about a person.
OF_REGISTRATION = (
    "landmarks", "landmark_confidence", "surface_mm", "coverage", "quality", "distortion",
    "mismatch", "landmark_misfit_mm",
)  # fmt: skip
PER_SCAN_FOLDERS = ("registered", "landmarks")


@dataclass(frozen=True)
class DescribedFile(MeshFile):
    """A mesh file, and the fields that its mesh is to have."""

    fields: Mapping[str, Any] = field(default_factory=dict)

    def read(self, companions: Companions | None = None) -> Mesh:
        return super().read(companions).replace(**self.fields)


class Registered(MeshFolder):
    """Meshes from `read_registered`.

    Attributes
    ----------
    failed : dict
        The reason, by ID, for each scan of the run that has no mesh.
    """

    def __init__(self, files: list[MeshFile], failed: dict[str, str]) -> None:
        super().__init__(files)
        self.failed = failed


def run_around(path: Path) -> Path | None:
    """Return the run folder that a path is, or among whose meshes or landmarks it lies."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a folder of results may be a link)
    near = [path, *(p.parent for p in (path, *path.parents) if p.name in PER_SCAN_FOLDERS)]
    return next((p for p in near if (p / RUN_FOLDER_MARK).is_dir()), None)


def run_table(run: Path | None) -> MetadataTable:
    """Return the ``scans.csv`` of a run folder; it is empty if there is none yet."""
    return read_metadata(run / TABLE) if run and (run / TABLE).is_file() else MetadataTable({})


def read_registered(
    folder: PathLike, metadata: PathLike | None = None, *, unit: str | None = None
) -> Registered:
    """List the registered meshes of a run folder, or the meshes of any other folder.

    Parameters
    ----------
    folder : path
        A folder, or one file. From a run folder, each mesh gets its `unit`, its status, size
        and quality as `measures`, and the other columns of ``scans.csv`` as `metadata`. Pruned
        scans are included.
    metadata : path, optional
        A table with more facts, as for `read_metadata`.
    unit : str, optional
        The unit of all meshes.

    Returns
    -------
    MeshFolder
        A sequence that reads each mesh when it is asked for.
    """
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    if not folder.exists():
        raise ReadError(f"there is no file or folder {folder}")
    own, failed = run_table(run := run_around(folder)), {}
    if run and (run / "registered").is_dir():
        files = [f for f in read_meshes(run / "registered").files if f.path.is_relative_to(folder)]
        lost = own.rows.keys() - {own.key_of(file.id) for file in files}
        failed = {
            id: str(row.get("reason", ""))
            for id, row in own.rows.items()
            if id in lost
            and row.get("status") == "failed"
            and (run / "registered" / id).is_relative_to(folder)
        }
    else:
        files = [MeshFile(folder, folder.stem)] if folder.is_file() else read_meshes(folder).files
    given = MetadataTable({}) if metadata is None else read_metadata(metadata)
    if metadata is not None and folder.is_dir():
        given.warn_of_unmatched([file.id for file in files])
    described: list[MeshFile] = []
    for file in files:
        facts, more = (dict(t.row_of(file.id)) for t in (own, given))
        measures = MEASURES + OF_REGISTRATION * ("mismatch" in facts and "coverage" in facts)
        fields = {
            "measures": {name: facts.pop(name) for name in measures if name in facts},
            "unit": check_unit(unit) or facts.get("unit"),
            "metadata": {name: value for name, value in facts.items() if name != "unit"} | more,
        }
        described.append(DescribedFile(file.path, file.id, file.root, fields))
    return Registered(described, failed)
