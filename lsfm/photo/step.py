"""What lets a step on photos start a `Pipeline`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lsfm.io.files import PathLike
from lsfm.photo.detection import load_predictor
from lsfm.photo.images import Photo, as_photo
from lsfm.photo.listing import as_photos


class PhotoStep:
    """A step whose inputs are photos: a folder, or an iterable of paths, arrays or `Photo`."""

    predictor: PathLike | None

    def check(self) -> None:
        """Raise for any mistake in the parameters, which would fail every photo."""

    def check_inputs(self, sources: Sequence[Any]) -> None:
        """Raise for that too, and if all these photos need a predictor that is missing."""
        self.check()
        if len(sources) and all(as_photo(source).landmarks is None for source in sources):
            load_predictor(self.predictor)

    def list_inputs(self, inputs: Any) -> Iterable[tuple[str | None, Any]]:
        """Return each photo's ID and source, without reading any."""
        self.check()
        photos = as_photos(inputs)
        pairs = ((photo.id, _source(photo)) for photo in photos)
        return list(pairs) if isinstance(photos, list) else pairs

    def read_input(self, source: Any, id: str, landmarks: np.ndarray | None) -> Photo:
        """Return one of those sources as a photo."""
        return replace(as_photo(source, landmarks), id=id)


def _source(photo: Photo) -> Photo | Path:
    is_bare = photo.landmarks is None and not photo.metadata
    return Path(photo.source) if is_bare and isinstance(photo.source, str | os.PathLike) else photo
