"""The report's charts, as places and colours for the templates to draw in SVG."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lsfm.report.ramp import css_colours
from lsfm.report.table import Scan, metadata_names
from lsfm.report.words import is_number, shortened, written

# Okabe and Ito's colours, which stay apart without full colour vision.
CLASS_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
NO_VALUE = "#9aa0aa"
MOST_MAPS = 4


class Curve(NamedTuple):
    """A share of the variance against the count of components; both axes run from 0 to 1."""

    points: list[tuple[float, float]]
    ticks: list[tuple[float, int]]
    needed: dict[int, int]  # components for each percentage that is reached


class Colouring(NamedTuple):
    """A column of the metadata as a colour for each scan, and the key to those."""

    name: str
    colours: list[str]
    key: list[tuple[str, str]]


def compactness_curve(shares: np.ndarray) -> Curve:
    """Return the curve for the share of the variance that the first 1, 2, ... components hold."""
    count = len(shares)
    steps = (int(step) * 10**power for power in range(9) for step in "125")
    step = next(step for step in steps if count / step <= 7)
    return Curve(
        list(zip(np.linspace(0, 1, count + 1), [0, *shares])),
        [(tick / count, tick) for tick in range(0, count + 1, step)],
        {p: int(np.argmax(shares >= p / 100)) + 1 for p in (90, 99) if shares[-1] >= p / 100},
    )


def in_unit_square(points: np.ndarray) -> np.ndarray:
    """Return points of shape (n, 2), centred in the unit square and scaled alike on both axes."""
    low, high = points.min(axis=0), points.max(axis=0)
    return 0.5 + (points - (low + high) / 2) / (np.max(high - low) or 1)


def colourings(scans: Sequence[Scan]) -> list[Colouring]:
    """Return the first columns of the metadata that tell some scans from others."""
    found = []
    for name in metadata_names(scans):
        if colouring := _colouring(shortened(str(name)), [s.metadata.get(name) for s in scans]):
            found.append(colouring)
        if len(found) == MOST_MAPS:
            break
    return found


def _colouring(name: str, values: list[Any]) -> Colouring | None:
    labels = [written(value) for value in values]
    counts = Counter(filter(None, labels))
    if len(counts) < 2:
        return None
    if len(counts) > len(CLASS_COLOURS) and sum(map(is_number, values)) > counts.total() / 2:
        numbers = np.array([value if is_number(value) else np.nan for value in values], float)
        stops = np.linspace(np.nanmin(numbers), np.nanmax(numbers), 5)
        shares = np.linspace(0.2, 1, len(stops))  # the palest would vanish on the page
        tints = css_colours(np.nan_to_num(np.interp(numbers, stops, shares)))
        colours = [NO_VALUE if np.isnan(n) else tint for n, tint in zip(numbers, tints)]
        form = ".3g" if np.abs(stops).max() < 1000 else ",.0f"
        key = [(format(stop, form), tint) for stop, tint in zip(stops, css_colours(shares))]
    else:
        commonest = counts.most_common(len(CLASS_COLOURS))
        if commonest[0][1] < 2 or sum(n for _, n in commonest) < counts.total() / 2:
            return None  # names, dates or remarks
        tint_of = dict(zip(sorted(label for label, _ in commonest), CLASS_COLOURS))
        colours = [tint_of.get(label, NO_VALUE) for label in labels]
        key = [(shortened(label), tint) for label, tint in tint_of.items()]
    return Colouring(name, colours, key + [("other or none", NO_VALUE)] * (NO_VALUE in colours))
