"""The files that sum up a run: the table, the report and the contact sheets."""

from contextlib import suppress

import numpy as np

from lsfm.analysis.demographics import embed_vectors
from lsfm.errors import LsfmError
from lsfm.geometry.procrustes import procrustes
from lsfm.io.tables import csv_bytes
from lsfm.mesh import Mesh
from lsfm.model.morphable import MorphableModel
from lsfm.pipeline.outcome import COLUMNS, Outcome
from lsfm.pipeline.run_folder import REPORT, TABLE, RunFolder
from lsfm.report.charts import colourings
from lsfm.report.page import Coverage, Embedding, report_html
from lsfm.report.pictures import SHEET_SIZE, contact_sheet, jpeg_bytes
from lsfm.report.table import evenly, worst_first

# The map takes about 15 ms a scan on one core, so that of a large run shows a tenth, within limits.
LEAST_EMBEDDED, ALL_EMBEDDED, MOST_EMBEDDED = 10, 300, 1000
EMBEDDED_COMPONENTS, EMBEDDED_VERTICES = 50, 3000


def write_summary(
    folder: RunFolder, outcomes: list[Outcome], model: MorphableModel | None, with_sheets: bool
) -> None:
    """Write ``scans.csv`` and ``report.html``, and contact sheets if asked."""
    folder.write(folder.path / TABLE, csv_bytes((outcome.row() for outcome in outcomes), COLUMNS))

    def preview(id: str) -> bytes | None:
        return folder.preview(id).read_bytes() if folder.preview(id).exists() else None

    usable = [outcome for outcome in outcomes if outcome.status == "ok" and outcome.has_mesh]
    page = report_html(
        outcomes, preview, model, _coverage(folder, usable), _embedding(folder, usable, model)
    )
    folder.write(folder.path / REPORT, page.encode())

    for old in sorted((folder.path / "contact_sheets").glob("*.jpg")):
        folder.remove(old)
    if with_sheets:
        ids = [o.id for o in worst_first(outcomes) if folder.preview(o.id).exists()]
        for number, start in enumerate(range(0, len(ids), SHEET_SIZE), 1):
            tiles = [(id, preview(id) or b"") for id in ids[start : start + SHEET_SIZE]]
            folder.write(
                folder.path / "contact_sheets" / f"{number:03d}.jpg",
                jpeg_bytes(contact_sheet(tiles)),
            )


def _coverage(folder: RunFolder, usable: list[Outcome]) -> Coverage | None:
    if not usable or not len((first := folder.mesh(usable[0])).triangles):
        return None
    counts = np.zeros(len(first.vertices), np.int32)
    for outcome in usable:
        observed = folder.observed(outcome.id)
        if observed is None or len(observed) != len(counts):
            return None  # not registered by lsfm
        counts += observed
    return Coverage(first, counts / len(usable), len(usable))


def _embedding(
    folder: RunFolder, usable: list[Outcome], model: MorphableModel | None
) -> Embedding | None:
    sample = evenly(usable, min(max(len(usable) // 10, ALL_EMBEDDED), MOST_EMBEDDED))
    if model is None or len(sample) < LEAST_EMBEDDED or not colourings(sample):
        return None
    some = slice(None, None, max(1, len(model.mean) // EMBEDDED_VERTICES))
    mean, components = model.mean[some], model.components[:EMBEDDED_COMPONENTS, some]
    # An orthonormal basis of their span keeps distances true for any kind of model.
    axes = np.linalg.qr(components.reshape(len(components), mean.size).T)[0]

    def scores(mesh: Mesh) -> np.ndarray:
        points = model.cropped(mesh).vertices[some]
        points = points * model.true_scale(mesh) if model.keeps_size else points
        return (procrustes(points, mean, scale=not model.keeps_size)(points) - mean).ravel() @ axes

    with suppress(LsfmError):  # one's own builder may return a model of another topology
        return Embedding(sample, embed_vectors(np.array([scores(folder.mesh(o)) for o in sample])))
    return None
