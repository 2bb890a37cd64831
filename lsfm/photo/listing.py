"""Finding photos in folders, with their landmarks and labels."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lsfm.errors import LsfmError, ReadError, warn_naming
from lsfm.io.files import PathLike
from lsfm.io.landmarks import find_landmark_files, landmark_suffix
from lsfm.io.meshes import list_files
from lsfm.io.metadata import read_metadata
from lsfm.photo.images import PHOTO_SUFFIXES, Photo, as_photo

LANDMARK_SUFFIXES = (".pts", ".tem", ".ljson", ".txt", ".csv", ".tsv")  # those that hold 2D points
logger = logging.getLogger("lsfm")


def read_photos(
    *places: PathLike, landmarks: PathLike | None = None, metadata: PathLike | None = None
) -> list[Photo]:
    """List the photos in files and folders, without reading any yet.

    Parameters
    ----------
    *places : path
        A photo's `id` is its path below its folder, without the suffix. A file of landmarks
        stands for a photo with no picture, as do those in a folder that has no pictures.
    landmarks : path, optional
        A folder in which ``ID.ext`` gives a photo's landmarks, in any format of `read_landmarks`.
        For one photo, the file itself will do.
    metadata : path, optional
        A table, as for `read_metadata`, whose rows become the photos' `metadata`.
    """
    photos = [photo for place in places for photo in _photos_at(Path(place))]
    if landmarks is not None and photos:
        photos = _with_landmark_files(photos, Path(landmarks))
    if metadata is not None:
        table = read_metadata(metadata)
        table.warn_of_unmatched([str(photo.id) for photo in photos])
        rows = (table.row_of(str(photo.id)) for photo in photos)
        photos = [replace(photo, metadata=row) for photo, row in zip(photos, rows)]
    return photos


def as_photos(items: Any) -> Iterable[Photo]:
    """Return the photos of a folder, or of an iterable; a list unless that is lazy."""
    if isinstance(items, str | os.PathLike):
        return read_photos(items)
    is_one_array = isinstance(items, np.ndarray) and (
        items.ndim == 2 or (items.ndim == 3 and items.shape[2] in (1, 3, 4))
    )
    if is_one_array or not isinstance(items, Iterable):
        raise LsfmError("this takes several photos; put this one in a list")
    photos = map(as_photo, items)
    return list(photos) if hasattr(items, "__len__") else photos


def matched(first: Sequence[Photo], second: Sequence[Photo]) -> tuple[list[Photo], list[Photo]]:
    """Return the photos of the people who are in both folders, in one order.

    They match by ID, or else by ID less its last word, as ``ann_neutral`` and ``ann_smile`` do.
    """
    keys: list[Callable[[str], str]] = [str, lambda id: re.sub(r"[\W_]+[^\W_]+$", "", id)]
    for key in keys:
        a, b = ({key(str(p.id).casefold()): p for p in group} for group in (first, second))
        common = sorted(a.keys() & b.keys())
        if common and (len(a), len(b)) == (len(first), len(second)):
            alone = [str(p.id) for k, p in (a | b).items() if k not in common]
            warn_naming(alone, "photos have no partner")
            return [a[name] for name in common], [b[name] for name in common]
    raise LsfmError("cannot tell which photos show one person; name them alike in both folders")


def _photos_at(place: Path) -> list[Photo]:
    if place.is_dir():
        photos = [Photo(path, id=id) for id, path in list_files(place, PHOTO_SUFFIXES)]
        return photos or [
            Photo(None, path, id) for id, path in list_files(place, LANDMARK_SUFFIXES)
        ]
    if not place.exists():
        raise ReadError(f"there is no file or folder {place}")
    return [Photo(None, place, place.stem) if landmark_suffix(place) else as_photo(place)]


def _with_landmark_files(photos: list[Photo], place: Path) -> list[Photo]:
    if place.is_file():
        if len(photos) > 1:
            raise LsfmError(f"{place.name} is one file, for {len(photos)} photos; give a folder")
        return [as_photo(photos[0], place)]
    given, ids = find_landmark_files(place), [str(photo.id).casefold() for photo in photos]
    if len(set(ids)) < len(ids) and (twice := [id for id in given if ids.count(id) > 1]):
        raise LsfmError(f"several photos have the ID {twice[0]}; give the folder above theirs")
    if not given.keys() & ids:
        logger.warning("no file in %s has the ID of a photo, such as %s", place, photos[0].id)
    return [
        as_photo(photo, frozenset(given[id]) if id in given else None)
        for photo, id in zip(photos, ids)
    ]
