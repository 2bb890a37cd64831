"""Projecting many registered meshes on a model, a few dozen at a time."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from lsfm.errors import MOST_NAMED, LsfmError
from lsfm.io.files import PathLike
from lsfm.io.meshes import MeshFile, MeshFolder, as_mesh
from lsfm.io.registered import read_registered
from lsfm.mesh import Mesh
from lsfm.model.linear import BATCH
from lsfm.model.morphable import MorphableModel, Projection

logger = logging.getLogger("lsfm")
Meshes = Iterable[Mesh | PathLike] | PathLike
N_VOTERS = 7  # meshes that settle which topology is a cohort's own


def each_mesh(
    meshes: Meshes,
    prepare: Callable[[Mesh], Mesh] = as_mesh,
    failures: dict[str, str] | None = None,
) -> Iterator[Mesh]:
    """Yield meshes, given one by one or as a folder, each with an ID and after `prepare`.

    One that is unusable raises, unless there is a dict of `failures` to take its ID and reason.
    """
    if isinstance(meshes, Mesh):
        raise LsfmError("several meshes are needed; put this one in a list")
    if isinstance(meshes, str | os.PathLike):
        meshes = read_registered(meshes)
    for index, item in enumerate(meshes.files if isinstance(meshes, MeshFolder) else meshes):
        is_path = isinstance(item, str | os.PathLike)
        id = Path(item).stem if is_path else getattr(item, "id", None) or f"{index:06d}"  # type: ignore[arg-type]
        try:
            mesh = item.read() if isinstance(item, MeshFile) else as_mesh(item)
            yield prepare(mesh.replace(id=id))
        except LsfmError as error:
            if failures is None:
                raise type(error)(f"{id}: {error}") from None
            failures[id] = str(error)


def usable(meshes: Meshes, prepare: Callable[[Mesh], Mesh] = as_mesh) -> Iterator[Mesh]:
    """Yield what `each_mesh` does, and then name the meshes that had to be left out."""
    failures: dict[str, str] = {}
    yield from each_mesh(meshes, prepare, failures)
    warn_of_failures(failures)


def corresponding(meshes: Meshes) -> Iterator[Mesh]:
    """Yield the usable meshes that have the topology of most of the first few."""
    stream = usable(meshes)
    first = list(islice(stream, N_VOTERS))
    usual = max(first, key=lambda mesh: sum(_are_alike(mesh, m) for m in first), default=None)

    def checked(mesh: Mesh) -> Mesh:
        if usual is not None and not _are_alike(mesh, usual):
            raise LsfmError(f"it has another topology than {usual.id}; register the meshes first")
        if not np.isfinite(mesh.vertices).all():
            raise LsfmError("it has NaN or infinite vertices")
        return mesh

    return usable(chain(first, stream), checked)


def _are_alike(a: Mesh, b: Mesh) -> bool:
    return len(a.vertices) == len(b.vertices) and np.array_equal(a.triangles, b.triangles)


def projected(
    model: MorphableModel, meshes: Meshes, failures: dict[str, str] | None = None
) -> Iterator[tuple[list[Mesh], list[Projection]]]:
    """Yield batches of meshes, cropped to the model and with their units, and their projections."""

    def cropped(mesh: Mesh) -> Mesh:
        part = model.cropped(mesh)
        return part.replace(unit=model.unit_of(part))

    stream, is_empty = each_mesh(meshes, cropped, failures), True
    while batch := list(islice(stream, BATCH)):
        is_empty = False
        yield batch, model.joined.projections(batch)
    if is_empty:
        raise nothing_usable(failures)


def nothing_usable(failures: dict[str, str] | None) -> LsfmError:
    """Return the error for a batch in which no mesh was of use."""
    if not failures:
        return LsfmError("there are no meshes")
    return LsfmError("no mesh is usable; {}: {}".format(*next(iter(failures.items()))))


def warn_of_failures(failures: dict[str, str]) -> None:
    """Name the first few meshes that were left out, each with its reason."""
    for id, reason in islice(failures.items(), MOST_NAMED):
        logger.warning("%s is left out: %s", id, reason)


def shape_vectors(model: MorphableModel, meshes: Meshes) -> tuple[np.ndarray, list[dict]]:
    """Return each mesh's coefficients in the model's unit, shape (n, k), and its metadata."""
    vectors, facts = [], []
    for batch, projections in projected(model, meshes):
        vectors += [projection.coefficients[: model.n_components] for projection in projections]
        facts += [dict(mesh.metadata) for mesh in batch]
    return np.array(vectors) * np.sqrt(model.variances), facts
