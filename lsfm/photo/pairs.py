"""Pairs of photos for face verification: from LFW's pairs file, or drawn from labels."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lsfm.errors import LsfmError, ReadError
from lsfm.io.files import PathLike
from lsfm.io.limits import reading
from lsfm.photo.images import Photo
from lsfm.photo.labels import label_of, labels_of, subject_folds
from lsfm.photo.listing import as_photos, read_photos

MAX_FILE_BYTES = 64 << 20
MOST_PER_SUBJECT = 15  # pairs, so that a much photographed person does not rule the score
NUMBER = re.compile(r"[0-9]{1,9}")


class Pair(NamedTuple):
    """Two photos, each with its ``metadata["subject"]``; whether that is the same; and a fold."""

    first: Photo
    second: Photo
    same: bool
    fold: int = 0


def read_pairs(path: PathLike, folder: PathLike, landmarks: PathLike | None = None) -> list[Pair]:
    """Read a pairs file in the format of Labeled Faces in the Wild.

    Its first line holds the number of folds and of pairs of each kind in a fold, or only the
    latter. Then ``NAME 1 4`` pairs two photos of one person, and ``NAME 1 OTHER 2`` two people.

    Parameters
    ----------
    path : path
    folder : path
        Holds ``NAME/NAME_0001.jpg``, or ``NAME_0001.jpg``, in any picture format.
    landmarks : path, optional
        As for `read_photos`.

    Raises
    ------
    ReadError
        With the line and the cause, also if a photo is missing.
    """
    path, photos = Path(path), {}
    for photo in read_photos(folder, landmarks=landmarks):
        name, _, number = Path(photo.source).stem.rpartition("_")
        if NUMBER.fullmatch(number):
            photos[_folded(name), int(number)] = replace(photo, metadata={"subject": name})
    with reading(path, "UTF-8 text", MAX_FILE_BYTES):
        return _parse(path.read_text("utf-8-sig"), photos)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _parse(text: str, photos: dict[tuple[str, int], Photo]) -> list[Pair]:
    counts, pairs = list[int](), list[Pair]()
    for line_number, line in enumerate(text.splitlines(), 1):
        cells = re.findall(r'[^\s,;|"]+', line.partition("#")[0])
        is_number = [bool(NUMBER.fullmatch(cell)) for cell in cells]
        if not cells or not (pairs or counts or any(is_number)):  # a title, or columns' names
            continue
        if len(cells) <= 2 and all(is_number) and not (pairs or counts):
            counts = [1, *map(int, cells)][-2:]
            continue
        if len(cells) == 3:
            cells.insert(2, cells[0])
        if len(cells) != 4 or not all(map(NUMBER.fullmatch, cells[1::2])):
            raise ReadError(f"line {line_number} is neither NAME 1 2 nor NAME 1 OTHER 2")
        keys = [(_folded(name), int(number)) for name, number in (cells[:2], cells[2:])]
        for key, name in zip(keys, cells[::2]):
            if key not in photos:
                raise ReadError(f"line {line_number}: the folder has no photo {name}_{key[1]:04d}")
        pairs.append(Pair(photos[keys[0]], photos[keys[1]], keys[0][0] == keys[1][0]))
    if not pairs:
        raise ReadError("it holds no pairs")
    if not counts:
        return pairs
    n_folds, half = counts
    if len(pairs) != 2 * n_folds * half:
        raise ReadError(f"its first line promises {2 * n_folds * half} pairs, not {len(pairs)}")
    return [pair._replace(fold=index // (2 * half)) for index, pair in enumerate(pairs)]


def make_pairs(
    photos: Iterable[Any], subjects: Iterable[Any] | None = None, *, n_folds: int = 5, seed: int = 0
) -> list[Pair]:
    """Draw as many pairs of one person as of two, in folds that share no subject.

    Parameters
    ----------
    photos : iterable of photos
    subjects : iterable, optional
        Who is in each photo. By default its ``metadata["subject"]``, or else its subfolder.
    n_folds, seed : int
    """
    photos, rng, pairs = list(as_photos(photos)), np.random.default_rng(seed), []
    is_unlabelled = subjects is None and all(label_of(p, "subject") is None for p in photos)
    if is_unlabelled and all("/" in (photo.id or "") for photo in photos):
        subjects = [str(photo.id).rpartition("/")[0] for photo in photos]
    names = labels_of(photos, "subject", subjects)
    photos = [replace(p, metadata={**p.metadata, "subject": n}) for p, n in zip(photos, names)]
    folds = subject_folds(names, n_folds, seed, least=2)
    for fold in np.unique(folds).tolist():
        for name in np.unique(names[folds == fold]):
            own = rng.permutation(np.flatnonzero(names == name))[: 2 * MOST_PER_SUBJECT]
            others = np.flatnonzero((folds == fold) & (names != name))
            for a, b in rng.permutation(list(combinations(own, 2)))[:MOST_PER_SUBJECT]:
                pairs.append(Pair(photos[a], photos[b], True, fold))
                pairs.append(Pair(photos[a], photos[rng.choice(others)], False, fold))
    if not pairs:
        raise LsfmError("no subject has two photos, so there is no pair of one person")
    return pairs
