"""From whatever a user passes to tasks with safe, distinct IDs."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lsfm.cache import digest
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike, file_stamp
from lsfm.io.landmarks import find_landmark_files
from lsfm.io.meshes import MeshFile, MeshFolder, read_meshes
from lsfm.mesh import Mesh
from lsfm.pipeline.fingerprint import fingerprint
from lsfm.pipeline.run_folder import RunFolder
from lsfm.pipeline.task import Task

logger = logging.getLogger("lsfm")
Inputs = Iterable[Mesh | PathLike] | PathLike


def sources_of(meshes: Inputs) -> Iterable[Mesh | MeshFile | PathLike]:
    """Return the inputs one by one, leaving files for the workers to read."""
    if isinstance(meshes, str | os.PathLike):
        meshes = read_meshes(meshes)
    if isinstance(meshes, Mesh):
        raise LsfmError("a pipeline takes several meshes; put this one in a list")
    return meshes.files if isinstance(meshes, MeshFolder) else meshes


def tasks_for(
    sources: Iterable[Mesh | MeshFile | PathLike],
    landmarks: PathLike | None,
    folder: RunFolder | None,
    recipes: list[str],
) -> Iterator[Task]:
    """Yield a task per source. Each of `recipes` names some steps, and gives the task a key."""
    given = {} if landmarks is None else find_landmark_files(landmarks)
    taken: set[str] = set()
    for index, item in enumerate(sources):
        source = (
            item if isinstance(item, Mesh | MeshFile) else MeshFile(Path(item), Path(item).stem)
        )
        id = _distinct(source.id or f"{index:06d}", taken)
        files = given.pop(id.casefold(), [])
        keys = []
        if folder:
            # The run's own output is no correction, but the same file edited in place is one.
            own = folder.landmarks(id)
            files = [path for path in files if path.resolve() != own.resolve()]
            files = files or ([own] if folder.is_foreign(own) else [])
            content = fingerprint(source) if isinstance(source, Mesh) else file_stamp(source.path)
            stamps = [file_stamp(path) for path in files]
            keys = [digest(recipe, content, stamps) for recipe in recipes]
        yield Task(id, source, tuple(files), tuple(keys))
    if given:
        names = [path.name for paths in given.values() for path in paths]
        logger.warning(
            "%d landmark files match no scan's ID: %s", len(names), ", ".join(names[:10])
        )


def _distinct(name: str, taken: set[str]) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    id = base = "/".join(parts).replace(":", "_" if os.name == "nt" else ":") or "scan"
    copy = 1
    while id.casefold() in taken:
        copy += 1
        id = f"{base}~{copy}"
    taken.add(id.casefold())
    return id
