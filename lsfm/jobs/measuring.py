"""Writing measurements and maps."""

from collections import deque
from itertools import product
from pathlib import Path

import numpy as np

from lsfm.analysis.batches import Meshes, each_mesh, warn_of_failures
from lsfm.analysis.measurements import measure
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.io.meshes import mesh_bytes
from lsfm.io.tables import csv_bytes, text_rows
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.model.region import face_region
from lsfm.pipeline.run_folder import RunFolder
from lsfm.template import face_frame
from lsfm.units import MILLIMETRES

TABLE = "measurements.csv"
Z_LIMIT = 4.0  # one scale for all patients


def write_measurements(
    model: MorphableModel, meshes: Meshes, out: PathLike, with_maps: bool = False
) -> Path:
    """Write the rows of `measure`, and each mesh's z-scores if asked. Return the table's path."""
    if with_maps and model.norm is None:
        raise LsfmError("maps need a model with a norm; build one with --metadata and --regress")
    folder = RunFolder(out)

    def mapped(mesh: Mesh) -> Mesh:
        assert model.norm is not None
        part = model.cropped(mesh)
        part = part.replace(landmarks=model.landmarks_on(part.vertices))
        write_map(folder, f"z/{mesh.id}", part, model.norm.z_scores(part), "z-score", Z_LIMIT)
        return mesh

    with folder.opened():
        folder.check_free(folder.path / TABLE)
        folder.write(folder.path / TABLE, csv_bytes(measure(model, meshes)))
        if with_maps:
            failures: dict[str, str] = {}
            deque(each_mesh(meshes, mapped, failures), 0)
            warn_of_failures(failures)
            for id, suffix in product(failures, ("png", "ply", "csv")):  # they no longer hold
                folder.remove(folder.path / f"z/{id}.{suffix}")
    return Path(out, TABLE)


def write_difference(out: PathLike, kind: str, id: str, mesh: Mesh, values: np.ndarray) -> str:
    """Write a map of asymmetry or change, and return a line that sums it up."""
    # Hair and clothes differ most, and must set neither the colour scale nor the figure.
    is_face = face_frame(mesh.landmarks) is not None
    inner = np.abs(values[face_region(mesh, "inner")] if is_face else values)
    folder, unit = RunFolder(out), "mm" if mesh.unit in MILLIMETRES else "units of the scan"
    with folder.opened():
        limit = 1.5 * float(np.nanpercentile(inner, 99))
        write_map(folder, f"{kind}/{id}", mesh, values, f"{kind}, {unit}", limit)
    return (
        f"Root mean square{' over the inner face' * is_face}: "
        f"{np.sqrt(np.nanmean(inner**2)):.2f} {unit}\nMap: {Path(out, kind, id)}.png"
    )


def write_map(
    folder: RunFolder,
    name: str,
    mesh: Mesh,
    values: np.ndarray,
    label: str,
    limit: float | None = None,
) -> None:
    """Write a value per vertex as a figure, a coloured mesh and a column of numbers."""
    from lsfm.figures.canvas import png_bytes
    from lsfm.figures.faces import map_colours, plot_map

    coloured = mesh.replace(colours=map_colours(mesh, values, limit)[0], texture=None)
    for suffix, content in {
        "png": png_bytes(plot_map(mesh, values, label, limit=limit)),
        "ply": mesh_bytes(coloured, "ply"),
        "csv": b"value\n" + text_rows("%.4g", values[:, None]).replace(b"nan", b"NaN"),
    }.items():
        folder.write(folder.path / f"{name}.{suffix}", content)
