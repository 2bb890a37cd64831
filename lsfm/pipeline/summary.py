"""The files that sum up a run: the table, the report and the contact sheets."""

from contextlib import suppress

import numpy as np

from lsfm.analysis.demographics import embed
from lsfm.errors import LsfmError
from lsfm.io.tables import csv_bytes
from lsfm.model.morphable import MorphableModel
from lsfm.pipeline.outcome import COLUMNS, Outcome
from lsfm.pipeline.run_folder import REPORT, TABLE, RunFolder
from lsfm.report.charts import colourings
from lsfm.report.page import Coverage, Embedding, report_html
from lsfm.report.pictures import SHEET_SIZE, contact_sheet, jpeg_bytes
from lsfm.report.table import evenly, worst_first

# The map takes about 20 ms a scan on one core, so that of a large run shows a tenth, within limits.
LEAST_EMBEDDED, ALL_EMBEDDED, MOST_EMBEDDED = 10, 300, 1000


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
    with suppress(LsfmError):  # one's own builder may return a model of another topology
        return Embedding(sample, embed(model, map(folder.mesh, sample)))
    return None
