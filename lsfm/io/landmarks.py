"""Reading and writing landmarks."""

import csv
import json
import re
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from lsfm.errors import LsfmError, ReadError
from lsfm.io.files import PathLike, write_whole
from lsfm.io.landmark_text import parse_points

MAX_FILE_BYTES = 64 << 20
MISSING_POINT = [np.nan] * 3
RAS_TO_LPS = np.array([-1, -1, 1])


def _parse_meshlab(text: str) -> np.ndarray:
    points = ElementTree.fromstring(text.strip()).iter("point")
    return np.array(
        [
            [float(p.attrib[a]) for a in "xyz"] if p.get("active") != "0" else MISSING_POINT
            for p in points
        ]
    )


def _parse_slicer_csv(text: str) -> np.ndarray:
    # Slicer takes a mesh file to be in LPS, so that is the scan's own frame. Old files are RAS.
    system = re.search(r"CoordinateSystem\s*=\s*(\w+)", text)
    rows = csv.reader(
        line for line in text.splitlines() if line.strip() and not line.startswith("#")
    )
    # Slicer appends the status to the 14 named columns; 0 is a point that was not placed.
    points = np.array(
        [MISSING_POINT if r[14:15] == ["0"] or "" in r[1:4] else r[1:4] for r in rows], float
    )
    return points if system and system[1] in ("LPS", "1") else points * RAS_TO_LPS


def _parse_slicer_json(text: str) -> np.ndarray:
    lists = [m for m in json.loads(text)["markups"] if m.get("type") == "Fiducial"]
    if len(lists) != 1:
        raise ReadError(f"it holds {len(lists)} point lists, and one is needed")
    placed = [
        p.get("position") if p.get("positionStatus", "defined") == "defined" else None
        for p in lists[0]["controlPoints"]
    ]
    points = np.array([position or MISSING_POINT for position in placed], float)
    return points * RAS_TO_LPS if lists[0].get("coordinateSystem") == "RAS" else points


def _parse_ljson(text: str) -> np.ndarray:
    content = json.loads(text)
    groups = content.get("groups", {"LJSON": content})
    points = np.array(
        groups.get("LJSON", next(iter(groups.values())))["landmarks"]["points"], float
    )
    return points[:, ::-1] if points.shape[1] == 2 else points  # in 2D, menpo puts y first


def _parse_pts(text: str) -> np.ndarray:
    if ibug := re.search(r"n_points\s*:\s*(\d+)\s*\{([^}]*)", text):
        points = _counted(parse_points(ibug[2]), int(ibug[1]))
        return points - 1 if points.shape[1] == 2 else points  # pixels count from 1
    return parse_points(text)


def _parse_tem(text: str) -> np.ndarray:
    count, *lines = text.strip().splitlines()
    return _counted(parse_points("\n".join(lines[: int(count)])), int(count))


def _counted(points: np.ndarray, count: int) -> np.ndarray:
    if len(points) != count:
        raise ReadError(f"it promises {count} points and holds {len(points)}")
    return points


PARSERS: dict[str, Callable[[str], np.ndarray]] = {
    ".txt": parse_points,
    ".csv": parse_points,
    ".tsv": parse_points,
    ".pts": _parse_pts,
    ".tem": _parse_tem,
    ".pp": _parse_meshlab,
    ".fcsv": _parse_slicer_csv,
    ".mrk.json": _parse_slicer_json,
    ".ljson": _parse_ljson,
}


def landmark_suffix(path: Path) -> str | None:
    """Return the suffix, in lower case, if it is that of a landmark format."""
    return next((suffix for suffix in PARSERS if path.name.lower().endswith(suffix)), None)


def read_landmarks(path: PathLike) -> np.ndarray:
    """Read landmarks from text, CSV, MeshLab ``.pp``, Slicer ``.fcsv`` or ``.mrk.json``, or LJSON.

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
    try:
        if suffix is None:
            raise ReadError(f"lsfm reads landmarks that end in {', '.join(PARSERS)}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ReadError("it is larger than the limit of 64 MB")
        text = path.read_text("utf-8-sig", errors="replace")
        if "\0" in text:
            raise ReadError("it is not UTF-8 text; save it as that")
        points = PARSERS[suffix](text)
        if points.ndim != 2 or not len(points):
            raise ReadError("it holds no points")
    except (LsfmError, OSError) as error:
        raise ReadError(f"cannot read {path.name}: {getattr(error, 'strerror', error)}") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ElementTree.ParseError,
        csv.Error,
    ) as error:
        raise ReadError(
            f"cannot read {path.name}: it is not a whole {suffix} file ({error!r})"
        ) from None
    return np.where(np.isfinite(points).all(axis=1, keepdims=True), points, np.nan)


def landmark_bytes(points: np.ndarray, suffix: str = ".txt") -> bytes:
    """Return points, shape (k, 3), as the content of a file with this suffix."""
    present = np.isfinite(points).all(axis=1)
    if suffix in (".txt", ".csv"):
        gap = " " if suffix == ".txt" else ","
        text = "".join(gap.join(f"{value:.9g}" for value in point) + "\n" for point in points)
    elif suffix == ".pp":
        rows = (
            f' <point x="{x:.9g}" y="{y:.9g}" z="{z:.9g}" active="{int(present[i])}" name="{i}"/>\n'
            for i, (x, y, z) in enumerate(np.nan_to_num(points))
        )
        text = f"<!DOCTYPE PickedPoints>\n<PickedPoints>\n{''.join(rows)}</PickedPoints>\n"
    elif suffix == ".mrk.json":
        controls = [
            {"label": str(i)}
            | ({"position": point.tolist()} if present[i] else {"positionStatus": "undefined"})
            for i, point in enumerate(points)
        ]
        markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": controls}
        schema = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
        text = json.dumps({"@schema": schema, "markups": [markup]}, indent=1)
    else:
        raise LsfmError("lsfm writes landmarks as .txt, .csv, .pp or .mrk.json")
    return text.encode()


def write_landmarks(path: PathLike, points: np.ndarray) -> None:
    """Write points, shape (k, 3), as ``.txt``, ``.csv``, ``.pp`` or ``.mrk.json``."""
    write_whole(path, landmark_bytes(np.asarray(points, float), landmark_suffix(Path(path)) or ""))


def find_landmark_files(folder: PathLike) -> dict[str, list[Path]]:
    """Return the landmark files below a folder by scan ID, in lower case."""
    if not Path(folder).is_dir():
        raise ReadError(f"{folder} is not a folder")
    found: dict[str, list[Path]] = {}
    for path in sorted(Path(folder).rglob("*")):
        if (suffix := landmark_suffix(path)) and not path.name.startswith("."):
            name = path.relative_to(folder).as_posix()[: -len(suffix)]
            found.setdefault(name.removesuffix("_picked_points").casefold(), []).append(path)
    return found
