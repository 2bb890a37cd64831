"""Labels of photos, and splits that keep each subject on one side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from lsfm.errors import LsfmError
from lsfm.photo.batches import each_usable
from lsfm.photo.images import Photo

Descriptor = Callable[[Photo], np.ndarray]
SUBJECT_COLUMNS = ("subject", "subject id", "subject_id", "person", "patient")


def label_of(photo: Photo, column: str) -> Any:
    """Return a value of a photo's metadata, or None. Words are compared without their case."""
    names = SUBJECT_COLUMNS if column == "subject" else (column,)
    value = next((photo.metadata[name] for name in names if name in photo.metadata), None)
    return " ".join(value.split()).lower() if isinstance(value, str) else value


def labels_of(photos: Sequence[Photo], column: str, given: Iterable[Any] | None) -> np.ndarray:
    """Return the given labels, one for each photo, or else a column of their metadata."""
    labels = [label_of(photo, column) for photo in photos] if given is None else list(given)
    if len(labels) != len(photos):
        raise LsfmError(f"there are {len(photos)} photos, but {len(labels)} values of {column}")
    for index, label in enumerate(labels):
        if label is None:
            raise LsfmError(f"{photos[index].id or f'photo {index}'} has no {column}")
    return np.array(labels)


def subject_folds(subjects: np.ndarray, n_folds: int, seed: int, least: int = 1) -> np.ndarray:
    """Return a fold for each photo, such that every fold has `least` whole subjects or more."""
    names, subject = np.unique(subjects, return_inverse=True)
    if n_folds < 2:
        raise LsfmError(f"scoring needs at least 2 folds, not {n_folds}")
    if len(names) < 2 * least:
        raise LsfmError(f"scoring needs at least {2 * least} subjects, but there are {len(names)}")
    order = np.random.default_rng(seed).permutation(len(names))
    return order[subject] % min(n_folds, len(names) // least)


def described(descriptor: Descriptor, photos: Sequence[Photo]) -> tuple[np.ndarray, np.ndarray]:
    """Return the descriptors of the usable photos as rows, and which photos those are."""
    if hasattr(descriptor, "check_inputs"):
        descriptor.check_inputs(photos)
    rows = each_usable(lambda index: descriptor(photos[index]), photos)
    return np.array(list(rows.values()), np.float32), np.array(list(rows))
