"""Figures of faces: modes, atoms and maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.ndimage import binary_fill_holes

from lsfm.errors import LsfmError
from lsfm.figures.canvas import literal, panels
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths
from lsfm.io.meshes import as_mesh
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.render.camera import Camera
from lsfm.render.view import View
from lsfm.report.pictures import camera_on, painted

PIXELS = 260
UNKNOWN_GREY = (0.55, 0.55, 0.55)
FLAT = 0.45  # the relief under a colour, which is to be read rather than shaded
PARTS = ("shape", "colour", "expression")


def plot_modes(
    model: MorphableModel, part: str = "shape", *, n: int = 5, sigmas: float = 3.0
) -> Figure:
    """Return a figure of the mean, and of each of the first components added and subtracted.

    Parameters
    ----------
    model : MorphableModel
    part : {"shape", "colour", "expression"}
    n : int
    sigmas : float
        How many standard deviations.
    """
    if part not in PARTS or (linear := model if part == "shape" else getattr(model, part)) is None:
        raise LsfmError(f"the model has no {part} to draw")
    n, mean = min(n, linear.n_components), model.instance()
    figure, axes = _pictures(2, n + 1)
    camera, keyword = camera_on(mean, -20, PIXELS), part if part != "shape" else "coefficients"

    def show(ax: Any, mesh: Mesh, title: str) -> None:
        _show(ax, mesh, camera, mesh.colours if part == "colour" else None, title)

    show(axes[0, 0], mean, "mean")
    for index in range(n):
        for ax, weight in zip(axes[:, index + 1], (sigmas, -sigmas)):
            mesh = model.instance(**{keyword: weight * np.eye(n)[index]})
            show(ax, mesh, f"{part} {index + 1}: {weight:+g}\N{GREEK SMALL LETTER SIGMA}")
    return figure


def plot_atoms(model: MorphableModel, indices: Sequence[int] | None = None) -> Figure:
    """Return heat maps of how far components move each vertex, as Ferrari et al. draw atoms.

    Parameters
    ----------
    model : MorphableModel
    indices : sequence of int, optional
        From 0; by default the first twelve.
    """
    chosen = list(range(min(12, model.n_components)) if indices is None else indices)
    if not chosen or min(chosen) < 0 or max(chosen) >= model.n_components:
        raise LsfmError(f"indices run from 0 to {model.n_components - 1}, not {chosen}")
    figure, axes = _pictures(-(-len(chosen) // 6), min(len(chosen), 6))
    mean, scale = model.instance(), ScalarMappable(Normalize(0, 1), "turbo")
    for ax, index in zip(axes.flat, chosen):
        moves = lengths(model.components[index])
        heat = scale.to_rgba(moves / moves.max())[:, :3]
        _show(ax, mean, camera_on(mean, 0, PIXELS), heat, f"atom {index + 1}")
    figure.colorbar(scale, ax=axes, shrink=0.8, label="relative movement")
    return figure


def plot_map(
    mesh: Mesh, values: ArrayLike, label: str = "", *, limit: float | None = None
) -> Figure:
    """Return a figure of a value per vertex, from the front and both sides; grey where it is NaN.

    Parameters
    ----------
    mesh : Mesh
    values : array_like, shape (n_vertices,)
        Such as z-scores, `asymmetry`, `change`, or a posterior's `uncertainty`.
    label : str
        Of the colour bar.
    limit : float, optional
        The end of the colour scale. By default it covers 99% of the values.
    """
    mesh = as_mesh(mesh)
    colours, scale = map_colours(mesh, values, limit)
    figure, axes = _pictures(1, 3, 2.8)
    for ax, yaw in zip(axes.flat, (-55, 0, 55)):
        _show(ax, mesh, camera_on(mesh, yaw, 2 * PIXELS), colours, "")
    extend = "both" if scale.norm.vmin else "max"
    figure.colorbar(scale, ax=axes, shrink=0.85, label=literal(label), extend=extend)
    return figure


def plot_meshes(meshes: Mapping[str, Mesh], *, yaw: float = -20) -> Figure:
    """Return a figure of meshes in clay, by title. Those in one unit are drawn to one scale."""
    shown = {title: as_mesh(mesh) for title, mesh in meshes.items()}
    cameras = [camera_on(mesh, yaw, PIXELS) for mesh in shown.values()]
    if len({mesh.unit for mesh in shown.values()}) == 1:
        span = max(camera.span for camera in cameras)
        cameras = [Camera(camera.rotation, camera.target, span, PIXELS) for camera in cameras]
    figure, axes = _pictures(-(-len(shown) // 6), min(len(shown), 6))
    for ax, (title, mesh), camera in zip(axes.flat, shown.items(), cameras):
        _show(ax, mesh, camera, None, title)
    return figure


def map_colours(
    mesh: Mesh, values: ArrayLike, limit: float | None = None
) -> tuple[np.ndarray, ScalarMappable]:
    """Return a colour per vertex, and its scale: blue to red around zero, or dark to bright."""
    numbers = np.asarray(values, float)
    if numbers.shape != (len(mesh.vertices),):
        raise LsfmError(f"a map needs {len(mesh.vertices):,} values, not shape {numbers.shape}")
    known = np.r_[numbers[np.isfinite(numbers)], 0]
    limit, is_signed = limit or float(np.percentile(np.abs(known), 99)) or 1.0, known.min() < 0
    colours = colormaps["RdBu_r" if is_signed else "viridis"].with_extremes(bad=UNKNOWN_GREY)
    scale = ScalarMappable(Normalize(-limit if is_signed else 0, limit), colours)
    return scale.to_rgba(numbers)[:, :3], scale


def _pictures(rows: int, columns: int, inches: float = 1.9) -> tuple[Figure, Any]:
    figure, axes = panels(rows, columns, inches, inches + 0.2 * (inches < 2))
    for ax in axes.flat:
        ax.set_axis_off()
    return figure, axes


def _show(ax: Any, mesh: Mesh, camera: Camera, colours: np.ndarray | None, title: str) -> None:
    view = View(clean(mesh).surface, camera)
    image = painted(view, colours, FLAT)
    face = binary_fill_holes(view.places.triangle >= 0)  # nostrils and mouth stay dark
    ax.imshow(np.where(face[..., None], image, np.uint8(255)))
    ax.set_title(literal(title), fontsize=9)
