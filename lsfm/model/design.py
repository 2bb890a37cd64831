"""The design matrix of a regression: from facts such as age and sex to a row of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lsfm.errors import LsfmError
from lsfm.model.facts import Facts, fact, label, number

ROWS_PER_KNOT = 12
MOST_KNOTS = 7
ROWS_PER_TERM = 10  # with fewer, each level shares the others' curve
MOST_CODES, ROWS_PER_CODE = 9, 5  # a few whole numbers, each used often, are names and no scale
MARGIN = 0.05  # of a column's range: how far beyond it the curve is still trusted


@dataclass(frozen=True)
class Design:
    """A natural cubic spline for each numeric column, and an offset for each level of the others.

    Attributes
    ----------
    knots : dict of str to list of float
    levels : dict of str to list of str
    centres : dict of str to list of float
        The training mean of each column's terms. It is subtracted, so zero is the average.
    interacts : bool
        Whether each level has a curve of its own, as when girls stop growing before boys.
    """

    knots: dict[str, list[float]]
    levels: dict[str, list[str]]
    centres: dict[str, list[float]]
    interacts: bool = False

    @classmethod
    def of(cls, rows: Sequence[Facts], columns: Sequence[str]) -> Design:
        """Return as rich a design as the rows can bear. Each has a value in every column."""
        knots, levels = {}, {}
        for column in map(label, columns):
            values = [fact(facts, column) for facts in rows]
            numbers = np.array([number(value) for value in values])
            if not _is_scale(column, numbers):
                levels[column] = sorted(set(map(label, values)))
            else:
                knots[column] = _knots(numbers)
        plain = cls(knots, levels, {})
        centres = {
            column: plain._terms(column, [fact(facts, column) for facts in rows]).mean(0).tolist()
            for column in plain.columns
        }
        rich = cls(knots, levels, centres, interacts=True)
        return replace(rich, interacts=len(rows) >= ROWS_PER_TERM * rich.matrix([{}]).size)

    @property
    def columns(self) -> list[str]:
        """The names of all columns."""
        return [*self.knots, *self.levels]

    def matrix(self, rows: Sequence[Facts]) -> np.ndarray:
        """Return the terms, shape (n_rows, n_terms). An absent column takes the average."""
        terms = {}
        for column, centre in self.centres.items():
            values = [fact(facts, column) for facts in rows]
            terms[column] = np.zeros((len(rows), len(centre)))
            if given := [index for index, value in enumerate(values) if value is not None]:
                terms[column][given] = self._terms(column, [values[i] for i in given]) - centre
        products = [
            (terms[curve][:, :, None] * terms[level][:, None]).reshape(len(rows), -1)
            for curve in (self.knots if self.interacts else ())
            for level in self.levels
        ]
        return np.hstack([*(terms[column] for column in self.columns), *products])

    def _terms(self, column: str, values: list[object]) -> np.ndarray:
        if column in self.levels:
            levels = self.levels[column]
            if strange := [value for value in values if label(value) not in levels]:
                raise LsfmError(f"the norm knows {column} {', '.join(levels)}, not {strange[0]}")
            return np.eye(len(levels))[[levels.index(label(value)) for value in values], 1:]
        from scipy.interpolate import CubicSpline

        knots, numbers = self.knots[column], np.array([number(value) for value in values])
        margin = MARGIN * (knots[-1] - knots[0])
        if not (inside := (numbers >= knots[0] - margin) & (numbers <= knots[-1] + margin)).all():
            raise LsfmError(
                f"the norm covers {column} {knots[0]:g} to {knots[-1]:g}, "
                f"not {values[int(inside.argmin())]}"
            )
        return CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")(numbers)


def _is_scale(column: str, numbers: np.ndarray) -> bool:
    """Return whether a column holds amounts, and not words or codes such as site 1, 2 and 3."""
    count = len(set(numbers))
    is_few = count <= min(MOST_CODES, max(2, len(numbers) // ROWS_PER_CODE))
    is_code = column == "sex" or (column != "age" and is_few and not np.any(numbers % 1))
    return count > 1 and not is_code and not np.isnan(numbers).any()


def _knots(values: np.ndarray) -> list[float]:
    """Return knots at quantiles. They are rounded, so that none is one person's own value."""
    count = min(np.clip(len(values) // ROWS_PER_KNOT, 2, MOST_KNOTS), len(set(values)))
    digits = -int(np.floor(np.log10(np.ptp(values) / 10)))
    scaled = np.quantile(values, np.linspace(0, 1, count)) * 10.0**digits
    knots = np.unique([np.floor(scaled[0]), *np.round(scaled[1:-1]), np.ceil(scaled[-1])])
    return np.round(knots / 10.0**digits, digits).tolist()
