"""report.html: one page that needs no network."""

import base64
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from lsfm.model.morphable import MorphableModel
from lsfm.report.pictures import camera_on, jpeg_bytes, mesh_picture

Row = dict[str, Any]
PICTURED_LOST, PICTURED_WORST, PICTURED_SAMPLE = 200, 12, 12
N_MODES = 5


class ScanPictures(NamedTuple):
    """JPEG pictures of one scan, where there are any."""

    landmarks: bytes | None
    registration: bytes | None


def worst_first(rows: list[Row]) -> list[Row]:
    """Return rows of ``scans.csv``: failed, pruned, and then the rest by rising quality."""
    rank = {"failed": 0, "pruned": 1, "ok": 2}
    return sorted(
        rows,
        key=lambda row: (
            rank[row["status"]],
            row.get("quality", row.get("landmark_confidence", 1)),
        ),
    )


def report_html(
    rows: list[Row], pictures: Callable[[str], ScanPictures], model: MorphableModel | None
) -> str:
    """Return the page for the rows of ``scans.csv``; `pictures` is asked for some of their IDs."""
    rows = worst_first(rows)
    lost, good = ([row for row in rows if (row["status"] == "ok") == ok] for ok in (False, True))
    rest = good[PICTURED_WORST:]
    pictured = (
        lost[:PICTURED_LOST]
        + good[:PICTURED_WORST]
        + rest[:: max(1, math.ceil(len(rest) / PICTURED_SAMPLE))]
    )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["jpeg"] = lambda content: (
        "data:image/jpeg;base64," + base64.b64encode(content).decode()
    )
    environment.filters["figure"] = lambda x, form: (
        format(x, form) if isinstance(x, float) and math.isfinite(x) else ""
    )
    return environment.from_string(
        Path(__file__).with_name("report.html.jinja").read_text("utf-8")
    ).render(
        rows=rows,
        counts=Counter(row["status"] for row in rows),
        pictured=[(row, pictures(row["id"])) for row in pictured],
        model=model,
        modes=None
        if model is None or not len(model.triangles)
        else jpeg_bytes(modes_picture(model)),
    )


def modes_picture(model: MorphableModel) -> np.ndarray:
    """Return the mean, and the first components of shape at +3 and -3 standard deviations."""
    mean = model.instance()
    camera = camera_on(mean, -15, 200)
    first = [mesh_picture(mean, camera), mesh_picture(mean, camera, mean.colours, 0.5)]
    steps = np.eye(min(N_MODES, model.n_components))
    rows = [
        [tile, *(mesh_picture(model.instance(way * step), camera) for step in steps)]
        for tile, way in zip(first, (3, -3))
    ]
    return np.vstack([np.hstack(row) for row in rows])
