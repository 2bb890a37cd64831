"""The landmark files of other programs. Each parser returns points, with NaN for those skipped."""

import csv
import json
import re
from xml.etree import ElementTree

import numpy as np

from lsfm.errors import ReadError
from lsfm.io.landmark_text import parse_points
from lsfm.io.tps import parse_specimens

MISSING_POINT = [np.nan] * 3
RAS_TO_LPS = np.array([-1, -1, 1])
SLICER_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"


def parse_meshlab(text: str) -> np.ndarray:
    """Parse MeshLab's picked points."""
    points = ElementTree.fromstring(text.strip()).iter("point")
    return np.array(
        [
            [float(p.attrib[a]) for a in "xyz"] if p.get("active") != "0" else MISSING_POINT
            for p in points
        ]
    )


def meshlab_text(points: np.ndarray) -> str:
    """Return MeshLab's picked points."""
    present = np.isfinite(points).all(axis=1)
    rows = (
        f' <point x="{x:.9g}" y="{y:.9g}" z="{z:.9g}" active="{int(present[i])}" name="{i}"/>\n'
        for i, (x, y, z) in enumerate(np.nan_to_num(points))
    )
    return f"<!DOCTYPE PickedPoints>\n<PickedPoints>\n{''.join(rows)}</PickedPoints>\n"


def parse_slicer_csv(text: str) -> np.ndarray:
    """Parse 3D Slicer's ``.fcsv``."""
    # Slicer takes a mesh file to be in LPS, so that is the scan's own frame. Old files are RAS.
    system = re.search(r"CoordinateSystem\s*=\s*(\w+)", text)
    if system and system[1].upper() not in ("LPS", "1", "RAS", "0"):
        raise ReadError(f"its coordinate system is {system[1]}, and not LPS or RAS")
    rows = csv.reader(
        line for line in text.splitlines() if line.strip(", \t") and not line.startswith("#")
    )
    # Slicer appends the status to the 14 named columns; 2 is a point that was placed.
    points = np.array(
        [
            MISSING_POINT if r[14:15] in (["0"], ["1"], ["3"]) or "" in r[1:4] else r[1:4]
            for r in rows
        ],
        float,
    ).reshape(-1, 3)
    return points if system and system[1].upper() in ("LPS", "1") else points * RAS_TO_LPS


def slicer_csv_text(points: np.ndarray) -> str:
    """Return 3D Slicer's ``.fcsv``."""
    lines = [
        "# Markups fiducial file version = 5.0",
        "# CoordinateSystem = LPS",
        "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID",
    ]
    for index, point in enumerate(points):
        is_present = np.isfinite(point).all()
        place = ",".join(f"{value:.9g}" if is_present else "" for value in point)
        lines.append(f"{index + 1},{place},0,0,0,1,1,1,0,{index},,,{2 if is_present else 0},0")
    return "\n".join([*lines, ""])


def parse_slicer_json(text: str) -> np.ndarray:
    """Parse 3D Slicer's ``.mrk.json``."""
    markups = json.loads(text)["markups"]
    lists = [m for m in markups if m.get("type") == "Fiducial"] or markups
    if len(lists) != 1:
        raise ReadError(f"it holds {len(lists)} point lists, and one is needed")
    placed = [
        p.get("position") if p.get("positionStatus", "defined") == "defined" else None
        for p in lists[0]["controlPoints"]
    ]
    points = np.array([position or MISSING_POINT for position in placed], float).reshape(-1, 3)
    return points * RAS_TO_LPS if lists[0].get("coordinateSystem") == "RAS" else points


