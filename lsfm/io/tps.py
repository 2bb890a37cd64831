"""TPS, in which morphometrics keeps the landmarks of many specimens."""

import re
from pathlib import PureWindowsPath

import numpy as np

from lsfm.errors import ReadError
from lsfm.io.landmark_text import parse_number
from lsfm.io.tables import text_rows

START = re.compile(r"^[ \t]*LM(3?)[ \t]*=[ \t]*(\d+)", re.IGNORECASE | re.MULTILINE)
SETTING = re.compile(r"^[ \t]*([A-Za-z]+)[ \t]*=(.*)$", re.MULTILINE)


def parse_specimens(text: str) -> dict[str, np.ndarray]:
    """Return each specimen's points, times its ``SCALE``, by ID. Curves follow the landmarks."""
    _, *pieces = START.split(text)
    if not pieces:
        raise ReadError("it has no line LM= or LM3=")
    specimens: dict[str, np.ndarray] = {}
    for is_3d, count, body in zip(pieces[::3], pieces[1::3], pieces[2::3]):
        settings = [(key.upper(), value.strip()) for key, value in SETTING.findall(body)]
        named = dict(settings)
        id = named.get("ID") or PureWindowsPath(named.get("IMAGE", "")).stem or str(len(specimens))
        if id in specimens:
            raise ReadError(f"two specimens have the ID {id}")
        rows = [line.split() for line in SETTING.sub("", body).splitlines() if line.strip()]
        n_points = int(count) + sum(int(value) for key, value in settings if key == "POINTS")
        width = 3 if is_3d or (rows and len(rows[0]) == 3) else 2
        if (n_whole := sum(len(row) == width for row in rows)) != n_points or len(rows) != n_points:
            raise ReadError(f"specimen {id} promises {n_points} points and holds {n_whole}")
        points = np.array([list(map(parse_number, row)) for row in rows]).reshape(-1, width)
        if width == 2:
            points[(points == -1).all(axis=1)] = np.nan  # as tpsDig marks a skipped point
        specimens[id] = points * parse_number(named.get("SCALE") or "1")
    return specimens


def specimen_bytes(id: str, points: np.ndarray) -> bytes:
    """Return one specimen, with ``NA`` for missing points as geomorph reads it."""
    rows = text_rows(" ".join(["%.9g"] * points.shape[1]), points).replace(b"nan", b"NA")
    name = " ".join(id.split()).encode(errors="backslashreplace")
    return b"LM%s=%d\n%sID=%s\n" % (b"3" * (points.shape[1] == 3), len(points), rows, name)
