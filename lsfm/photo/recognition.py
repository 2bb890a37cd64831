"""Action units and emotions, by a linear least-squares support vector machine for each label."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score, roc_auc_score

from lsfm.errors import LsfmError
from lsfm.photo.images import Photo
from lsfm.photo.labels import Descriptor, described, labels_of, subject_folds
from lsfm.photo.listing import as_photos

UNIT_COLUMN = re.compile(r"au[ _-]?\d+\w*", re.IGNORECASE)
ANSWERS = {"yes": 1, "true": 1, "no": 0, "false": 0} | dict.fromkeys("abcde", 1)  # FACS: A to E


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """How well each label was told on subjects that the classifier had not seen.

    Attributes
    ----------
    f1, auc : dict
        By label, from 0 to 1. NaN for a label that all photos or none have.
    accuracy : float
        The share of all answers that were right.
    n_photos : int
        Those that could be used.
    """

    f1: dict[Any, float]
    auc: dict[Any, float]
    accuracy: float
    n_photos: int

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each label, and one for their mean."""
        rows = [{"label": name, "f1": f1, "auc": self.auc[name]} for name, f1 in self.f1.items()]
        known = [(row["f1"], row["auc"]) for row in rows if np.isfinite(row["auc"])]
        f1, auc = np.mean(known or [(np.nan, np.nan)], axis=0).tolist()
        return [*rows, {"label": "mean", "f1": f1, "auc": auc, "accuracy": self.accuracy}]

    def __repr__(self) -> str:
        lines = (f"{r['label']!s:12} F1 {r['f1']:.3f}  AUC {r['auc']:.3f}" for r in self.rows())
        return "\n".join([*lines, f"accuracy {self.accuracy:.3f} on {self.n_photos} photos"])


