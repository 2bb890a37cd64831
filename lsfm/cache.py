"""Set-up that is computed once and kept, as plain arrays, in the user's cache folder."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from lsfm.io.files import replacing

Arrays = dict[str, np.ndarray]
DIGEST_LENGTH = 32  # hexadecimal digits
KEPT_FILES = 24  # a few templates' worth; the longest unused go first


def digest(*parts: object) -> str:
    """Return a short name for the content of arrays, bytes and plain values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(repr((part.shape, part.dtype)).encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(part if isinstance(part, bytes) else repr(part).encode())
    return hasher.hexdigest()[:DIGEST_LENGTH]


@cache
def code_digest() -> str:
    """Return a name for this copy of lsfm, so that nothing computed by another is reused."""
    package = Path(__file__).parent
    files = [path for path in sorted(package.rglob("[!.]*.*")) if "__pycache__" not in path.parts]
    # The bundled data is large, and changes only with the code that reads it.
    return digest(*(p.stat().st_size if p.parent.name == "data" else p.read_bytes() for p in files))


def cache_folder() -> Path:
    """Return ``$LSFM_CACHE``, or the platform's usual place."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("LSFM_CACHE") or user_cache_path("lsfm"))


def cached_arrays(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Return what `compute` returns, from disk if this key was seen before."""
    path = cache_folder() / f"{digest(key, code_digest())}.lsfm.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as stored:
        path.touch()
        return dict(stored)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # the same sums, whichever process comes first
        arrays = compute()
    with suppress(OSError):  # a read-only or full cache only costs time
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
        by_age = sorted(path.parent.glob("*.lsfm.npz"), key=lambda p: p.stat().st_mtime)
        for old in by_age[:-KEPT_FILES]:
            old.unlink()
    return arrays
