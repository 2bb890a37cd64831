"""Fitting a model to many files, and writing the fits."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import lsfm
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.io.landmarks import landmark_suffix
from lsfm.io.meshes import MeshFile, MeshFolder, mesh_bytes, read_meshes
from lsfm.io.tables import csv_bytes
from lsfm.photo.images import PHOTO_SUFFIXES
from lsfm.photo.listing import read_photos
from lsfm.pipeline.pipeline import Pipeline
from lsfm.pipeline.run_folder import RunFolder
from lsfm.units import millimetres

if TYPE_CHECKING:
    from lsfm.model.morphable import MorphableModel


def are_photos(inputs: list[Path]) -> bool:
    """Return whether files and folders are photos. Pictures beside meshes are their textures."""
    kinds = set()
    for path in inputs:
        if not path.is_dir():
            kinds.add(path.suffix.lower() in PHOTO_SUFFIXES or bool(landmark_suffix(path)))
        elif read_meshes(path).files:
            kinds.add(False)
        elif read_photos(path):
            kinds.add(True)
    if not kinds:
        raise LsfmError(f"no scans or photos were found in {', '.join(map(str, inputs))}")
    if len(kinds) > 1:
        raise LsfmError("some inputs are photos and some are not; fit scans and photos separately")
    return kinds.pop()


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