class _Recogniser(ClassifierMixin, BaseEstimator):
    def __init__(self, descriptor: Descriptor, *, ridge: float = 0.1) -> None:
        self.descriptor = descriptor
        self.ridge = ridge

    def targets(self, photos: list[Photo], y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels' names, and 1, 0 or NaN for each photo and label."""
        raise NotImplementedError

    def _chosen(self, margins: np.ndarray) -> np.ndarray:
        """Return which labels each photo is given."""
        raise NotImplementedError

    def _accuracy(self, chosen: np.ndarray, targets: np.ndarray) -> float:
        raise NotImplementedError

    def fit(self, photos: Iterable[Any], y: Any = None) -> Self:
        """Learn from labelled photos. One that cannot be used is logged and left out."""
        self.classes_, features, targets, _ = self._data(list(as_photos(photos)), y)
        middle = features.mean(axis=0)
        features -= middle
        shares, offsets = _train(features @ features.T, targets, self.ridge)
        self.coef_ = shares.T.astype(np.float32) @ features
        self.intercept_ = offsets - self.coef_ @ middle
        return self

    def decision_function(self, photos: Iterable[Any]) -> np.ndarray:
        """Return how strongly each photo has each of `classes_`, shape (n_photos, n_labels)."""
        if not hasattr(self, "coef_"):
            raise LsfmError("call fit first, with labelled photos")
        rows = [self.coef_ @ self.descriptor(photo) for photo in as_photos(photos)]
        return np.reshape(rows, (-1, len(self.coef_))) + self.intercept_

    def cross_validate(
        self,
        photos: Iterable[Any],
        y: Any = None,
        subjects: Iterable[Any] | None = None,
        *,
        n_folds: int = 5,
        seed: int = 0,
    ) -> Scores:
        """Train and test in folds that keep each subject on one side.

        Parameters
        ----------
        photos : iterable of photos
        y : optional
            As for `fit`.
        subjects : iterable, optional
            Who is in each photo. By default its ``metadata["subject"]``.
        n_folds, seed : int
        """
        photos = list(as_photos(photos))
        folds = subject_folds(labels_of(photos, "subject", subjects), n_folds, seed)
        names, features, targets, kept = self._data(photos, y)
        folds, margins = folds[kept], np.empty(targets.shape)
        features -= features[0].copy()  # for precision; the machine has an offset of its own
        products = features @ features.T
        for fold in np.unique(folds):
            test, train = folds == fold, folds != fold
            shares, offsets = _train(products[np.ix_(train, train)], targets[train], self.ridge)
            margins[test] = products[np.ix_(test, train)] @ shares + offsets
        chosen = self._chosen(margins)
        f1, auc = dict.fromkeys(names.tolist(), np.nan), dict.fromkeys(names.tolist(), np.nan)
        for name, truth, margin, answer in zip(names.tolist(), targets.T, margins.T, chosen.T):
            known = np.isfinite(truth)
            if len(set(truth[known])) == 2:
                f1[name] = float(f1_score(truth[known] > 0, answer[known]))
                auc[name] = float(roc_auc_score(truth[known], margin[known]))
        return Scores(f1, auc, self._accuracy(chosen, targets), len(kept))

    def _data(self, photos: list[Photo], y: Any) -> tuple[np.ndarray, ...]:
        names, targets = self.targets(photos, y)
        features, kept = described(self.descriptor, photos)
        return names, features, targets[kept], kept


class EmotionRecogniser(_Recogniser):
    """Tells which one of several labels, such as emotions, a photo shows.

    The labels `y` are one for each photo; by default, its ``metadata["emotion"]``.

    Parameters
    ----------
    descriptor : callable
        From a photo to a vector, such as `VertexLBP`.
    ridge : float
        The regularisation, for descriptors scaled to unit variance.
    """

    def predict(self, photos: Iterable[Any]) -> np.ndarray:
        """Return each photo's label."""
        best = self.decision_function(photos).argmax(axis=1)
        return self.classes_[best]

    def score(self, photos: Iterable[Any], y: Any = None) -> float:
        """Return the share of photos that get their label."""
        photos = list(as_photos(photos))
        return float(np.mean(self.predict(photos) == labels_of(photos, "emotion", y)))

    def targets(self, photos: list[Photo], y: Any) -> tuple[np.ndarray, np.ndarray]:
        names, index = np.unique(labels_of(photos, "emotion", y), return_inverse=True)
        if len(names) < 2:
            raise LsfmError(f"there must be at least 2 different labels, not {len(names)}")
        return names, np.eye(len(names))[index]

    def _chosen(self, margins: np.ndarray) -> np.ndarray:
        return np.eye(margins.shape[1], dtype=bool)[margins.argmax(axis=1)]

    def _accuracy(self, chosen: np.ndarray, targets: np.ndarray) -> float:
        return float(targets[chosen].mean())


class ActionUnitDetector(_Recogniser):
    """Tells which action units are active in a photo.

    The labels `y` are an array of shape (n_photos, n_units), or a mapping from each unit's name to
    its column; by default, the photos' `metadata` with names such as ``au12``. An intensity above
    0 is active, and NaN or None is not known.

    Parameters
    ----------
    descriptor, ridge
        As for `EmotionRecogniser`.
    """

    def predict(self, photos: Iterable[Any]) -> np.ndarray:
        """Return 1 or 0 for each photo and each of `classes_`."""
        return (self.decision_function(photos) > 0).astype(int)

    def score(self, photos: Iterable[Any], y: Any = None) -> float:
        """Return the share of right answers, over all photos and units that are known."""
        photos = list(as_photos(photos))
        (names, targets), answers = self.targets(photos, y), self.predict(photos)
        if set(names) != set(self.classes_):
            raise LsfmError(
                f"the labels must be for the units {', '.join(map(str, self.classes_))}"
            )
        return self._accuracy(answers[:, np.argsort(self.classes_)], targets[:, np.argsort(names)])

    def targets(self, photos: list[Photo], y: Any) -> tuple[np.ndarray, np.ndarray]:
        if y is None:
            names = {n: None for p in photos for n in p.metadata if UNIT_COLUMN.fullmatch(n)}
            y = {name: [photo.metadata.get(name) for photo in photos] for name in names}
        elif not isinstance(y, Mapping):
            y = dict(enumerate(np.atleast_2d(np.transpose(y))))
        if not y:
            raise LsfmError("no label names an action unit, as au12 does")
        if any(len(column) != len(photos) for column in y.values()):
            raise LsfmError(f"each unit needs a value for each of the {len(photos)} photos")
        targets = [[_activity(name, value) for value in column] for name, column in y.items()]
        return np.array(list(y)), np.array(targets).T

    def _chosen(self, margins: np.ndarray) -> np.ndarray:
        return margins > 0

    def _accuracy(self, chosen: np.ndarray, targets: np.ndarray) -> float:
        return float((chosen == targets)[np.isfinite(targets)].mean())


def _activity(name: Any, value: Any) -> float:
    try:
        number = np.nan if value is None else float(ANSWERS.get(str(value).lower(), value))
    except ValueError:
        raise LsfmError(f"{name} is {value!r}; give a number, yes or no, or A to E") from None
    return np.nan if np.isnan(number) else float(number > 0)


def _train(
    products: np.ndarray, targets: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each training photo's share in each label's direction, and each label's offset."""
    shares, offsets = np.zeros(targets.shape), np.full(targets.shape[1], -1.0)
    masks, mask_of = np.unique(np.isfinite(targets), axis=1, return_inverse=True)
    for index, known in enumerate(masks.T):
        if (n := int(known.sum())) < 2:
            continue
        gram = products[np.ix_(known, known)].astype(float)
        variance = max(gram.diagonal().mean() - gram.mean(), 1e-12)
        system = np.pad(gram / variance + ridge * np.eye(n), (0, 1), constant_values=1)
        system[n, n] = 0
        inverse = np.linalg.inv(system)
        for label in np.flatnonzero(mask_of.ravel() == index):
            signs = 2 * targets[known, label] - 1
            solution = inverse[:, :n] @ signs
            shares[known, label], offsets[label] = solution[:n] / variance, solution[n]
            # With far more numbers than photos, a new photo's margin shrinks towards the commoner
            # class. So the line goes where left-out photos give the label its true frequency.
            left_out = np.sort(signs - solution[:n] / inverse.diagonal()[:n])
            if 0 < (n_without := int((signs < 0).sum())) < n:
                offsets[label] -= left_out[n_without - 1 : n_without + 1].mean()
    return shares, offsets
