"""What a run folder remembers, so that a rerun does only what changed.

A record names what a result was made from, and seals the files that hold it. It is written last,
and believed only while every seal holds, so a run may be cut off at any moment.
"""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsfm.cache import digest
from lsfm.errors import LsfmError
from lsfm.io.files import write_whole
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.run_folder import FULL_DISK, RunFolder
from lsfm.pipeline.seals import content_of, seal
from lsfm.pipeline.task import Product, Task, explained

Record = dict[str, Any]


class Records:
    """The records of a run folder: one for each scan, and one for each result of the cohort."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self._scans = folder, folder.state / "scans"

    def _path(self, id: str) -> Path:
        return self._scans / f"{digest(id)}.json"

    def count_meshes(self) -> int:
        """Return the number of registered meshes, whose room on the disk a rerun uses again."""
        return sum(1 for _ in self.folder.registered("any").parent.rglob("*.ply"))

    def recall(self, task: Task, needs_mesh: bool) -> Task | Outcome:
        """Return a scan's outcome if nothing that it depends on has changed, or else its task.

        A scan that went further also serves a run that ends at landmarks, and keeps its mesh. If
        only steps after the landmarker changed, the task takes along what that found.
        """
        record = _read(self._path(task.id))
        if "inputs" not in record or not task.keys:
            return task
        inputs = {
            name: seal(task.input_path(name), earlier) for name, earlier in record["inputs"].items()
        }
        if not _same(inputs, record["inputs"]):
            return task
        outcome, keys, key = Outcome(**record["outcome"]), record["keys"], task.keys[-1]
        if outcome.status == "failed":
            holds = key == keys[-1] and record["repeatable"]
        else:
            holds = key == keys[-1] and outcome.has_mesh if needs_mesh else key in keys
        if holds and self._outputs_hold(self._path(task.id), record, inputs=inputs):
            return outcome
        return (
            replace(task, detection=record["detection"])
            if task.keys[1:2] == tuple(keys[1:2])
            else task
        )

    def store(self, task: Task, product: Product) -> Outcome:
        """Write what a worker made, and return the outcome; a file in the way fails its scan."""
        folder, id, outcome = self.folder, task.id, product.outcome
        if not self._path(id).exists():  # so that its files are found even if the run ends here
            _write(self._path(id), {"outcome": {"id": id}})
        try:
            if not folder.is_foreign(folder.landmarks(id)):  # else it is the user's correction
                self._put(folder.landmarks(id), product.landmark_file)
            self._put(folder.registered(id), product.mesh_file)
        except (LsfmError, OSError) as error:
            if getattr(error, "errno", None) in FULL_DISK:
                raise
            outcome = replace(outcome, status="failed", reason=explained(error), has_mesh=False)
            product = replace(product, repeatable=False)
        hidden = {
            folder.preview(id): product.preview,
            folder.observed_file(id): product.observed_file,
        }
        for path, content in hidden.items():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                write_whole(path, content)
        outputs = [folder.landmarks(id), folder.registered(id), *hidden]
        record = {
            "keys": task.keys,
            "repeatable": product.repeatable,
            "inputs": product.inputs,
            "outputs": {folder.name_of(path): folder.seal(path) for path in outputs},
            "detection": product.detection,
            "outcome": vars(outcome),
        }
        _write(self._path(id), record)
        return outcome

    def _put(self, path: Path, content: bytes | None) -> None:
        if content is None:
            self.folder.remove(path)
        else:
            self.folder.write(path, content)

    def forget_all_but(self, ids: Collection[str]) -> None:
        """Remove what was made for scans that are no longer among the input."""
        for path in set(self._scans.glob("*.json")) - set(map(self._path, ids)):
            if id := _read(path).get("outcome", {}).get("id"):
                self.folder.remove(self.folder.registered(id))
                self.folder.remove(self.folder.landmarks(id))
                self.folder.preview(id).unlink(missing_ok=True)
                self.folder.observed_file(id).unlink(missing_ok=True)
                path.unlink()

    def key_of(self, outcomes: Iterable[Outcome], *more: object) -> str:
        """Return a name for all that is known of some scans, their files included."""
        folder = self.folder
        scans = (
            digest(
                _json(vars(outcome)),
                content_of(folder.seal(folder.registered(outcome.id))),
                content_of(folder.seal(folder.preview(outcome.id))),
            )
            for outcome in outcomes
        )
        return digest(*more, *scans)

    def recall_result(self, name: str) -> Record:
        """Return what `store_result` was told, if the files are as they were; or else nothing."""
        record = _read(path := self.folder.state / f"{name}.json")
        return record if record and self._outputs_hold(path, record) else {}

    def store_result(self, name: str, files: Iterable[str], **facts: Any) -> None:
        """Note facts about a result of the whole cohort, which lies in these files."""
        outputs = {file: self.folder.seal(self.folder.path / file) for file in files}
        _write(self.folder.state / f"{name}.json", {"outputs": outputs, **facts})

    def _outputs_hold(self, path: Path, record: Record, **fresh: Any) -> bool:
        outputs = {
            name: self.folder.seal(self.folder.path / name, earlier)
            for name, earlier in record["outputs"].items()
        }
        if not _same(outputs, record["outputs"]):
            return False
        if (renewed := record | fresh | {"outputs": outputs}) != record:
            _write(path, renewed)  # touched or copied files need not be read again
        return True


def _same(seals: Record, others: Record) -> bool:
    return all(content_of(seals[name]) == content_of(others[name]) for name in seals)


def _read(path: Path) -> Record:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return {}


def _write(path: Path, record: Record) -> None:
    write_whole(path, _json(record))


def _json(record: Record) -> bytes:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(record, default=plain, skipkeys=True).encode()
