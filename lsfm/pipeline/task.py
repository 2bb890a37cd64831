"""The work on one scan, as a worker does it. A worker reads files, and writes none."""

from __future__ import annotations

import logging
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lsfm.errors import LsfmError, NoFaceError, RegistrationError
from lsfm.io.landmarks import landmark_bytes, read_landmarks
from lsfm.io.meshes import MeshFile, as_mesh, mesh_bytes
from lsfm.io.objects import is_foreign_mesh
from lsfm.io.textures import Companions
from lsfm.landmark.landmarker import Landmarker
from lsfm.mesh import Mesh
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.seals import Seal, seal
from lsfm.report.preview import Preview

logger = logging.getLogger("lsfm")
DETECTED = ("landmarks", "confidence", "unit", "measures")  # all that a landmarker changes


class Reader(Protocol):
    """A first step whose inputs are not meshes. It says how they are listed and read.

    It may also have ``check_inputs(sources)``, to refuse a whole list for which no folder of
    landmarks was given.
    """

    def list_inputs(self, inputs: Any) -> Iterable[tuple[str | None, Any]]:
        """Return an ID, or None, and a source for each input, without reading any."""

    def read_input(self, source: Any, id: str, landmarks: np.ndarray | None) -> Any:
        """Return what the step is called on. This runs in a worker."""


def reader_of(steps: Sequence[Any]) -> Reader | None:
    """Return the first step if it is a `Reader`."""
    return steps[0] if steps and hasattr(steps[0], "read_input") else None


@dataclass(frozen=True)
class Task:
    """One input.

    Attributes
    ----------
    keys : tuple of str
        With a run folder: names for the input as it is read, and for the result of each step.
    detection : dict or None
        What the first step, a landmarker, found in an earlier run.
    """

    id: str
    source: Any
    landmark_files: tuple[Path, ...] = ()
    keys: tuple[str, ...] = ()
    detection: dict[str, Any] | None = None

    def input_path(self, name: str) -> Path:
        """Return the path for a name in `Product.inputs`."""
        return self.source.path.parent / name


@dataclass
class Product:
    """What a worker hands back: the result itself, or the content of its files in a run folder.

    Attributes
    ----------
    inputs : dict
        The seals of the files that were read or looked for, by their path from the scan's folder.
    repeatable : bool
        False for a failure that another try might not meet.
    """

    outcome: Outcome
    result: Any = None
    landmark_file: bytes | None = None
    mesh_file: bytes | None = None
    observed_file: bytes | None = None
    preview: bytes | None = None
    n_vertices: int = 0
    detection: dict[str, Any] | None = None
    inputs: dict[str, Seal] = field(default_factory=dict)
    repeatable: bool = True

    @classmethod
    def lost(cls, task: Task, reason: str) -> Product:
        """Return the product of a task that never came back."""
        return cls(Outcome(task.id, "failed", reason), repeatable=False)

    @classmethod
    def unsent(cls, task: Task, error: Exception) -> Product:
        """Return the product of a task that could not be pickled."""
        return cls.lost(task, f"it cannot be sent to a worker: {explained(error)}")


@dataclass(frozen=True)
class Worker:
    """Runs the per-mesh steps on a task, and never raises for a fault of that task."""

    steps: Sequence[Callable[[Any], Any]]
    unit: str | None = None
    makes_files: bool = False
    stores_meshes: bool = True

    def __call__(self, task: Task) -> Product:
        product, preview, failure = Product(Outcome(task.id)), Preview(), None
        try:
            for result in self._results(task, product):
                if isinstance(result, Mesh):
                    self._note(result, product)
                    preview.see(result)
            self._hand_over(result, product)
        except Exception as error:  # one bad scan never ends a batch
            logger.debug("%s failed", task.id, exc_info=True)
            product.outcome.status, product.outcome.reason = "failed", explained(error)
            product.repeatable = isinstance(error, NoFaceError | RegistrationError)
            failure = error.with_traceback(None)  # whose frames hold the scan
        if self.makes_files:
            try:
                product.preview = preview.jpeg(failure)
            except Exception:  # nor does a picture fail a scan
                logger.debug("%s could not be drawn", task.id, exc_info=True)
        return product

    def _results(self, task: Task, product: Product) -> Iterator[Any]:
        """Yield the input as it was read, and then what each step makes of it."""
        yield (item := _named(self._read(task, product), task.id))
        for index, step in enumerate(self.steps):
            if index == 0 and self.makes_files and type(step) is Landmarker:
                item = item.replace(**task.detection) if task.detection else step(item)
                product.detection = {name: getattr(item, name) for name in DETECTED}
            elif (item := step(item)) is None:
                raise LsfmError(f"the step {getattr(step, '__name__', step)} returned nothing")
            yield (item := _named(item, task.id))

    def _read(self, task: Task, product: Product) -> Any:
        if len(task.landmark_files) > 1:
            raise LsfmError(
                f"it has several landmark files: {', '.join(p.name for p in task.landmark_files)}"
            )
        points = read_landmarks(task.landmark_files[0]) if task.landmark_files else None
        if (reader := reader_of(self.steps)) is not None:
            return reader.read_input(task.source, task.id, points)
        if isinstance(task.source, MeshFile):
            mesh = self._read_file(task.source, product)
        else:
            mesh = as_mesh(task.source)
        if points is not None:
            if points.shape[1] != 3:
                raise LsfmError(
                    f"{task.landmark_files[0].name} holds 2D points, and a scan needs x, y and z"
                )
            mesh = mesh.replace(landmarks=points).with_measures(landmarks="given")
        return mesh.replace(unit=self.unit) if self.unit else mesh

    def _read_file(self, file: MeshFile, product: Product) -> Mesh:
        if not self.makes_files:
            return file.read()
        product.inputs[file.path.name] = seal(file.path)  # first, so that no later edit is missed
        mesh = file.read(companions := Companions(file.path, file.root))
        for path in companions.consulted:
            product.inputs.setdefault(os.path.relpath(path, file.path.parent), seal(path))
        return mesh

    def _note(self, mesh: Mesh, product: Product) -> None:
        """Bring the product up to date with a mesh, so that a later failure keeps what is known."""
        outcome = product.outcome
        outcome.unit, outcome.measures = mesh.unit, dict(mesh.measures)
        outcome.metadata = dict(mesh.metadata)
        outcome.landmarks = None if mesh.landmarks is None else mesh.landmarks.tolist()
        if self.makes_files and product.landmark_file is None and mesh.landmarks is not None:
            product.landmark_file = landmark_bytes(mesh.landmarks)

    def _hand_over(self, result: Any, product: Product) -> None:
        if isinstance(result, Mesh):
            product.n_vertices = len(result.vertices)
        if isinstance(result, Mesh) and self.makes_files and self.stores_meshes:
            product.mesh_file, product.outcome.has_mesh = mesh_bytes(result, "ply"), True
            if result.observed is not None:
                product.observed_file = zlib.compress(result.observed.tobytes())
        else:
            product.result = result


def _named(item: Any, id: str) -> Any:
    item = as_mesh(item) if is_foreign_mesh(item) else item
    return item.replace(id=id) if isinstance(item, Mesh) and item.id != id else item


def explained(error: BaseException) -> str:
    """Return an error as the reason why a scan failed."""
    if isinstance(error, MemoryError):
        return "it ran out of memory"
    return str(error) if isinstance(error, LsfmError) else f"{type(error).__name__}: {error}"
