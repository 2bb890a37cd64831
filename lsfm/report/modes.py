"""Still pictures of a model's mean and components."""

import numpy as np

from lsfm.model.morphable import MorphableModel
from lsfm.report.pictures import PIXELS, SOFT, camera_on, mesh_picture, painted, view_of

DEVIATIONS = (-3, 3)
COLOUR_DEVIATIONS = (-2, 2)  # further out, skin is clipped to black or white
YAW = -20


def mean_picture(model: MorphableModel, pixels: int = PIXELS) -> np.ndarray:
    """Return the mean, in colour if the model has any."""
    mean = model.instance()
    return painted(view_of(mean, YAW, pixels), mean.colours, SOFT)


def shape_modes(model: MorphableModel, count: int) -> list[np.ndarray]:
    """Return each of the first components of shape at both `DEVIATIONS`, side by side."""
    camera = camera_on(model.instance(), YAW, zoom=0.88)
    return [
        np.hstack([mesh_picture(model.instance(way * step), camera) for way in DEVIATIONS])
        for step in np.eye(min(count, model.n_components))
    ]


def colour_modes(model: MorphableModel, count: int) -> list[np.ndarray]:
    """Return the same for colour, on the mean shape."""
    if model.colour is None:
        return []
    view = view_of(model.instance(), YAW)
    return [
        np.hstack(
            [painted(view, model.colour.instance(way * step), SOFT) for way in COLOUR_DEVIATIONS]
        )
        for step in np.eye(min(count, model.colour.n_components))
    ]
