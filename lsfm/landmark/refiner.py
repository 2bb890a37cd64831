"""Small convolutional networks that place landmarks on close-ups of the face and of an ear."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lsfm import scheme
from lsfm.template import DATA

REFINED = np.r_[7:10, 17 : scheme.N_LANDMARKS]  # the chin and all inside the outline
# On the left ear: the tragus, where the lobe meets the cheek, and where the rim leaves the temple.
EAR_POINTS = np.array([[70.52, -22.88, -63.0], [63.85, -47.0, -58.84], [71.32, -4.93, -61.45]])
CELL = 4  # pixels of the close-up per cell of a heat map

LAYERS = {  # channels in, channels out, kernel size, stride
    "to64": (6, 16, 4, 2),
    "to32": (16, 32, 3, 2),
    "at32": (32, 32, 3, 1),
    "to16": (32, 64, 3, 2),
    "at16": (64, 64, 3, 1),
    "to8": (64, 96, 3, 2),
    "at8a": (96, 96, 3, 1),
    "at8b": (96, 96, 3, 1),
    "from8": (96, 64, 1, 1),
    "up16": (64, 64, 3, 1),
    "from16": (64, 32, 1, 1),
    "up32": (32, 48, 3, 1),
    "head": (48, 0, 1, 1),  # a heat map per point
}


def network(maps: Any, layer: Callable[[str, Any], Any], doubled: Callable[[Any], Any]) -> Any:
    """Wire the layers into a U-net. The training script passes its own `layer` and `doubled`."""
    fine = layer("to32", layer("to64", maps))
    fine = fine + layer("at32", fine)
    middle = layer("to16", fine)
    middle = middle + layer("at16", middle)
    coarse = layer("to8", middle)
    coarse = coarse + layer("at8b", layer("at8a", coarse))
    middle = layer("up16", middle + doubled(layer("from8", coarse)))
    return layer("head", layer("up32", fine + doubled(layer("from16", middle))))


def refine(maps: np.ndarray, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the (column, row) of each point, and its heat map's width in pixels.

    `part` is ``"face"`` for the `REFINED` landmarks, or ``"ear"`` for the `EAR_POINTS`.
    """
    scores = network(
        maps, partial(_convolve, _weights(part)), lambda x: x.repeat(2, axis=0).repeat(2, axis=1)
    )
    rows, columns = np.indices(scores.shape[:2]).reshape(2, -1) * CELL + (CELL - 1) / 2
    scores = scores.reshape(len(rows), -1)
    heat = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    x, y, squared = np.array([columns, rows, columns**2 + rows**2]) @ (
        heat / heat.sum(axis=0, dtype=float)
    )
    return np.column_stack([x, y]), np.sqrt(np.maximum(squared - x * x - y * y, 0) / 2)


def _convolve(weights: dict[str, np.ndarray], name: str, image: np.ndarray) -> np.ndarray:
    size, stride, outputs = *LAYERS[name][2:], weights[name].shape[-1]
    border = (size - 1) // 2
    padded = np.pad(image, [(border, border), (border, border), (0, 0)])
    windows = sliding_window_view(padded, (size, size), axis=(0, 1))[::stride, ::stride]
    patches = windows.transpose(0, 1, 3, 4, 2).reshape(windows.shape[0] * windows.shape[1], -1)
    result = patches @ weights[name].reshape(-1, outputs) + weights[f"{name}_bias"]
    return (result if name == "head" else np.maximum(result, 0)).reshape(
        *windows.shape[:2], outputs
    )


@cache
def _weights(part: str) -> dict[str, np.ndarray]:
    with np.load(DATA / f"refiner_{part}.npz") as file:
        return {name: values.astype(np.float32) for name, values in file.items()}
