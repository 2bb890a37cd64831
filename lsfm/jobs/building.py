"""The usual pipelines from scans to a model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lsfm
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike, write_whole
from lsfm.io.landmarks import read_landmarks
from lsfm.io.meshes import mesh_bytes
from lsfm.io.tables import csv_bytes
from lsfm.landmark.detectors import Detector
from lsfm.landmark.landmarker import Landmarker
from lsfm.options import BUILDERS, DEMO_SCANS, METHODS
from lsfm.pipeline.inputs import Inputs
from lsfm.pipeline.pipeline import Pipeline
from lsfm.register.base import TemplateLike, load_template
from lsfm.template import RESOLUTIONS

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
