"""Photos as users have them: files, folders and arrays of any depth."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lsfm.errors import LsfmError, ReadError
from lsfm.io.files import PathLike
from lsfm.io.landmarks import read_landmarks
from lsfm.io.textures import IMAGE_SUFFIXES, rgb_pixels
from lsfm.photo.points import as_points

PHOTO_SUFFIXES = (*IMAGE_SUFFIXES, ".pgm", ".ppm", ".jfif", ".gif", ".avif", ".heic")
MOST_PIXELS = 150_000_000
BACKDROP = 128  # the grey that shows through a transparent picture


@dataclass(frozen=True, eq=False, repr=False)
class Photo:
    """A picture of a face, its landmarks, or both.

    Parameters
    ----------
    source : path, ndarray, Pillow image or None
        A file is read only when `pixels` asks for it. An array is grey, RGB or RGBA, of uint8,
        uint16, or floats from 0 to 1.
    landmarks : array_like of shape (k, 2), or path, optional
        Pixels as x, y from 0, with y down, in the picture as a viewer shows it. A missing point is
        a row of NaN. Without any, they are detected.
    id : str, optional
    metadata : mapping, optional
        Anything about the picture, such as ``subject``.
    """

    source: Any = None
    landmarks: Any = None
    id: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def pixels(self) -> np.ndarray:
        """Return the picture upright, as RGB of uint8 with shape (height, width, 3)."""
        if self.source is None:
            raise LsfmError("this needs the picture, but only landmarks were given")
        if isinstance(self.source, str | os.PathLike):
            return _read_pixels(Path(self.source))
        return _from_array(self.source) if isinstance(self.source, np.ndarray) else _of(self.source)

    def points(self) -> np.ndarray | None:
        """Return the given landmarks, shape (k, 2), or None."""
        given = self.landmarks
        if isinstance(given, frozenset):  # all the files of a folder that have its ID
            given, *others = sorted(given)
            if others:
                raise LsfmError(f"it has several landmark files: {given.name}, {others[0].name}")
        if isinstance(given, str | os.PathLike):
            given = read_landmarks(given)
        return None if given is None else as_points(given)

    def loaded(self) -> Photo:
        """Return the photo with its files read."""
        image = None if self.source is None else self.pixels()
        return Photo(image, self.points(), self.id, self.metadata)

    def __repr__(self) -> str:
        facts = [repr(self.id)] * bool(self.id) + ["picture"] * (self.source is not None)
        return f"Photo({', '.join(facts + ['landmarks'] * (self.landmarks is not None))})"


def as_photo(item: Any, landmarks: Any = None) -> Photo:
    """Return a path, picture, array of landmarks or fit as a `Photo`, without reading anything."""
    item = getattr(item, "photo", item)
    if isinstance(item, str | os.PathLike):
        item = Photo(item, id=Path(item).stem)
    elif isinstance(item, np.ndarray) and item.ndim == 2 and item.shape[1] == 2:
        item = Photo(landmarks=item)
    elif not isinstance(item, Photo):
        item = Photo(item)
    return item if landmarks is None else replace(item, landmarks=landmarks)


def read_photo(path: PathLike, landmarks: Any = None) -> Photo:
    """Read a picture, turned as its EXIF data say, with `landmarks` from an array or a file.

    Raises
    ------
    ReadError
        With the file's name and the cause.
    """
    return as_photo(path, landmarks).loaded()


def _read_pixels(path: Path) -> np.ndarray:
    from PIL import Image

    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            return _of(image)
    except Image.DecompressionBombError:
        cause = f"it is larger than the limit of {MOST_PIXELS // 10**6} megapixels"
    except Image.UnidentifiedImageError:
        cause = "it is not a picture that Pillow reads; save it as JPEG or PNG"
    except (OSError, ValueError, SyntaxError) as error:  # Pillow's words for a damaged file
        cause = getattr(error, "strerror", None) or str(error)
    raise ReadError(f"cannot read {path.name}: {cause}")


def _of(image: Any) -> np.ndarray:
    from PIL import Image, ImageOps

    if not isinstance(image, Image.Image):
        raise LsfmError(f"a photo is a path, an array or a picture, not a {type(image).__name__}")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return _from_array(np.asarray(image))
    if image.has_transparency_data:
        return _from_array(np.asarray(image.convert("RGBA")))
    return rgb_pixels(image)


def _from_array(array: np.ndarray) -> np.ndarray:
    layers = np.atleast_3d(array)
    if array.ndim not in (2, 3) or layers.shape[2] > 4 or not array.size:
        raise LsfmError(f"a picture has shape (height, width[, 3 or 4]), not {array.shape}")
    if layers.dtype == np.uint8 and layers.shape[2] == 3:
        return layers
    colour = np.nan_to_num(layers[..., : 3 if layers.shape[2] > 2 else 1].astype(np.float32))
    colour *= 255 / _white(colour, layers.dtype)
    if layers.shape[2] in (2, 4):
        opacity = layers[..., -1:] / np.float32(_white(layers[..., -1], layers.dtype))
        colour = BACKDROP + opacity * (colour - BACKDROP)
    pixels = np.clip(colour + 0.5, 0, 255).astype(np.uint8)
    return pixels if pixels.shape[2] == 3 else np.repeat(pixels, 3, axis=2)


def _white(values: np.ndarray, dtype: np.dtype) -> float:
    """Return the value of white. Cameras often fill only 10 to 14 of 16 bits."""
    brightest = float(values.max())
    if dtype.kind in "fb" and brightest < 2:
        return 1.0
    return next((2.0**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits), brightest)
