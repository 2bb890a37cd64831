"""From whatever a user passes to tasks with safe, distinct IDs."""

import logging
import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsfm.cache import digest
from lsfm.errors import LsfmError, warn_naming
from lsfm.io.files import PathLike
from lsfm.io.landmarks import find_landmark_files
from lsfm.io.meshes import MeshFile, MeshFolder, as_mesh, read_meshes
from lsfm.io.objects import is_foreign_mesh
from lsfm.mesh import Mesh
from lsfm.pipeline.fingerprint import fingerprint
from lsfm.pipeline.run_folder import RunFolder
from lsfm.pipeline.seals import content_of, seal
from lsfm.pipeline.task import Reader, Task

logger = logging.getLogger("lsfm")
Inputs = Iterable[Any] | PathLike
Source = tuple[str | None, Any]  # an ID if there is one, and what to read


def sources_of(
    inputs: Inputs, reader: Reader | None, has_landmarks: bool
) -> tuple[Iterable[Source], int | None]:
    """Return the inputs one by one, and their number if it is known. Workers read the files."""
    if reader is not None:
        listed = reader.list_inputs(inputs)
        if isinstance(listed, list) and not has_landmarks and hasattr(reader, "check_inputs"):
            reader.check_inputs([source for _, source in listed])
        return listed, len(listed) if isinstance(listed, Sized) else None
    if isinstance(inputs, str | os.PathLike):
        inputs = read_meshes(inputs)
    if is_foreign_mesh(inputs) or not isinstance(inputs, Iterable):
        raise LsfmError("a pipeline takes several meshes; put this one in a list")
    items = inputs.files if isinstance(inputs, MeshFolder) else inputs
    return map(_named_mesh, items), len(items) if isinstance(items, Sized) else None


def _named_mesh(item: Any) -> Source:
    if isinstance(item, str | os.PathLike):
        item = MeshFile(Path(item), Path(item).stem)
    return item.id if isinstance(item, Mesh | MeshFile) else None, item


def tasks_for(
    sources: Iterable[Source],
    landmarks: PathLike | None,
    folder: RunFolder | None,
    recipes: list[str],
) -> Iterator[Task]:
    """Yield a task per source. Each of `recipes` names some steps, and gives the task a key."""
    given = {} if landmarks is None else find_landmark_files(landmarks)
    taken: set[str] = set()
    for index, (name, source) in enumerate(_without_results(sources, folder)):
        id = _distinct(name or f"{index:06d}", taken)
        files = given.pop(id.casefold(), [])
        keys = []
        if folder:
            # The run's own output is no correction, but the same file edited in place is one.
            own = folder.landmarks(id)
            files = [path for path in files if path.resolve() != own.resolve()]
            files = files or ([own] if folder.is_foreign(own) else [])
            points = [(path.name, content_of(seal(path))) for path in files]
            content = _content(source)
            keys = [digest(recipe, content, points) for recipe in recipes]
        yield Task(id, source, tuple(files), tuple(keys))
    names = [path.name for paths in given.values() for path in paths]
    warn_naming(names, "landmark files match no scan's ID")


def _without_results(sources: Iterable[Source], folder: RunFolder | None) -> Iterator[Source]:
    """Pass over the run's own meshes, which a search for files below the scans' folder finds."""
    results = None if folder is None else folder.registered("any").parent.resolve()
    for name, source in sources:
        is_file = isinstance(source, MeshFile)
        if results and is_file and source.path.parent.resolve().is_relative_to(results):
            logger.info("%s is a result of this run folder, and no input", source.path)
        else:
            yield name, source


def _content(source: Any) -> str:
    if isinstance(source, MeshFile):  # what the file holds is sealed by the worker that reads it
        return fingerprint([source.path.name, getattr(source, "fields", None)])
    with suppress(LsfmError):  # the worker gives the reason
        if is_foreign_mesh(source):  # its caches are no content
            source = as_mesh(source)
    return fingerprint(source)


def _distinct(name: str, taken: set[str]) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    id = base = "/".join(parts).replace(":", "_" if os.name == "nt" else ":") or "scan"
    copy = 1
    while id.casefold() in taken:
        copy += 1
        id = f"{base}~{copy}"
    taken.add(id.casefold())
    return id
