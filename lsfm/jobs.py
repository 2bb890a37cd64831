"""The usual pipelines, one call each. The command is a thin layer over these."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import lsfm
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike, write_whole
from lsfm.io.landmarks import read_landmarks
from lsfm.io.meshes import MeshFile, MeshFolder, mesh_bytes, read_meshes
from lsfm.io.tables import csv_bytes
from lsfm.landmark.detectors import Detector
from lsfm.landmark.landmarker import Landmarker
from lsfm.options import BUILDERS, DEMO_SCANS, METHODS
from lsfm.pipeline.inputs import Inputs
from lsfm.pipeline.pipeline import Pipeline
from lsfm.pipeline.run_folder import RunFolder
from lsfm.register.base import TemplateLike, load_template
from lsfm.template import RESOLUTIONS
from lsfm.units import millimetres

if TYPE_CHECKING:
    from lsfm.model.morphable import MorphableModel


def registration_steps(
    template: TemplateLike = "high",
    template_landmarks: PathLike | None = None,
    method: str = "nicp",
    detector: Detector | None = None,
) -> list[Any]:
    """Return the per-mesh steps of `build`: a landmarker, for a face, and a method."""
    if method not in METHODS:
        raise LsfmError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    mesh = load_template(template)
    if template_landmarks is not None:
        mesh = mesh.replace(landmarks=read_landmarks(template_landmarks))
    registration = getattr(lsfm, METHODS[method])(template=mesh)
    is_face = template in RESOLUTIONS or registration.prepared().is_face
    return [Landmarker(detector), registration] if is_face else [registration]


def fit_scans(
    model: MorphableModel, inputs: list[Path], out: PathLike, method: str = "robust", **options: Any
) -> int:
    """Fit a model to files and folders of scans, write the fits, and return how many there are."""
    files = [
        f
        for path in inputs
        for f in (read_meshes(path).files if path.is_dir() else [MeshFile(path, path.stem)])
    ]
    pipeline, folder = Pipeline([lsfm.ScanFitter(model, method=method)], **options), RunFolder(out)
    with folder.opened():
        folder.check_free(folder.path / "fits.csv")
        for fit in pipeline.transform(MeshFolder(files)):
            outcome, name = pipeline.outcomes_[-1], f"fitted/{fit.mesh.id}"
            folder.write(folder.path / f"{name}.ply", mesh_bytes(fit.mesh, "ply"))
            folder.write(folder.path / f"{name}.json", fit.to_json().encode())
            outcome.unit = fit.mesh.unit
            outcome.measures["residual_mm"] = float(
                np.nanmean(fit.residuals) * millimetres(fit.mesh.unit)
            )
        for outcome in pipeline.outcomes_:
            for suffix in (".ply", ".json") if outcome.status == "failed" else ():
                folder.remove(folder.path / f"fitted/{outcome.id}{suffix}")
        folder.write(
            folder.path / "fits.csv", csv_bytes(outcome.row() for outcome in pipeline.outcomes_)
        )
    return sum(outcome.status == "ok" for outcome in pipeline.outcomes_)


def model_steps(
    n_components: int | float | None = None,
    keep_size: bool = False,
    prune: bool = True,
    builder: str = "pca",
    group_by: Sequence[str] | None = None,
) -> list[Any]:
    """Return the cohort steps of `build`: the pruner and the builder."""
    if builder not in BUILDERS:
        raise LsfmError(f"the builder must be one of {', '.join(BUILDERS)}, not {builder!r}")
    last = getattr(lsfm, BUILDERS[builder])(n_components, keep_size=keep_size)
    if group_by is not None:
        last = lsfm.BespokeBuilder(group_by or None, builder=last)
    return [lsfm.ChiSquarePruner()] * prune + [last]


def build(
    scans: Inputs,
    out: PathLike | None = None,
    *,
    template: TemplateLike = "high",
    template_landmarks: PathLike | None = None,
    method: str = "nicp",
    detector: Detector | None = None,
    n_components: int | float | None = None,
    keep_size: bool = False,
    prune: bool = True,
    builder: str = "pca",
    group_by: Sequence[str] | None = None,
    **options: Any,
) -> MorphableModel:
    """Turn raw scans into a model: landmark, register, prune, and build.

    Parameters
    ----------
    scans : path, or iterable of Mesh or path
        A folder is read with `read_meshes`.
    out : path, optional
        The run folder.
    template : Mesh, path, or {"high", "medium", "low"}
        See `NICP`.
    template_landmarks : path, optional
        The template's landmarks, if scans come with landmarks of that scheme.
    method : {"nicp", "amberg", "uv-tps", "uv-flow", "geodesic"}
    detector : callable, optional
        See `Landmarker`.
    n_components, keep_size
        See `PCABuilder`.
    prune : bool
        Whether to run `ChiSquarePruner`.
    builder : {"pca", "dictionary"}
    group_by : sequence of str, optional
        Columns of the metadata for `BespokeBuilder`; empty for the paper's groups.
    **options
        For `Pipeline`: `landmarks`, `metadata`, `unit`, `n_jobs`, `progress` and `timeout`.
    """
    steps = registration_steps(template, template_landmarks, method, detector)
    model = Pipeline(
        steps + model_steps(n_components, keep_size, prune, builder, group_by),
        workdir=out,
        **options,
    ).fit(scans)
    assert model is not None
    return model


def write_demo_scans(folder: PathLike, n: int = DEMO_SCANS, seed: int = 0) -> None:
    """Write the simulated cohort as PLY files, with its labels in ``metadata.csv``."""
    from lsfm.simulate.cohort import demo_cohort

    def write(path: Path, content: bytes) -> None:
        if not path.exists():
            write_whole(path, content)
        elif path.read_bytes() != content:
            raise LsfmError(f"{path} is in the way of the demo; choose an empty folder")

    rows = []
    for scan in demo_cohort(n, seed=seed):
        write(Path(folder) / f"{scan.id}.ply", mesh_bytes(scan, "ply"))
        rows.append({"id": scan.id, **scan.metadata})
    write(Path(folder) / "metadata.csv", csv_bytes(rows))
