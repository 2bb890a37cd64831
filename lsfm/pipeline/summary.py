"""The files that sum up a run: the table, the report and the contact sheets."""

from lsfm.io.tables import csv_bytes
from lsfm.model.cohort import Cohort
from lsfm.model.morphable import MorphableModel
from lsfm.pipeline.outcome import COLUMNS, Outcome
from lsfm.pipeline.run_folder import REPORT, TABLE, RunFolder
from lsfm.report.page import ScanPictures, report_html, worst_first
from lsfm.report.pictures import SHEET_SIZE, contact_sheet, jpeg_bytes


def write_summary(
    folder: RunFolder,
    outcomes: list[Outcome],
    model: MorphableModel | None,
    with_sheets: bool,
    cohort: Cohort | None = None,
) -> None:
    """Write ``scans.csv`` and ``report.html``, and contact sheets if asked."""
    rows = [outcome.row() for outcome in outcomes]
    folder.write(folder.path / TABLE, csv_bytes(rows, COLUMNS))

    def preview(id: str) -> bytes | None:
        return folder.preview(id).read_bytes() if folder.preview(id).exists() else None

    def pictures(id: str) -> ScanPictures:
        return ScanPictures(preview(id), None)

    folder.write(folder.path / REPORT, report_html(rows, pictures, model).encode(errors="replace"))

    for old in sorted((folder.path / "contact_sheets").glob("*.jpg")):
        folder.remove(old)
    if with_sheets:
        shown = [row for row in worst_first(rows) if folder.preview(row["id"]).exists()]
        for number, start in enumerate(range(0, len(shown), SHEET_SIZE), 1):
            tiles = [
                (row["id"], preview(row["id"]) or b"") for row in shown[start : start + SHEET_SIZE]
            ]
            folder.write(
                folder.path / "contact_sheets" / f"{number:03d}.jpg",
                jpeg_bytes(contact_sheet(tiles)),
            )
