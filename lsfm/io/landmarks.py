"""Reading and writing landmarks."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lsfm.errors import LsfmError, ReadError
from lsfm.io import landmark_formats as formats
from lsfm.io.files import PathLike, write_whole
from lsfm.io.landmark_text import parse_points
from lsfm.io.limits import reading
from lsfm.io.tps import parse_specimens, specimen_bytes

MAX_FILE_BYTES = 64 << 20
SKIP_CODES = (9999, -9999, -999)  # as all the coordinates of a point, they say that it is missing


class Format(NamedTuple):
    """How to read a format, how to write it, and how many coordinates its points can have."""

    parse: Callable[[str], np.ndarray]
    text: Callable[[np.ndarray], str] | None = None
    widths: tuple[int, ...] = (2, 3)


FORMATS = {
    ".txt": Format(parse_points, formats.plain_text),
    ".csv": Format(parse_points, partial(formats.plain_text, gap=",")),
    ".tsv": Format(parse_points, partial(formats.plain_text, gap="\t")),
    ".pts": Format(formats.parse_pts, formats.pts_text),
    ".tem": Format(formats.parse_tem, formats.tem_text, (2,)),
    ".pp": Format(formats.parse_meshlab, formats.meshlab_text, (3,)),
    ".fcsv": Format(formats.parse_slicer_csv, formats.slicer_csv_text, (3,)),
    ".mrk.json": Format(formats.parse_slicer_json, formats.slicer_json_text, (3,)),
    ".ljson": Format(formats.parse_ljson, formats.ljson_text),
    ".json": Format(formats.parse_json),
    ".tps": Format(formats.parse_tps, lambda points: specimen_bytes("0", points).decode()),
    ".bnd": Format(formats.parse_bnd),
}


def landmark_suffix(path: Path) -> str | None:
    """Return the suffix, in lower case, if it is that of a landmark format."""
    return next((suffix for suffix in FORMATS if path.name.lower().endswith(suffix)), None)


def read_landmarks(path: PathLike) -> np.ndarray:
    """Read landmarks in the format that the suffix tells.

    These are text and CSV, ``.pts``, ``.ljson``, MeshLab's ``.pp``, Slicer's ``.fcsv`` and
    ``.mrk.json``, scalismo's ``.json``, ``.tps``, BU-3DFE's ``.bnd`` and Psychomorph's ``.tem``.

    Returns
    -------
    ndarray, shape (k, 3) or (k, 2)
        In the file's order. Points in a picture are x, y from 0. A missing point is a row of NaN.

    Raises
    ------
    ReadError
        With the file's name and the cause.
    """
    path = Path(path)
    suffix = landmark_suffix(path)
    with reading(path, suffix or "landmark", MAX_FILE_BYTES):
        if suffix is None:
            raise ReadError(f"lsfm reads landmarks that end in {', '.join(FORMATS)}")
        return _with_gaps_as_nan(FORMATS[suffix].parse(_text(path)))


def read_specimens(path: PathLike) -> dict[str, np.ndarray]:
    """Read a TPS file of many specimens.

    Returns
    -------
    dict of str to ndarray, each of shape (k, 3) or (k, 2)
        By ID, times the file's ``SCALE``. A missing point is a row of NaN.
    """
    with reading(Path(path), ".tps", MAX_FILE_BYTES):
        specimens = parse_specimens(_text(Path(path)))
        return {id: _with_gaps_as_nan(points) for id, points in specimens.items()}


def _text(path: Path) -> str:
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ReadError("it is not UTF-8 text; save it as that")
    return text


def _with_gaps_as_nan(points: np.ndarray) -> np.ndarray:
    if points.ndim != 2 or not len(points) or points.shape[1] not in (2, 3):
        raise ReadError("it holds no points")
    skipped = ~np.isfinite(points).all(axis=1) | np.isin(points, SKIP_CODES).all(axis=1)
    at_origin = ~points.any(axis=1)  # one point may be the origin, but several were skipped
    return np.where((skipped | (at_origin & (at_origin.sum() > 1)))[:, None], np.nan, points)


def landmark_bytes(points: np.ndarray, suffix: str = ".txt") -> bytes:
    """Return points, shape (k, 3) or (k, 2), as the content of a file with this suffix."""
    format = FORMATS.get(suffix)
    if format is None or format.text is None:
        written = (suffix for suffix, format in FORMATS.items() if format.text)
        raise LsfmError(f"lsfm writes landmarks as {', '.join(written)}")
    if points.ndim != 2 or points.shape[1] not in format.widths:
        shapes = " or ".join(f"(k, {width})" for width in format.widths)
        raise LsfmError(f"{suffix} holds points of shape {shapes}, not {points.shape}")
    return format.text(points).encode()


def write_landmarks(path: PathLike, points: ArrayLike) -> None:
    """Write points, shape (k, 3) or (k, 2), in the format that the suffix tells.

    These are the formats of `read_landmarks`, but for ``.bnd`` and scalismo's ``.json``.
    """
    write_whole(path, landmark_bytes(np.asarray(points, float), landmark_suffix(Path(path)) or ""))


def landmark_files(folder: PathLike) -> list[tuple[str, Path]]:
    """Return the landmark files below a folder, each with the ID of its scan."""
    if not Path(folder).is_dir():
        raise ReadError(f"{folder} is not a folder")
    found = []
    for path in sorted(Path(folder).rglob("*")):
        name, suffix = path.relative_to(folder).as_posix(), landmark_suffix(path)
        # Scanners leave other JSON about.
        if suffix and "/." not in f"/{name}" and (suffix != ".json" or _holds_landmarks(path)):
            found.append((name[: -len(suffix)].removesuffix("_picked_points"), path))
    return found


def find_landmark_files(folder: PathLike) -> dict[str, list[Path]]:
    """Return the landmark files below a folder by scan ID, in lower case."""
    found: dict[str, list[Path]] = {}
    for id, path in landmark_files(folder):
        found.setdefault(id.casefold(), []).append(path)
    return found


def _holds_landmarks(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(re.search(rb'"(coordinates|markups|landmarks)"\s*:', file.read(1 << 16)))
    return False
