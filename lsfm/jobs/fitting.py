"""Fitting a model to many files, and writing the fits."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import lsfm
from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.io.landmarks import landmark_suffix
from lsfm.io.meshes import MeshFile, MeshFolder, read_meshes
from lsfm.jobs.results import Made, each_result, write_results
from lsfm.photo.images import PHOTO_SUFFIXES
from lsfm.photo.listing import read_photos
from lsfm.pipeline.outcome import Outcome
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
    steps = [lsfm.ScanFitter(model, method=method)]

    def produce(outcomes: list[Outcome]) -> Iterator[Made]:
        for fit in each_result(steps, MeshFolder(files), outcomes, **options):
            outcomes[-1].unit = fit.mesh.unit
            residual = float(np.nanmean(fit.residuals) * millimetres(fit.mesh.unit))
            yield Made(
                {"residual_mm": residual}, {".ply": fit.mesh, ".json": fit.to_json().encode()}
            )

    return write_results(produce, out, "fitted", "fits.csv", [".ply", ".json"])
