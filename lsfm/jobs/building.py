"""The usual pipelines from scans to a model."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Mapping, Sequence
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
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.pipeline import Pipeline
from lsfm.pipeline.run_folder import RunFolder
from lsfm.register.base import TemplateLike, load_template
from lsfm.template import RESOLUTIONS

if TYPE_CHECKING:
    from lsfm.model.morphable import MorphableModel
    from lsfm.model.region import Region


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
    *,
    n_components: int | float | None = None,
    keep_size: bool = False,
    builder: str = "pca",
    prune: bool = True,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
    reference: Mapping[str, Any] | None = None,
    group_by: Sequence[str] | None = None,
    regress: Sequence[str] | None = None,
    expressions: bool = False,
    region: Region | None = None,
) -> list[Any]:
    """Return the cohort steps of `build`, which describes the arguments."""
    if builder not in BUILDERS:
        raise LsfmError(f"the builder must be one of {', '.join(BUILDERS)}, not {builder!r}")
    last = getattr(lsfm, BUILDERS[builder])(n_components, keep_size=keep_size)
    if group_by is not None:
        last = lsfm.BespokeBuilder(group_by or None, builder=last)
    if regress is None or regress:
        last = lsfm.NormBuilder(regress, builder=last)
    if expressions:
        last = lsfm.ExpressionBuilder(builder=last)
    if region is not None:
        last = lsfm.RegionBuilder(region, builder=last)
    first = [lsfm.ReferenceGroup(reference)] if reference else []
    if prune or drop:
        pruner = lsfm.ChiSquarePruner(keep=keep, drop=drop)
        first.append(pruner if prune else pruner.set_params(p=1.0))
    return [*first, last]


MODEL_OPTIONS = tuple(inspect.signature(model_steps).parameters)


def run(
    steps: list[Any], scans: Inputs, out: PathLike | None, **options: Any
) -> tuple[MorphableModel | None, list[Outcome]]:
    """Run steps as a pipeline, and score everyone if the model is that of a reference group."""
    pipeline = Pipeline(steps, workdir=out, **options)
    model = pipeline.fit(scans)
    if model is not None and out is not None:
        from lsfm.jobs.measuring import TABLE, write_measurements

        table = Path(out, TABLE)
        has_reference = any(isinstance(step, lsfm.ReferenceGroup) for step in steps)
        is_stale = table.exists() and not RunFolder(out).is_foreign(table)
        if has_reference or is_stale:
            write_measurements(model, lsfm.read_registered(out, options.get("metadata")), out)
    return model, pipeline.outcomes_


def build(
    scans: Inputs,
    out: PathLike | None = None,
    *,
    template: TemplateLike = "high",
    template_landmarks: PathLike | None = None,
    method: str = "nicp",
    detector: Detector | None = None,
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
    **options
        Those below, and those of `Pipeline`, such as `landmarks`, `metadata`, `n_jobs` and
        `cluster`.

    Other Parameters
    ----------------
    n_components, keep_size : optional
        See `PCABuilder`.
    builder : {"pca", "dictionary"}
    prune : bool
        Whether to run the test of `ChiSquarePruner`.
    keep, drop : collection of str
        IDs that overrule it.
    reference : mapping, optional
        See `ReferenceGroup`. All scans are then scored in ``measurements.csv``.
    group_by : sequence of str, optional
        Columns of the metadata for `BespokeBuilder`; empty for the paper's groups.
    regress : sequence of str, optional
        Columns for `NormBuilder`; empty for no norm. By default age and sex, if known.
    expressions : bool
        Keep identity and expression apart; see `ExpressionBuilder`.
    region : str or array_like, optional
        See `RegionBuilder`.
    """
    modelling = {name: options.pop(name) for name in MODEL_OPTIONS if name in options}
    steps = registration_steps(template, template_landmarks, method, detector)
    model = run(steps + model_steps(**modelling), scans, out, **options)[0]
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
