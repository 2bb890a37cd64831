"""Matrices with a row per scan, which move to disk when they outgrow memory."""

import mmap
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from lsfm.errors import LsfmError

IN_MEMORY_BYTES = 32 << 20  # beyond this the system's file cache serves as well, and can give way
BLOCK_BYTES = 128 << 20


def spilled(n_bytes: int) -> int:
    """Return the room on disk that rows of this size take."""
    return n_bytes if n_bytes > IN_MEMORY_BYTES else 0


def require_space(folder: Path | None, n_bytes: int, purpose: str) -> None:
    """Raise unless a folder, or else that for temporary files, has so much room."""
    if not n_bytes:
        return
    place = folder or tempfile.gettempdir()
    if n_bytes > (free := shutil.disk_usage(place).free):
        advice = "make room" if folder else "make room, or set TMPDIR to a larger disk"
        raise LsfmError(
            f"the disk is too small: {purpose} need about {n_bytes / 1e6:,.0f} MB in {place}, "
            f"and {free / 1e6:,.0f} MB are free; {advice}"
        )


class Rows:
    """Collects equal rows. On disk they lie in a nameless file, which no crash can leave behind."""

    def __init__(self, dtype: DTypeLike, folder: Path | None = None) -> None:
        self.dtype, self.folder = np.dtype(dtype), folder
        self._count, self._memory = 0, bytearray()
        self._file: IO[bytes] | None = None

    def append(self, row: np.ndarray) -> None:
        """Add a row."""
        self._count += 1
        content = np.ascontiguousarray(row, self.dtype).reshape(-1).data
        if self._file is not None:
            self._file.write(content)
            return
        self._memory += content
        if spilled(len(self._memory)):
            self._file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
            self._file.write(self._memory)
            self._memory = bytearray()

    def matrix(self) -> np.ndarray:
        """Return all rows as one writable array, and add no more."""
        if self._file is None:
            return np.frombuffer(self._memory, self.dtype).reshape(
                self._count, -1 if self._count else 0
            )
        with self._file:
            self._file.flush()
            return np.memmap(self._file, self.dtype, "r+").reshape(self._count, -1)


def release(matrix: Any) -> None:
    """Hand the pages of a matrix on disk back to the system; its values stay as they are."""
    mapping = getattr(matrix, "_mmap", None)
    if mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)


def blocks(matrix: Any, axis: int, most: int = sys.maxsize) -> Iterator[slice]:
    """Yield slices along an axis that each fit easily in memory."""
    fitting = BLOCK_BYTES // (4 * max(matrix.shape[1 - axis], 1))
    step = 3 * max(1, min(fitting, most) // 3)  # columns then hold whole vertices
    for start in range(0, matrix.shape[axis], step):
        yield slice(start, min(start + step, matrix.shape[axis]))
        release(matrix)


def each_row(matrix: np.ndarray, indices: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the chosen rows in turn, without keeping those on disk in memory."""
    plain = np.asarray(matrix)
    for count, index in enumerate(indices):
        yield plain[index]
        if count % 128 == 127:
            release(matrix)
    release(matrix)


def column_block(matrix: np.ndarray, columns: slice) -> np.ndarray:
    """Return a copy of some columns. The system maps far more than is read, so go in pieces."""
    block = np.empty((len(matrix), columns.stop - columns.start), matrix.dtype)
    for rows in blocks(matrix, 0):
        block[rows] = matrix[rows, columns]
    return block
