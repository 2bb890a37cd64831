"""Face verification: do two photos show one person?"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import auc, roc_curve
from sklearn.utils.extmath import randomized_svd

from lsfm.errors import LsfmError
from lsfm.geometry.measure import dot_rows, normalised
from lsfm.photo.images import as_photo
from lsfm.photo.labels import Descriptor, described, labels_of
from lsfm.photo.pairs import Pair

LEAST_PEOPLE = 4  # the mean of fewer is no average face
N_PARTS = 3  # the threshold is set on pairs that the metric was not learned from


@dataclass(frozen=True, eq=False, repr=False)
class VerificationScores:
    """How well pairs were told apart, of subjects that the verifier had not seen.

    Attributes
    ----------
    accuracies : ndarray, shape (n_folds,)
    false_positive_rate, true_positive_rate : ndarray
        The ROC curve of all folds together.
    n_pairs : int
        Those whose photos could be used.
    """

    accuracies: np.ndarray
    false_positive_rate: np.ndarray
    true_positive_rate: np.ndarray
    n_pairs: int

    @property
    def accuracy(self) -> float:
        """The mean over the folds."""
        return float(self.accuracies.mean())

    @property
    def standard_error(self) -> float:
        """That of `accuracy`."""
        return float(self.accuracies.std(ddof=1) / np.sqrt(len(self.accuracies)))

    @property
    def auc(self) -> float:
        """The area under the ROC curve."""
        return float(auc(self.false_positive_rate, self.true_positive_rate))

    def __repr__(self) -> str:
        return (
            f"accuracy {self.accuracy:.3f} +/- {self.standard_error:.3f}, AUC {self.auc:.3f}, "
            f"on {self.n_pairs} pairs in {len(self.accuracies)} folds"
        )


class FaceVerifier(ClassifierMixin, BaseEstimator):
    """Compares two photos by the cosine of their descriptors, and learns where to draw the line.

    It first damps the directions in which photos of one person differ, such as pose and light.
    A pair is a `Pair`, as from `read_pairs` or `make_pairs`, or any two photos.

    Parameters
    ----------
    descriptor : callable
        From a photo to a vector, such as `VertexLBP`.
    n_damped : int
        The most directions to damp.

    Attributes
    ----------
    threshold_ : float
        After `fit`: the cosine above which two photos are taken to show one person.
    """

    def __init__(self, descriptor: Descriptor, *, n_damped: int = 20) -> None:
        self.descriptor = descriptor
        self.n_damped = n_damped

    def fit(self, pairs: Iterable[Sequence[Any]], y: Iterable[bool] | None = None) -> Self:
        """Learn from pairs; `y` says which show one person, and by default each `Pair` does."""
        pairs = list(pairs)
        same = _answers(pairs, y)
        features, rows, kept = self._described(pairs)
        self.metric_, self.threshold_ = _learn(features, rows, same[kept], self.n_damped)
        self.classes_ = np.array([False, True])
        return self

    def decision_function(self, pairs: Iterable[Sequence[Any]]) -> np.ndarray:
        """Return each pair's cosine less the threshold: above 0 for one person."""
        if not hasattr(self, "metric_"):
            raise LsfmError("call fit first, with labelled pairs")
        vectors = ([self.descriptor(as_photo(photo)) for photo in pair[:2]] for pair in pairs)
        cosines = [self.metric_.cosines(np.array(two), np.array([[0, 1]]))[0] for two in vectors]
        return np.array(cosines) - self.threshold_

    def predict(self, pairs: Iterable[Sequence[Any]]) -> np.ndarray:
        """Return whether each pair shows one person."""
        return self.decision_function(pairs) > 0

    def score(self, pairs: Iterable[Sequence[Any]], y: Iterable[bool] | None = None) -> float:
        """Return the share of pairs that are told rightly."""
        pairs = list(pairs)
        return float(np.mean(self.predict(pairs) == _answers(pairs, y)))

    def cross_validate(self, pairs: Iterable[Pair]) -> VerificationScores:
        """Test on each fold after training on the others, less any pair that shares a subject.

        Pairs that are all of one fold are dealt into ten.
        """
        pairs = list(pairs)
        if not pairs or not all(isinstance(pair, Pair) for pair in pairs):
            raise LsfmError("scoring needs pairs from read_pairs or make_pairs")
        same, folds = _answers(pairs, None), np.array([pair.fold for pair in pairs])
        folds = folds if np.ptp(folds) else np.arange(len(pairs)) % 10
        subjects = labels_of([photo for pair in pairs for photo in pair[:2]], "subject", None)
        features, rows, kept = self._described(pairs)
        same, folds, subjects = same[kept], folds[kept], subjects.reshape(-1, 2)[kept]
        margins, accuracies = np.empty(len(rows)), []
        for fold in np.unique(folds):
            test = folds == fold
            train = ~np.isin(subjects, subjects[test]).any(axis=1)
            metric, threshold = _learn(features, rows[train], same[train], self.n_damped)
            margins[test] = metric.cosines(features, rows[test]) - threshold
            accuracies.append(np.mean((margins[test] > 0) == same[test]))
        false_rate, true_rate, _ = roc_curve(same, margins)
        return VerificationScores(np.array(accuracies), false_rate, true_rate, len(rows))

    def _described(self, pairs: list[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each photo's descriptor once, the usable pairs as rows of those, and which."""
        items = [item for pair in pairs for item in pair[:2]]
        keys = [os.fspath(i) if isinstance(i, str | os.PathLike) else id(i) for i in items]
        distinct = dict(zip(keys, items))
        features, usable = described(self.descriptor, list(map(as_photo, distinct.values())))
        order = list(distinct)
        row_of = {order[index]: row for row, index in enumerate(usable)}
        rows = np.array([row_of.get(key, -1) for key in keys]).reshape(-1, 2)
        kept = rows.min(axis=1) >= 0
        return features, rows[kept], kept


class Metric(NamedTuple):
    """The mean descriptor, and the directions to damp with the share of each to take away."""

    middle: np.ndarray
    directions: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, middle: np.ndarray, features: np.ndarray, rows: np.ndarray, most: int) -> Metric:
        """Learn the directions from pairs of `rows` that show one person."""
        count = min(most, len(rows) // 3, features.shape[1] // 2)
        if count < 1:
            return cls(middle, features[:0], np.empty(0, np.float32))
        differences = features[rows[:, 0]] - features[rows[:, 1]]
        _, spreads, directions = randomized_svd(differences, count + 1, n_iter=2, random_state=0)
        # Each is brought down to the spread of the first that is left alone.
        return cls(middle, directions[:-1], 1 - spreads[-1] / np.maximum(spreads[:-1], 1e-12))

    def cosines(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        vectors = features[rows.T] - self.middle
        vectors -= (vectors @ self.directions.T * self.shares) @ self.directions
        return dot_rows(*normalised(vectors))


def _answers(pairs: list[Any], y: Iterable[bool] | None) -> np.ndarray:
    same = [pair[2] for pair in pairs if len(pair) > 2] if y is None else list(y)
    if len(same) != len(pairs):
        raise LsfmError(f"say for each of the {len(pairs)} pairs whether it shows one person")
    return np.array(same, bool)


def _middles(
    features: np.ndarray, rows: np.ndarray, same: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Return the mean descriptor, and a function from pairs to the mean without their people.

    A new pair is no part of the mean, so the pairs that set the threshold must not be either.
    """
    used, n = np.unique(rows), len(features)
    links = coo_matrix((np.ones(same.sum()), tuple(rows[same].T)), (n, n))
    person = connected_components(links, directed=False)[1]
    if len(set(person[used])) < LEAST_PEOPLE:
        return 0 * features[0], lambda pairs: 0 * features[0]
    members = coo_matrix((np.ones(len(used), np.float32), (person[used], used)), (n, n)).tocsr()
    sums, counts = members @ features, members @ np.ones((n, 1), np.float32)

    def of_others(pairs: np.ndarray) -> np.ndarray:
        a, b = person[pairs.T]
        total, count = (v.sum(axis=0) - v[a] - v[b] * (a != b)[:, None] for v in (sums, counts))
        return total / count

    return sums.sum(axis=0) / len(used), of_others


def _learn(
    features: np.ndarray, rows: np.ndarray, same: np.ndarray, most: int
) -> tuple[Metric, float]:
    if same.all() or not same.any():
        raise LsfmError(
            "training needs pairs of one person and pairs of two, of subjects that are not tested"
        )
    middle, of_others = _middles(features, rows, same)
    cosines, part = np.empty(len(rows)), np.empty(len(rows), int)
    for kind in (same, ~same):  # in runs, since one person's pairs stand together
        part[kind] = np.arange(kind.sum()) * N_PARTS // kind.sum()
    for held in (part == index for index in np.unique(part)):
        metric = Metric.of(of_others(rows[held]), features, rows[same & ~held], most)
        cosines[held] = metric.cosines(features, rows[held])
    order = np.argsort(cosines)
    right = np.cumsum(np.where(same[order], -1, 1))[:-1]  # if the line is drawn after each
    between = (cosines[order][1:] + cosines[order][:-1]) / 2
    return Metric.of(middle, features, rows[same], most), float(
        np.median(between[right == right.max()])
    )