def slicer_json_text(points: np.ndarray) -> str:
    """Return 3D Slicer's ``.mrk.json``."""
    controls = [
        {"label": str(i)}
        | ({"position": p.tolist()} if np.isfinite(p).all() else {"positionStatus": "undefined"})
        for i, p in enumerate(points)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": controls}
    return json.dumps({"@schema": SLICER_SCHEMA, "markups": [markup]}, indent=1)


def parse_json(text: str) -> np.ndarray:
    """Parse scalismo's list of landmarks, or a Slicer or menpo file that lost its suffix."""
    content = json.loads(text)
    if isinstance(content, list):
        return np.array([point["coordinates"] for point in content], float)
    if not {"markups", "groups", "landmarks"} & set(content):
        raise ReadError("it holds no landmarks of scalismo, Slicer or menpo")
    return parse_slicer_json(text) if "markups" in content else parse_ljson(text)


def parse_ljson(text: str) -> np.ndarray:
    """Parse menpo's LJSON, version 2 or 3."""
    content = json.loads(text)
    groups = content.get("groups", {"LJSON": content})
    if "LJSON" not in groups and len(groups) != 1:
        raise ReadError(f"it holds {len(groups)} groups, and none of them is named LJSON")
    points = np.array(
        groups.get("LJSON", next(iter(groups.values())))["landmarks"]["points"], float
    )
    return _menpo_axes(points)


def ljson_text(points: np.ndarray) -> str:
    """Return menpo's LJSON, version 3."""
    rows = [[v if np.isfinite(v) else None for v in p] for p in _menpo_axes(points).tolist()]
    group = {"labels": [], "landmarks": {"points": rows}}
    return json.dumps({"version": 3, "groups": {"LJSON": group}}, indent=1)


def _menpo_axes(points: np.ndarray) -> np.ndarray:
    return points[:, ::-1] if points.shape[-1] == 2 else points  # in 2D, menpo puts y first


def parse_pts(text: str) -> np.ndarray:
    """Parse iBUG's ``.pts``, or Landmark Editor's, which has the same suffix."""
    if ibug := re.search(r"n_points\s*:\s*(\d+)\s*\{([^}]*)", text):
        points = _counted(parse_points(ibug[2]), int(ibug[1]))
        return points - 1 if points.shape[1] == 2 else points  # pixels count from 1
    if editor := re.match(r"\s*Version\s+[\d.]+\s+(\d+)\s", text, re.IGNORECASE):
        return _counted(parse_points(text[editor.end() :]), int(editor[1]))
    return parse_points(text)


def pts_text(points: np.ndarray) -> str:
    """Return iBUG's ``.pts`` for points in a picture, and Landmark Editor's for those in space."""
    if points.shape[1] == 2:
        return f"version: 1\nn_points: {len(points)}\n{{\n{plain_text(points + 1)}}}\n"
    rows = plain_text(np.nan_to_num(points, nan=9999)).splitlines()
    return f"Version 1.0\n{len(points)}\n" + "".join(f"S{i:03d} {r}\n" for i, r in enumerate(rows))


def parse_tem(text: str) -> np.ndarray:
    """Parse a Psychomorph template; the lines that join its points are left out."""
    count, *lines = filter(str.strip, text.splitlines())
    return _counted(parse_points("\n".join(lines[: int(count)])), int(count))


def tem_text(points: np.ndarray) -> str:
    """Return a Psychomorph template without lines."""
    return f"{len(points)}\n" + plain_text(points, "\t") + "0\n"


def parse_bnd(text: str) -> np.ndarray:
    """Parse BU-3DFE's rows of a vertex index, x, y and z."""
    return parse_points(
        "vertex x y z\n" + "\n".join(" ".join(row.split()) for row in text.splitlines())
    )


def parse_tps(text: str) -> np.ndarray:
    """Parse a TPS file that has one specimen."""
    specimens = parse_specimens(text)
    if len(specimens) != 1:
        raise ReadError(f"it holds {len(specimens)} specimens; lsfm convert can part them")
    return next(iter(specimens.values()))


def plain_text(points: np.ndarray, gap: str = " ") -> str:
    """Return a line per point."""
    return "".join(gap.join(f"{value:.9g}" for value in point) + "\n" for point in points.tolist())


def _counted(points: np.ndarray, count: int) -> np.ndarray:
    if len(points) != count:
        raise ReadError(f"it promises {count} points and holds {len(points)}")
    return points
