"""What lsfm refuses to read, and how it says so."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lsfm.errors import LsfmError, ReadError

MAX_VERTICES = 20_000_000  # ten times a dense head scan
MAX_FACES = 2 * MAX_VERTICES
MAX_MESH_BYTES = 2 << 30

# How files start, for those whose suffix lies.
SIGNATURES = {
    rb"ply\s": "PLY",
    rb"glTF": "GLB",
    rb"#VRML": "VRML",
    rb"# vtk": "VTK",
    rb"(<\?xml[^>]*>\s*)?<VTKFile": "VTP",
    rb"(ST)?C?N?OFF\s": "OFF",
    rb"solid[^\n]*\s+facet": "STL",
    rb"(\s*(#|mtllib |o |g )[^\n]*\n)*\s*v\s+[-+.\d]": "OBJ",
    rb"\x89HDF": "HDF5",
    rb"MATLAB \d": "MATLAB",
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"PK\x03\x04": "a ZIP archive",
    rb"\x1f\x8b": "a gzip archive",
    rb"\s*(?i:<!doctype html|<html)": "a web page",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text",
}

# What a parser trips over in a damaged file.
DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    SyntaxError,
    RecursionError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def reading(path: Path, kind: str, most_bytes: int) -> Iterator[None]:
    """Check a file's size, and turn each failure to read it into a `ReadError` with its name."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise ReadError("it is not a file")
        if not size:
            raise ReadError("it is empty")
        if size > most_bytes:
            limit = f"{most_bytes >> 30} GB" if most_bytes >> 30 else f"{most_bytes >> 20} MB"
            raise ReadError(f"it is larger than the limit of {limit}")
        yield
    except (OSError, *DAMAGE) as error:
        if isinstance(error, OSError) and error.errno and not path.is_file():
            cause = "there is no such file"
        elif isinstance(error, PermissionError):
            cause = str(error.strerror)
        elif isinstance(error, LsfmError):
            cause = f"{error}{other_kind(path, kind)}"
        else:
            cause = f"it is not a whole {kind} file ({error}){other_kind(path, kind)}"
        raise ReadError(f"cannot read {path.name}: {cause}") from None


def other_kind(path: Path, kind: str) -> str:
    """Return a remark if the file starts like one of another kind, or else nothing."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        start = file.read(1000)
    found = next((name for mark, name in SIGNATURES.items() if re.match(mark, start)), kind)
    is_packed_vrml = kind == "VRML" and "gzip" in found
    return "" if found in kind or is_packed_vrml else f"; its content is {found}"


def check_counts(n_vertices: int, n_faces: int = 0) -> None:
    """Raise if a file has, or claims, more than lsfm reads."""
    for count, most, what in (
        (n_vertices, MAX_VERTICES, "vertices"),
        (n_faces, MAX_FACES, "faces"),
    ):
        if count > most:
            raise ReadError(f"it claims {count:,} {what}, and the limit is {most:,}")


def checked_indices(
    indices: np.ndarray, count: int, what: str = "vertex", first: int = 0
) -> np.ndarray:
    """Return indices from 0 as integers, or raise. The file itself counts from `first`."""
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        bad = indices.min() if indices.min() < 0 else indices.max()
        raise ReadError(
            f"an index is out of range: a face uses {what} {bad + first:.0f} of {count:,}"
        )
    return indices.astype(np.int32, copy=False)
