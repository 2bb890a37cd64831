"""Telling whether a file still holds what it did, mostly without reading it."""

import hashlib
import os
import stat
from pathlib import Path

from lsfm.cache import DIGEST_LENGTH

MOST_BYTES = 1 << 30  # a larger input is known by its status alone, so that a refusal stays quick

# A file's status and a digest of its content, as JSON keeps them; None if there is no such file.
Seal = list[str] | None


def seal(path: Path, earlier: Seal = None, name: str | None = None) -> Seal:
    """Return a file's seal. It is read only if its status differs from that in `earlier`.

    So a file that was merely touched, copied or moved costs one reading, and no work is redone.
    With a `name` the digest is that of ``digest(name, content)``, however large the file.
    """
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    if earlier and earlier[0] == stamp:
        return earlier
    if not stat.S_ISREG(status.st_mode) or (name is None and status.st_size > MOST_BYTES):
        return [stamp, stamp]
    try:
        with path.open("rb") as file:
            hasher = hashlib.file_digest(file, lambda: hashlib.sha256(repr(name).encode()))
    except OSError:  # what cannot be read is never taken to be unchanged
        return ["", os.urandom(16).hex()]
    return [stamp, hasher.hexdigest()[:DIGEST_LENGTH]]


def content_of(sealed: Seal) -> str | None:
    """Return the part of a seal that depends on the file's content alone."""
    return sealed[1] if sealed else None
