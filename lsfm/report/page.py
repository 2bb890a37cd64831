"""report.html: one page that needs no network."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lsfm.analysis.intrinsic import compactness
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.report.advice import advice
from lsfm.report.charts import colourings, compactness_curve, in_unit_square
from lsfm.report.facts import model_facts
from lsfm.report.markup import render
from lsfm.report.modes import colour_modes, mean_picture, shape_modes
from lsfm.report.pictures import ramp_picture, view_of
from lsfm.report.scene import scene_of
from lsfm.report.table import Scan, columns_of, pictures_of, remark, worst_first
from lsfm.report.words import counted, is_number

# In bytes. With a third more for the pictures' base64, that leaves 12 MB of 50 for text.
SCENE_BUDGET, PICTURE_BUDGET = 24e6, 9e6
MOST_VERTICES = 250_000  # a finer mesh leaves the budget no room for sliders
MOST_CARDS = 1000  # lost scans beyond these are in the table only
N_SHAPE_MODES, N_COLOUR_MODES = 6, 3


class Coverage(NamedTuple):
    """The share of `n_scans` that observed each vertex, and a mesh to draw that on."""

    mesh: Mesh
    shares: np.ndarray
    n_scans: int


class Embedding(NamedTuple):
    """Some scans, and a point in the plane for each; shape (n_scans, 2)."""

    scans: Sequence[Scan]
    points: np.ndarray


def report_html(
    scans: Sequence[Scan],
    picture: Callable[[str], bytes | None],
    model: MorphableModel | None = None,
    coverage: Coverage | None = None,
    embedding: Embedding | None = None,
) -> str:
    """Return the page of a run. `picture` is asked for the JPEG previews of some IDs."""
    scans = worst_first(scans)
    lost = [scan for scan in scans if scan.status != "ok"]
    return render(
        "report",
        scans=scans,
        sentence=sentence(scans, model),
        counts=Counter(scan.status for scan in scans),
        cards=[(scan, advice(scan.status, scan.reason)) for scan in lost[:MOST_CARDS]],
        remark=remark,
        columns=columns_of(scans),
        pictures=pictures_of(scans, picture, PICTURE_BUDGET),
        medians={name: _median(scans, name) for name in ("surface_mm", "coverage")},
        coverage=coverage,
        coverage_pictures=[] if coverage is None else _coverage_pictures(coverage, model),
        embedding=embedding and embedding._replace(points=in_unit_square(embedding.points)),
        colourings=[] if embedding is None else colourings(embedding.scans),
        model=model,
        **({"scene": None} if model is None else _model_values(model)),
    )


def sentence(scans: Sequence[Scan], model: MorphableModel | None = None) -> str:
    """Return a run in a sentence."""
    counts = Counter(scan.status for scan in scans)
    ok, pruned, failed = counts["ok"], counts["pruned"], counts["failed"]
    parts = [f"{ok:,} {'is' if ok == 1 else 'are'} ok"]
    parts += [f"{pruned:,} {'was' if pruned == 1 else 'were'} pruned"] * (pruned > 0)
    parts += [f"{failed:,} failed"] * (failed > 0)
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    result = "" if model is None else f"; the model has {counted(model.n_components, 'component')}"
    if ok == len(scans) > 1:
        return f"All {ok:,} scans are ok{result}."
    return f"Of {counted(len(scans), 'scan')}, {listed}{result}."


def _median(scans: Sequence[Scan], name: str) -> float | None:
    values: list[Any] = [scan.measures.get(name) for scan in scans if scan.status == "ok"]
    values = list(filter(is_number, values))
    return float(np.median(values)) if values else None


def _coverage_pictures(coverage: Coverage, model: MorphableModel | None) -> list[np.ndarray]:
    mesh = coverage.mesh
    if model is not None and np.array_equal(model.triangles, mesh.triangles):
        mesh = model.instance()
    views = (view_of(mesh, yaw, 320) for yaw in (-55, 0, 55))
    missing = 1 - coverage.shares[:, None]
    return [ramp_picture(view, view.surface.at(view.places, missing)[..., 0]) for view in views]


def _model_values(model: MorphableModel) -> dict[str, Any]:
    has_surface = len(model.triangles) > 0
    return {
        "facts": model_facts(model),
        "scene": scene_of(model, SCENE_BUDGET) if len(model.mean) <= MOST_VERTICES else None,
        "curve": compactness_curve(compactness(model)) if model.n_components else None,
        "mean": mean_picture(model, 360) if has_surface else None,
        "modes": {
            "Shape": shape_modes(model, N_SHAPE_MODES * has_surface),
            "Colour": colour_modes(model, N_COLOUR_MODES * has_surface),
        },
    }
