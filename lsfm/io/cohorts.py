"""The points of a whole cohort in one file, for geomorph and MorphoJ."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lsfm.errors import LsfmError
from lsfm.io.files import PathLike, replacing
from lsfm.io.tables import csv_cell, text_rows
from lsfm.io.tps import specimen_bytes


def write_specimens(path: PathLike, specimens: Iterable[tuple[str, np.ndarray]]) -> int:
    """Write pairs of an ID and points as TPS or CSV, one at a time, and return how many."""
    suffix, shape, count = Path(path).suffix.lower(), None, 0
    if suffix not in (".tps", ".csv"):
        raise LsfmError(f"cannot write {Path(path).name}: a cohort goes into .tps or .csv")
    with replacing(path) as partial, partial.open("wb") as file:
        for id, points in specimens:
            if shape is None and suffix == ".csv":
                axes = "xyz"[: points.shape[1]]
                names = (f"{axis}{n + 1}" for n in range(len(points)) for axis in axes)
                file.write(",".join(["id", *names]).encode() + b"\n")
            if points.shape != (shape := shape or points.shape):
                raise LsfmError(
                    f"{id} has {len(points):,} points, and those before it {shape[0]:,}"
                )
            file.write(specimen_bytes(id, points) if suffix == ".tps" else _row(id, points))
            count += 1
        if not count:
            raise LsfmError("there is nothing to export")
    return count


def _row(id: str, points: np.ndarray) -> bytes:
    numbers = text_rows(",%.9g" * points.size, points.reshape(1, -1))
    return csv_cell(id) + numbers.replace(b"nan", b"NA")
