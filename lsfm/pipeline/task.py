"""The work on one scan, as a worker does it."""

from __future__ import annotations

import errno
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lsfm.errors import LsfmError, NoFaceError
from lsfm.io.files import file_stamp, write_whole
from lsfm.io.landmarks import landmark_bytes, read_landmarks
from lsfm.io.meshes import MeshFile, as_mesh, mesh_bytes
from lsfm.io.textures import Companions
from lsfm.mesh import Mesh
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.run_folder import RunFolder
from lsfm.report.pictures import jpeg_bytes, landmark_picture

logger = logging.getLogger("lsfm")
FULL_DISK = (errno.ENOSPC, errno.EDQUOT)  # no scan's fault, and the next would fail too


class Reader(Protocol):
    """A first step whose inputs are not meshes. It says how they are listed and read."""

    def list_inputs(self, inputs: Any) -> Iterable[tuple[str | None, Any]]:
        """Return an ID, or None, and a source for each input, without reading any."""

    def read_input(self, source: Any, id: str, landmarks: np.ndarray | None) -> Any:
        """Return what the step is called on. This runs in a worker."""


def reader_of(steps: Sequence[Any]) -> Reader | None:
    """Return the first step if it is a `Reader`."""
    return steps[0] if steps and hasattr(steps[0], "read_input") else None


@dataclass(frozen=True)
class Task:
    """One input, its given landmark files, and a key for its result after each step."""

    id: str
    source: Any
    landmark_files: tuple[Path, ...] = ()
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Worker:
    """Runs the per-mesh steps on a task. With a run folder, a resulting mesh goes there."""

    steps: Sequence[Callable[[Any], Any]]
    folder: RunFolder | None = None
    unit: str | None = None
    stores_meshes: bool = True

    def __call__(self, task: Task) -> tuple[Outcome, Any]:
        """Return the outcome and the result; the result is None if it failed or was stored."""
        outcome, result = Outcome(task.id), None
        stamps: dict[str, Any] = {}
        repeatable = True
        if self.folder:
            self.folder.forget(task.id)
        try:
            result = self._read(task, stamps)
            result = self._run_steps(result, outcome)
        except (OSError, MemoryError) as error:
            if getattr(error, "errno", None) in FULL_DISK:
                raise
            outcome.status, outcome.reason, repeatable = "failed", _explained(error), False
        except Exception as error:  # one bad scan never ends a batch
            logger.debug("%s failed", task.id, exc_info=True)
            outcome.status, outcome.reason = "failed", _explained(error)
            repeatable = isinstance(error, LsfmError)
            if self.folder and isinstance(error, NoFaceError) and error.preview is not None:
                write_whole(self.folder.preview(task.id), jpeg_bytes(error.preview))
        if outcome.status == "failed":
            result = None
        if self.folder:
            self.folder.remember(outcome, task.keys if repeatable else (), stamps)
        return outcome, None if outcome.has_mesh else result

    def _read(self, task: Task, stamps: dict[str, Any]) -> Any:
        if len(task.landmark_files) > 1:
            raise LsfmError(
                f"it has several landmark files: {', '.join(p.name for p in task.landmark_files)}"
            )
        points = read_landmarks(task.landmark_files[0]) if task.landmark_files else None
        if (reader := reader_of(self.steps)) is not None:
            return reader.read_input(task.source, task.id, points)
        if isinstance(task.source, MeshFile):
            companions = Companions(task.source.path, task.source.root)
            try:
                mesh = task.source.read(companions)
            finally:
                stamps.update({str(p.absolute()): file_stamp(p) for p in companions.consulted})
        else:
            mesh = as_mesh(task.source)
        if points is not None:
            if points.shape[1] != 3:
                raise LsfmError(
                    f"{task.landmark_files[0].name} holds 2D points, and a scan needs x, y and z"
                )
            mesh = mesh.replace(landmarks=points).with_measures(landmarks="given")
        return mesh.replace(unit=self.unit) if self.unit else mesh

    def _run_steps(self, mesh: Mesh, outcome: Outcome) -> Any:
        result: Any = mesh
        needs_landmarks = self.folder is not None
        for step in [None, *self.steps]:
            if step is not None:
                result = step(result)
                if result is None:
                    raise LsfmError(f"the step {getattr(step, '__name__', step)} returned nothing")
            if isinstance(result, Mesh):
                result = result.replace(id=outcome.id)
                self._describe(outcome, result)
                if needs_landmarks and result.landmarks is not None:
                    self._store_landmarks(result, outcome.id)
                    needs_landmarks = False
        if self.folder and self.stores_meshes and isinstance(result, Mesh):
            self.folder.write(self.folder.registered(outcome.id), mesh_bytes(result, "ply"))
            outcome.has_mesh = True
        return result

    def _store_landmarks(self, mesh: Mesh, id: str) -> None:
        assert self.folder is not None and mesh.landmarks is not None
        if not self.folder.is_foreign(
            self.folder.landmarks(id)
        ):  # else it is the user's correction
            self.folder.write(self.folder.landmarks(id), landmark_bytes(mesh.landmarks))
        with suppress(LsfmError):  # a few bare points have no surface to draw
            write_whole(self.folder.preview(id), jpeg_bytes(landmark_picture(mesh)))

    @staticmethod
    def _describe(outcome: Outcome, mesh: Mesh) -> None:
        outcome.unit, outcome.measures, outcome.metadata = (
            mesh.unit,
            dict(mesh.measures),
            dict(mesh.metadata),
        )
        outcome.landmarks = None if mesh.landmarks is None else mesh.landmarks.tolist()


def _explained(error: BaseException) -> str:
    return str(error) if isinstance(error, LsfmError) else f"{type(error).__name__}: {error}"
