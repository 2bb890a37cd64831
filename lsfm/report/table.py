"""The scans of a run as the report lists them: in which order, with which cells and pictures."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from lsfm.report.words import is_number, shortened, written

MEASURES = {
    "quality": ("Quality", ".2f"),
    "surface_mm": ("Surface, mm", ".2f"),
    "coverage": ("Coverage", ".0%"),
    "size_mm": ("Size, mm", ".1f"),
    "landmark_confidence": ("Landmarks", ".2f"),
}
RANKS = {"failed": 0, "pruned": 1, "ok": 2}
MOST_METADATA = 6  # scans.csv has the rest
LONGEST_REMARK = 300
N_WORST = N_SAMPLED = 20


class Scan(Protocol):
    """What became of a scan; the pipeline's `Outcome` is one."""

    id: str
    status: str
    reason: str
    unit: str | None
    measures: dict[str, Any]
    metadata: dict[str, Any]


AnyScan = TypeVar("AnyScan", bound=Scan)
Item = TypeVar("Item")


class Column(NamedTuple):
    """A heading, the class of its cells in the style sheet, and each scan's text."""

    title: str
    kind: str
    cells: list[str]


def worst_first(scans: Sequence[AnyScan]) -> list[AnyScan]:
    """Return the failed scans, the pruned, and then the rest by rising quality."""

    def key(scan: Scan) -> tuple[int, float]:
        scores: list[Any] = [scan.measures.get(n) for n in ("quality", "landmark_confidence")]
        return RANKS.get(scan.status, 0), next(filter(is_number, scores), 1.0)

    return sorted(scans, key=key)


def evenly(items: Sequence[Item], count: int) -> list[Item]:
    """Return at most `count` items, spread through the sequence."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def columns_of(scans: Sequence[Scan]) -> list[Column]:
    """Return the measures, the unit unless all are in mm, remarks, and some of the metadata."""
    columns = [
        _column(title, [scan.measures.get(name) for scan in scans], form)
        for name, (title, form) in MEASURES.items()
    ]
    if {scan.unit for scan in scans} - {None, "mm"}:
        columns.append(_column("Unit", [scan.unit for scan in scans]))
    columns.append(Column("Remarks", "prose", [remark(scan) for scan in scans]))
    columns += [
        _column(name, [scan.metadata.get(name) for scan in scans])
        for name in metadata_names(scans)[:MOST_METADATA]
    ]
    return [column for column in columns if any(column.cells)]


def remark(scan: Scan) -> str:
    """Return a scan's reason and notes."""
    parts = filter(None, [scan.reason, scan.measures.get("note")])
    return shortened("; ".join(map(str, parts)), LONGEST_REMARK)


def metadata_names(scans: Sequence[Scan]) -> list[str]:
    """Return the columns of the metadata, the fullest first."""
    return [name for name, _ in Counter(n for scan in scans for n in scan.metadata).most_common()]


def pictures_of(
    scans: Sequence[Scan], picture: Callable[[str], bytes | None], budget: float
) -> Mapping[str, bytes]:
    """Return the pictures that fit in `budget` bytes, by ID, of scans that are `worst_first`.

    Besides the worst of the usable scans and an even sample of the others, as many of the failed
    and pruned as fit get one. Only a run that is small enough has one for every scan.
    """
    lost, good = ([s.id for s in scans if (s.status == "ok") == ok] for ok in (False, True))
    rest = good[N_WORST:]
    first = [*lost[:N_WORST], *good[:N_WORST], *evenly(rest, N_SAMPLED)]
    pictures = {}
    for id in dict.fromkeys([*first, *lost, *(rest if len(rest) <= 4 * N_SAMPLED else ())]):
        if (content := picture(id)) is not None:
            if (budget := budget - len(content)) < 0:
                break
            pictures[id] = content
    return pictures


def _column(title: str, values: list[Any], form: str = ".6g") -> Column:
    cells = [written(value, form) for value in values]
    return Column(
        shortened(str(title)),
        "n" if all(is_number(value) for value, cell in zip(values, cells) if cell) else "",
        [shortened(cell) for cell in cells],
    )
