"""The run folder: results for users, and in ``.lsfm`` what a rerun needs to skip finished work.

Every file is written whole or not at all. Before one takes its place, a mark named after its path
and content is left in ``.lsfm/own``. Only files with such a mark are ever replaced or removed.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lsfm.cache import digest
from lsfm.errors import LsfmError
from lsfm.io.files import PARTIAL_SUFFIX, PathLike, file_stamp, replacing, write_whole
from lsfm.io.meshes import RUN_FOLDER_MARK, MeshFile
from lsfm.mesh import Mesh
from lsfm.pipeline.outcome import Outcome

VERSION = 1
TABLE, MODEL, REPORT = "scans.csv", "model.h5", "report.html"


class RunFolder:
    """The files of one run."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        self.state = self.path / RUN_FOLDER_MARK

    def landmarks(self, id: str) -> Path:
        return self.path / "landmarks" / f"{id}.txt"

    def registered(self, id: str) -> Path:
        return self.path / "registered" / f"{id}.ply"

    def preview(self, id: str) -> Path:
        return self.state / "previews" / f"{digest(id)}.jpg"

    def _record(self, id: str) -> Path:
        return self.state / "scans" / f"{digest(id)}.json"

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder for one run; a second run on it is refused at once."""
        from filelock import FileLock, Timeout

        if self.path.exists() and not self.path.is_dir():
            raise LsfmError(f"{self.path} is a file, and the results need a folder")
        (self.state / "own").mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise LsfmError(f"another run is writing to {self.path}") from None
        try:
            version = self.state / "version"
            if not version.exists():
                write_whole(version, b"%d" % VERSION)
            elif (found := int(version.read_text())) > VERSION:
                raise LsfmError(f"{self.path} has format version {found}; upgrade lsfm to use it")
            for leftover in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def _mark(self, path: Path, content: Path | bytes) -> Path:
        name = path.absolute().relative_to(self.path).as_posix()
        return (
            self.state
            / "own"
            / digest(name, content if isinstance(content, bytes) else content.read_bytes())
        )

    def is_foreign(self, path: Path) -> bool:
        """Return whether something lies here that lsfm did not write, or that was edited."""
        return path.exists() and not (path.is_file() and self._mark(path, path).exists())

    def check_free(self, path: Path) -> None:
        """Raise if writing to this path would destroy somebody's work."""
        if self.is_foreign(path):
            raise LsfmError(
                f"{path} was edited, or not written by lsfm; move it away so that it is not lost"
            )

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a path to write to, which then becomes `path`."""
        self.check_free(path)
        earlier = self._mark(path, path) if path.exists() else None
        with replacing(path) as partial:
            yield partial
            mark = self._mark(path, partial)
            mark.touch()
        if earlier not in (None, mark):
            earlier.unlink()

    def write(self, path: Path, content: bytes) -> None:
        """Write a result."""
        with self.writing(path) as partial:
            partial.write_bytes(content)

    def remove(self, path: Path) -> None:
        """Remove a result that no longer holds, unless it was edited."""
        if path.is_file() and (mark := self._mark(path, path)).exists():
            path.unlink()
            mark.unlink()

    def forget(self, id: str) -> None:
        """Remove all that was made for a scan."""
        self.remove(self.registered(id))
        self.remove(self.landmarks(id))
        self.preview(id).unlink(missing_ok=True)
        self._record(id).unlink(missing_ok=True)

    def forget_all_but(self, ids: Collection[str]) -> None:
        """Remove what was made for scans that are no longer among the input."""
        current = {self._record(id).name for id in ids}
        for record in list((self.state / "scans").glob("*.json")):
            if record.name not in current:
                with suppress(ValueError, KeyError):
                    self.forget(json.loads(record.read_bytes())["outcome"]["id"])

    def remember(self, outcome: Outcome, keys: Sequence[str], stamps: dict[str, Any]) -> None:
        """Note that a scan is done. It holds while a key and the stamps of its files do."""
        for path in (self.landmarks(outcome.id), self.registered(outcome.id)):
            stamps = stamps | {str(path.relative_to(self.path)): file_stamp(path)}
        record = {"keys": keys, "stamps": stamps, "outcome": asdict(outcome)}
        write_whole(self._record(outcome.id), json.dumps(record, default=_plain).encode())

    def recall(self, id: str, key: str, needs_mesh: bool) -> Outcome | None:
        """Return a scan's outcome if nothing that it depends on has changed.

        A scan that went further also serves a run that ends at landmarks, and keeps its mesh.
        """
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._record(id).read_bytes())
            outcome, keys = Outcome(**record["outcome"]), record["keys"]
            if outcome.status == "failed":
                holds = key == keys[-1]
            else:
                holds = key == keys[-1] and outcome.has_mesh if needs_mesh else key in keys
            if holds and all(file_stamp(self.path / p) == s for p, s in record["stamps"].items()):
                return outcome
        return None

    def mesh(self, outcome: Outcome) -> Mesh:
        """Return a scan's registered mesh."""
        mesh = MeshFile(self.registered(outcome.id), outcome.id).read()
        return mesh.replace(
            landmarks=outcome.landmarks,
            unit=outcome.unit,
            metadata=outcome.metadata,
            measures=outcome.measures,
        )


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
