"""The frontal view of a fitted photo."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from lsfm.errors import LsfmError
from lsfm.geometry.measure import interpolate
from lsfm.io.textures import png_bytes
from lsfm.jit import kernel
from lsfm.photo.crops import Window, sample
from lsfm.photo.overlay import colour_sources
from lsfm.render.camera import Camera
from lsfm.render.raster import rasterise

if TYPE_CHECKING:
    from lsfm.photo.fit import PhotoFit

SPAN, TARGET = 200.0, np.array([0.0, 10.0, 0.0])  # working mm: from hairline to chin, with room
MOST_PIXELS = 4096
HIDDEN_GREY = 128
FEATHER = 0.05  # of the picture's side, over which the two halves of a filled face blend


@dataclass(frozen=True, eq=False, repr=False)
class Frontal:
    """A face seen from the front. ``np.asarray`` of it is its `image`.

    Attributes
    ----------
    image : ndarray of uint8, shape (size, size, 3)
        Black around the face.
    mask : ndarray of bool, shape (size, size)
        The face, with its mouth and any other hole of the mesh.
    occluded : ndarray of bool, shape (size, size)
        The parts of it that the photo does not show, whether or not they were filled.
    vertices : ndarray, shape (n_vertices, 2)
        Each vertex's column and row.
    """

    image: np.ndarray
    mask: np.ndarray
    occluded: np.ndarray
    vertices: np.ndarray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.image, dtype)

    def _repr_png_(self) -> bytes:
        return png_bytes(self.image)

    def __repr__(self) -> str:
        return f"Frontal({len(self.image)} px, {self.occluded[self.mask].mean():.0%} occluded)"


def frontal_camera(size: int) -> Camera:
    """Return the camera of every frontal view, in the working frame."""
    return Camera(np.eye(3), TARGET, SPAN, size)


def check_size(size: int) -> None:
    """Raise unless a frontal view can have this side."""
    if not isinstance(size, int | np.integer) or not 16 <= size <= MOST_PIXELS:
        raise LsfmError(f"a frontal view has 16 to {MOST_PIXELS} pixels a side, not {size}")


def frontalise(fit: PhotoFit, size: int, fill: bool) -> Frontal:
    """Give each frontal pixel its point in 3D, and that point its colour in the photo."""
    check_size(size)
    photo, triangles = fit.photo.pixels(), fit.shape.triangles
    front = frontal_camera(size).project(fit.upright(fit.shape.vertices))
    places = rasterise(front, triangles, (size, size), perspective=False)
    source = interpolate(colour_sources(fit), triangles, *places)
    regions = ndimage.label(np.pad(places.triangle < 0, 1, constant_values=True))[0]
    mask = regions[1:-1, 1:-1] != regions[0, 0]
    _bridge(source, mask)

    image, inside = np.zeros((size, size, 3), np.float32), np.flatnonzero(mask)
    points = source.reshape(-1, 3).take(inside, axis=0)[:, :2]
    image.reshape(-1, 3)[inside] = sample(photo, Window.around(points, size), points)
    occluded = source[..., 2] < 0.5
    if fill and occluded.any():
        _mirror(image, occluded, mask)
    else:
        image[occluded] = HIDDEN_GREY
    return Frontal((image + 0.5).astype(np.uint8), mask, occluded, front[:, :2])


def _mirror(image: np.ndarray, occluded: np.ndarray, mask: np.ndarray) -> None:
    """Blend the other half in where it was seen. What neither shows takes the nearest colour."""
    width = max(round(FEATHER * len(image)) | 1, 3)
    seen = mask & ~occluded
    # The fit's outline is a little off, so what lies just beside a hidden part is in doubt too.
    hidden = ndimage.maximum_filter(occluded & seen[:, ::-1], width).astype(np.float32)
    doubt = ndimage.uniform_filter(hidden, width)
    share = np.where(occluded, 1, doubt * (1 - doubt[:, ::-1])) * seen[:, ::-1]
    rows, columns = np.nonzero(share > 1e-3)
    own = image[rows, columns]
    image[rows, columns] = own + share[rows, columns, None] * (image[rows, -1 - columns] - own)
    _extend_rows(image, mask, seen | (mask & seen[:, ::-1]))


@kernel
def _bridge(values: np.ndarray, mask: np.ndarray) -> None:
    """Interpolate down each column across the NaN inside the mask, such as an open mouth."""
    for column in range(values.shape[1]):
        above = 0
        for row in range(values.shape[0]):
            if not np.isnan(values[row, column, 0]):
                if row > above + 1 and mask[above + 1, column] and mask[above, column]:
                    for between in range(above + 1, row):
                        share = (between - above) / (row - above)
                        for k in range(values.shape[2]):
                            top, bottom = values[above, column, k], values[row, column, k]
                            values[between, column, k] = top + share * (bottom - top)
                above = row


@kernel
def _extend_rows(image: np.ndarray, mask: np.ndarray, known: np.ndarray) -> None:
    """Give each unknown pixel of the mask the colour of the nearest known one in its row."""
    width = image.shape[1]
    for row in range(image.shape[0]):
        for column in range(width):
            if mask[row, column] and not known[row, column]:
                for k in range(3):  # for a row with nothing seen, such as one under the chin
                    has_above = row > 0 and mask[row - 1, column]
                    image[row, column, k] = image[row - 1, column, k] if has_above else HIDDEN_GREY
                for step in range(2, 2 * width):
                    other = column + step // 2 * (1 if step % 2 else -1)
                    if 0 <= other < width and known[row, other]:
                        for k in range(3):
                            image[row, column, k] = image[row, other, k]
                        break
