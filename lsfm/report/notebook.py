"""What meshes, models, fits and pipelines look like in a notebook."""

from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from lsfm.errors import LsfmError
from lsfm.fit.scans import ScanFit
from lsfm.geometry.cleaning import clean
from lsfm.geometry.surface import Surface
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.photo.crops import Window, cut_out
from lsfm.photo.fit import PhotoFit
from lsfm.render.raster import rasterise
from lsfm.render.view import View
from lsfm.report.facts import model_facts
from lsfm.report.markup import render
from lsfm.report.modes import mean_picture, shape_modes
from lsfm.report.page import sentence
from lsfm.report.pictures import (
    BACKGROUND,
    CLAY,
    PIXELS,
    camera_on,
    dotted,
    far_distance,
    filled_picture,
    lit,
    ramp_picture,
    scan_picture,
    view_of,
)
from lsfm.report.table import worst_first
from lsfm.report.words import shortened, written
from lsfm.step import Estimator

N_MODES, N_COEFFICIENTS, N_LOST, LONGEST_LINE = 3, 6, 10, 200
PHOTO_MARGIN = 1.2


def html_of(thing: object) -> str | None:
    """Return pictures of an object and facts about it as HTML, or None to show its repr."""
    try:
        return _html(thing)
    except LsfmError:  # such as a mesh with no surface
        return None


@singledispatch
def _html(thing: object) -> str | None:
    return None


@_html.register
def _mesh(mesh: Mesh) -> str | None:
    if not len(mesh.vertices):
        return None
    turned = View(clean(mesh).surface, camera_on(mesh, -50))
    pictures = [("", scan_picture(mesh)), ("", filled_picture(turned, mesh.observed))]
    facts = {"unit": mesh.unit, **mesh.metadata, **mesh.measures}
    return _card(repr(mesh), pictures, facts.items())


@_html.register
def _model(model: MorphableModel) -> str:
    pictures = []
    if len(model.triangles):
        modes = enumerate(shape_modes(model, N_MODES), 1)
        pictures = [("mean", mean_picture(model))]
        pictures += [(f"component {k} at -3 and +3 SD", picture) for k, picture in modes]
    facts = [(name, text) for name, text in model_facts(model) if text != "none"]
    return _card(type(model).__name__, pictures, facts)


@_html.register
def _scan_fit(fit: ScanFit) -> str:
    view, (far, key) = view_of(fit.mesh, -20), far_distance(fit.mesh, 5)
    shares = view.surface.at(view.places, fit.residuals[:, None] / far)[..., 0]
    pictures = [("fit", lit(view)), ("distance from the scan", ramp_picture(view, shares, key))]
    found = fit.residuals[np.isfinite(fit.residuals)]
    facts = {
        "coefficients": _leading(fit.coefficients),
        "mean distance": f"{found.mean():.3g}" if len(found) else None,
        "unit": fit.mesh.unit,
        "on the scan": f"{len(found) / len(fit.residuals):.0%} of the vertices; the rest is blue",
    }
    return _card(f"ScanFit({fit.mesh.id!r})" if fit.mesh.id else "ScanFit", pictures, facts.items())


@_html.register
def _photo_fit(fit: PhotoFit) -> str:
    window = Window.around(fit.projected, PIXELS)
    window = window._replace(step=PHOTO_MARGIN * window.step)
    is_blank = fit.photo.source is None
    photo = (
        np.full((PIXELS, PIXELS, 3), BACKGROUND, np.uint8)
        if is_blank
        else cut_out(fit.photo.pixels(), window)
    )

    surface = Surface(fit.shape.vertices, fit.shape.triangles)
    projected = np.column_stack([window.from_photo(fit.projected), fit.projected[:, 2]])
    places = rasterise(projected, surface.triangles, (PIXELS, PIXELS), perspective=False)
    facing = np.abs(surface.at(places, surface.normals) @ fit.camera.rotation[2])[..., None]
    overlay = np.where(np.isnan(facing), photo, 255 * (0.15 + 0.8 * facing**2) * CLAY)
    pictures = [
        ("landmarks", dotted(photo, window.from_photo(fit.landmarks))),
        ("fit", overlay.astype(np.uint8)),
        ("from the front", scan_picture(fit.mesh, with_landmarks=False)),
        ("from the side", lit(view_of(fit.shape, -50))),
    ]
    facts = {"coefficients": _leading(fit.coefficients), "expression": _leading(fit.expression)}
    return _card(repr(fit), pictures, (facts | fit.measures()).items())


@_html.register
def _pipeline(pipeline: Estimator) -> str | None:
    """Show a `Pipeline`, which lies in a layer that this one may not import."""
    settings = pipeline.get_params()
    if "steps" not in settings:
        return None
    steps = [getattr(step, "__name__", None) or repr(step) for step in settings["steps"]]
    facts = [(name, settings.get(name)) for name in ("workdir", "landmarks", "metadata", "unit")]
    if scans := getattr(pipeline, "outcomes_", None):
        lost = [scan for scan in worst_first(scans)[:N_LOST] if scan.status != "ok"]
        facts += [("last run", sentence(scans))]
        facts += [(scan.id, f"{scan.status}: {scan.reason}") for scan in lost]
    return _card(type(pipeline).__name__, [], facts, steps)


def _leading(coefficients: np.ndarray) -> str:
    text = ", ".join(f"{value:.2f}" for value in coefficients[:N_COEFFICIENTS])
    return text + (", …" if len(coefficients) > N_COEFFICIENTS else "")


def _card(
    title: str,
    pictures: Sequence[tuple[str, np.ndarray]],
    facts: Iterable[tuple[str, Any]],
    steps: Sequence[str] = (),
) -> str:
    lines = [(name, shortened(written(value, ".4g"), LONGEST_LINE)) for name, value in facts]
    return render("card", title=title, pictures=pictures, facts=lines, steps=steps)
