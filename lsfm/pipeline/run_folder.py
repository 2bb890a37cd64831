"""The run folder: results for users, and in ``.lsfm`` what a rerun needs to skip finished work.

Every file is written whole or not at all, and only by the process that holds the folder's lock.
Before a file takes its place, a mark named after its path and content is left in ``.lsfm/own``.
Only files with such a mark are ever replaced or removed.
"""

import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lsfm.cache import digest
from lsfm.errors import LsfmError
from lsfm.io.files import PARTIAL_SUFFIX, PathLike, replacing, write_whole
from lsfm.io.meshes import RUN_FOLDER_MARK, MeshFile
from lsfm.mesh import Mesh
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.seals import Seal, content_of, seal

VERSION = 1
TABLE, MODEL, REPORT = "scans.csv", "model.h5", "report.html"
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # no scan's fault: the next would fail too


class RunFolder:
    """The files of one run.

    Attributes
    ----------
    written : list of str
        The names, below the folder, of the results that this object wrote.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        self.state = self.path / RUN_FOLDER_MARK
        self.written: list[str] = []
        self._seals: dict[str, Seal] = {}

    def landmarks(self, id: str) -> Path:
        return self.path / "landmarks" / f"{id}.txt"

    def registered(self, id: str) -> Path:
        return self.path / "registered" / f"{id}.ply"

    def preview(self, id: str) -> Path:
        return self.state / "previews" / f"{digest(id)}.jpg"

    def observed_file(self, id: str) -> Path:
        return self.state / "observed" / digest(id)

    def name_of(self, path: Path) -> str:
        """Return a path below the folder as it is recorded."""
        return "/".join(path.absolute().parts[len(self.path.parts) :])

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder for one run; a second run on it is refused at once."""
        from filelock import FileLock, Timeout

        if self.path.exists() and not self.path.is_dir():
            raise LsfmError(f"{self.path} is a file, and the results need a folder")
        (self.state / "own").mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock", timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise LsfmError(f"another run is writing to {self.path}") from None
        try:
            version = self.state / "version"
            if not version.exists():
                write_whole(version, b"%d" % VERSION)
            elif (found := int(version.read_text() or 0)) > VERSION:
                raise LsfmError(f"{self.path} has format version {found}; upgrade lsfm to use it")
            self._remove_partial_files()
            yield
        except OSError as error:
            if error.errno not in FULL_DISK:
                raise
            raise OSError(
                error.errno,
                f"{os.strerror(error.errno)} while writing to {self.path}. Finished work is kept: "
                "make room, and run again",
            ) from None
        finally:
            lock.release()

    def _remove_partial_files(self) -> None:
        for parent, folders, names in os.walk(self.path):
            if RUN_FOLDER_MARK in folders and Path(parent) != self.path:  # another run's folder
                folders.clear()
                continue
            for name in names:
                if name.startswith(".") and name.endswith(PARTIAL_SUFFIX):
                    Path(parent, name).unlink()

    def seal(self, path: Path, earlier: Seal = None) -> Seal:
        """Return the seal of a file in the folder. Its digest is the name of the file's mark."""
        name = self.name_of(path)
        self._seals[name] = seal(path, self._seals.get(name, earlier), name)
        return self._seals[name]

    def _mark(self, sealed: Seal) -> Path:
        return self.state / "own" / str(content_of(sealed))

    def is_foreign(self, path: Path) -> bool:
        """Return whether something lies here that lsfm did not write, or that was edited."""
        return os.path.lexists(path) and not self._mark(self.seal(path)).exists()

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
        name = self.name_of(path)
        with replacing(path) as partial:
            yield partial
            if path.parent == self.path:  # the few final results outlast a power cut too
                with partial.open("r+b") as file:
                    os.fsync(file.fileno())
            mark = self._mark(seal(partial, name=name))
            mark.touch()
            self.check_free(path)  # writing a model takes long enough for somebody to come between
            earlier = self._mark(self.seal(path))
        self.written.append(name)
        self._seals.pop(name)
        if earlier != mark:
            earlier.unlink(missing_ok=True)

    def write(self, path: Path, content: bytes) -> None:
        """Write a result."""
        with self.writing(path) as partial:
            partial.write_bytes(content)

    def remove(self, path: Path) -> None:
        """Remove a result that no longer holds, unless it was edited."""
        if (mark := self._mark(self.seal(path))).exists():
            path.unlink()
            mark.unlink()

    def observed(self, id: str) -> np.ndarray | None:
        """Return the `observed` flags of a scan's registered mesh, without reading that."""
        path = self.observed_file(id)
        return np.frombuffer(zlib.decompress(path.read_bytes()), bool) if path.exists() else None

    def mesh(self, outcome: Outcome) -> Mesh:
        """Return a scan's registered mesh."""
        mesh = MeshFile(self.registered(outcome.id), outcome.id).read()
        return mesh.replace(
            landmarks=outcome.landmarks,
            unit=outcome.unit,
            metadata=outcome.metadata,
            measures=outcome.measures,
        )
