"""A cohort's deviations from its mean, computed piece by piece so that no second copy is stored."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from lsfm.model import passes
from lsfm.model.cohort import Cohort
from lsfm.model.rows import Rows, each_row, require_space, spilled


class Deviations(ABC):
    """A matrix of float32 with a row per mesh, and three columns per vertex.

    Attributes
    ----------
    mean : ndarray, shape (n_vertices, 3)
    shape : tuple of int
    """

    def __init__(self, cohort: Cohort, stored: np.ndarray, rows: list[int], mean: np.ndarray):
        self.mean, self.shape = mean, (len(rows), mean.size)
        self._stored, self._rows, self._scratch = stored, np.array(rows), cohort.scratch
        self._flat_mean = np.array(mean, order="C").reshape(-1)

    @abstractmethod
    def _fill(self, index: int, row: np.ndarray, columns: slice, out: np.ndarray) -> float:
        """Compute some columns from a stored row, and return their sum of squares."""

    def columns(self, columns: slice) -> np.ndarray:
        """Return the columns of some whole vertices."""
        block = np.empty((self.shape[0], columns.stop - columns.start), np.float32)
        for index, row in enumerate(each_row(self._stored, self._rows)):
            self._fill(index, row, columns, block[index])
        return block

    @cached_property
    def total_variance(self) -> float:
        """The sum of the columns' variances."""
        out, whole = np.empty(self.shape[1], np.float32), slice(0, self.shape[1])
        rows = enumerate(each_row(self._stored, self._rows))
        return sum(self._fill(index, row, whole, out) for index, row in rows) / (self.shape[0] - 1)

    def matrix(self) -> np.ndarray:
        """Return all of it as an array, which is mapped from disk if it is large."""
        n, width = self.shape
        require_space(self._scratch, spilled(4 * n * width), f"the deviations of {n:,} meshes")
        matrix, out = Rows(np.float32, self._scratch), np.empty(width, np.float32)
        for index, row in enumerate(each_row(self._stored, self._rows)):
            self._fill(index, row, slice(0, width), out)
            matrix.append(out)
        return matrix.matrix()


class ShapeDeviations(Deviations):
    """Each member's row times its matrix, less the mean; see `Cohort.aligned`."""

    def __init__(self, cohort: Cohort, mean: np.ndarray, matrices: np.ndarray) -> None:
        super().__init__(cohort, cohort.shapes, [member.row for member in cohort.members], mean)
        self._matrices = np.ascontiguousarray(matrices)

    def _fill(self, index: int, row: np.ndarray, columns: slice, out: np.ndarray) -> float:
        mean = self._flat_mean[columns]
        return passes.shape_deviation(row[columns], self._matrices[index], mean, out)


class ColourDeviations(Deviations):
    """Some rows of a cohort's colours, less their mean.

    A vertex that a scan did not observe deviates by that scan's tone: its mean deviation where it
    did. So a dark or pale person's holes leave no patch, in the mean or in the components.
    """

    def __init__(self, cohort: Cohort, rows: list[int]) -> None:
        totals = np.zeros((2, cohort.colours.shape[1]), np.int32)
        for row in each_row(cohort.colours, np.array(rows)):
            passes.add_colours(row, totals)
        every, seen = totals.reshape(2, -1, 4)
        # Where no scan saw a vertex, the colours that were filled in are all there is.
        count = seen[:, 3:]
        levels = np.where(count, seen[:, :3] / np.maximum(count, 1), every[:, :3] / len(rows))
        planes, flat = np.zeros((3, len(levels))), levels.reshape(-1)
        stored = each_row(cohort.colours, np.array(rows))
        tones = np.array([passes.add_tone(row, flat, planes) for row in stored])
        # Take out the tone of those who happened to see each vertex; the columns then sum to zero.
        levels -= np.where(count, planes.T / np.maximum(count, 1) - tones.mean(axis=0), 0)
        super().__init__(cohort, cohort.colours, rows, levels / 255)
        self._levels, self._tones = levels.reshape(-1), tones - tones.mean(axis=0)

    def _fill(self, index: int, row: np.ndarray, columns: slice, out: np.ndarray) -> float:
        row = row[columns.start // 3 * 4 :]
        return passes.colour_deviation(row, self._tones[index], self._levels[columns], out)
