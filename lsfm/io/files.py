"""Writing files whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]
MODEL_SUFFIXES = (".h5", ".hdf5", ".mat")
PARTIAL_SUFFIX = ".lsfm-partial"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` once the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: PathLike, content: bytes) -> None:
    """Write a file so that no reader ever sees part of it."""
    with replacing(path) as partial:
        partial.write_bytes(content)


def file_stamp(path: Path | str) -> list[int] | None:
    """Return what changes when a file does; None if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
