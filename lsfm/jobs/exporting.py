"""Exporting a registered cohort for morphometrics."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lsfm.errors import LsfmError, warn_naming
from lsfm.geometry.measure import spread_points
from lsfm.io.cohorts import write_specimens
from lsfm.io.files import PathLike
from lsfm.io.landmarks import landmark_files, read_landmarks
from lsfm.io.meshes import as_mesh, read_meshes
from lsfm.io.registered import run_around, run_table
from lsfm.units import MILLIMETRES

Specimen = tuple[str, np.ndarray, str | None]  # ID, points and unit


def export_cohort(
    path: PathLike, cohort: PathLike | Iterable[Any], n_points: int | None = None
) -> int:
    """Write the points of a registered cohort as TPS or CSV, for geomorph and MorphoJ.

    Each specimen stays in its own pose and at its own size, in millimetres where its unit is known.

    Parameters
    ----------
    path : path
        Ends in ``.tps``, or in ``.csv`` for a row of id, x1, y1, z1, x2, ... per specimen.
    cohort : path, or iterable of meshes
        A run folder, a folder of corresponding meshes, or a folder of landmark files. Of a run's
        scans, only those with the status ``ok`` are taken.
    n_points : int, optional
        Take only so many vertices, spread evenly over the first mesh.

    Returns
    -------
    int
        The number of specimens.
    """
    if n_points is not None and n_points < 1:
        raise LsfmError(f"at least one point is needed, not {n_points}")
    if isinstance(cohort, str | os.PathLike):
        specimens = _in_folder(Path(cohort))
    else:
        meshes = enumerate(map(as_mesh, cohort))
        specimens = ((m.id or f"{index:06d}", m.vertices, m.unit) for index, m in meshes)
    return write_specimens(path, _comparable(specimens, n_points))


def _comparable(
    specimens: Iterable[Specimen], n_points: int | None
) -> Iterator[tuple[str, np.ndarray]]:
    chosen, n_all, unitless, count = None, 0, [], 0
    for id, points, unit in specimens:
        if n_points and not count and n_points < (n_all := len(points)):
            chosen = np.sort(spread_points(np.nan_to_num(points), n_points))
        if chosen is not None and len(points) != n_all:
            raise LsfmError(f"{id} has {len(points):,} points, and those before it {n_all:,}")
        count += 1
        unitless += [] if unit in MILLIMETRES else [id]
        yield id, (points if chosen is None else points[chosen]) * MILLIMETRES.get(unit or "", 1)
    if len(unitless) < count:
        warn_naming(unitless, "have an unknown unit, so their size cannot be compared")


def _in_folder(folder: Path) -> Iterator[Specimen]:
    table = run_table(run := run_around(folder))
    if run and run.samefile(folder):
        folder = folder / ("registered" if any((folder / "registered").glob("*")) else "landmarks")
    sources: list[tuple[str, Any]] = [(file.id, file) for file in read_meshes(folder).files]
    left_out = []
    for id, source in sources or landmark_files(folder):
        row = table.row_of(id)
        if row.get("status", "ok") != "ok":
            left_out.append(id)
        else:
            points = read_landmarks(source) if isinstance(source, Path) else source.read().vertices
            yield id, points, row.get("unit")
    warn_naming(left_out, "pruned or failed, and left out")
