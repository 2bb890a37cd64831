"""How a face is framed and drawn for the detectors. Training and detection share all of it.

A `frame` is the similarity from the bundled head's millimetres to a scan, so a face fills its
picture equally whatever its size or unit.
"""

import numpy as np

from lsfm.geometry.procrustes import Similarity
from lsfm.render.camera import Camera, turn
from lsfm.render.view import View

# The bundled predictor and networks were trained on this framing; a change needs them retrained.
FACE_CENTRE = np.array([0.0, -32.0, 12.0])
PORTRAIT_SPAN = 230.0
PORTRAIT_PIXELS = 192
PORTRAIT_DISTANCE = 700.0
FACE_BOX_SPAN = 135.0  # the width of the box that dlib's face detector draws on the bundled head
CLOSE_UP_SPAN = 150.0
CLOSE_UP_PIXELS = 128
EAR_CENTRE = np.array([66.0, -24.0, -58.0])
EAR_SPAN = 96.0
EAR_PIXELS = 64


def portrait_camera(
    frame: Similarity, yaw: float = 0, pitch: float = 0, pixels: int = PORTRAIT_PIXELS
) -> Camera:
    """Return a perspective camera that shows the whole face, from `yaw` and `pitch` in degrees."""
    rotation = turn(yaw, pitch) @ frame.rotation.T
    span, distance = PORTRAIT_SPAN * frame.scale, PORTRAIT_DISTANCE * frame.scale
    return Camera(rotation, frame(FACE_CENTRE), span, pixels, distance)


def face_box(pixels: int) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of the face in a portrait of this width."""
    margin = round(pixels * (1 - FACE_BOX_SPAN / PORTRAIT_SPAN) / 2)
    return margin, margin, pixels - 1 - margin, pixels - 1 - margin


def close_up_camera(frame: Similarity, yaw: float = 0, pitch: float = 0) -> Camera:
    """Return a parallel camera on the face from brows to chin."""
    rotation = turn(yaw, pitch) @ frame.rotation.T
    return Camera(rotation, frame(FACE_CENTRE), CLOSE_UP_SPAN * frame.scale, CLOSE_UP_PIXELS)


def ear_camera(frame: Similarity, side: int, yaw: float = 0, pitch: float = 0) -> Camera:
    """Return a parallel camera on the left (1) or right (-1) ear. The right is seen in a mirror."""
    mirror = np.diag([side, 1, 1])
    rotation = turn(80 + yaw, pitch) @ mirror @ frame.rotation.T
    return Camera(rotation, frame(mirror @ EAR_CENTRE), EAR_SPAN * frame.scale, EAR_PIXELS)


def close_up_maps(view: View, colours: np.ndarray | None) -> np.ndarray:
    """Return what the refiner looks at, shape (height, width, 6), in float32.

    The channels are two of the normal, depth, where there is surface, brightness and redness.
    Depth and colour are relative to the middle of the face, so skin tone and exposure drop out.
    Without `colours`, an image of shape (height, width, 3), the last two are zero.
    """
    camera, seen = view.camera, view.places.triangle >= 0
    middle = (slice(camera.pixels // 4, -camera.pixels // 4, 2),) * 2
    depth = (view.xyz - camera.target) @ camera.rotation[2] * (4 / camera.span)
    channels = [view.normals[..., 0] * 2, view.normals[..., 1] * 2, depth, seen - 1.0]
    if colours is None:
        channels += [np.zeros(seen.shape)] * 2
    else:
        red, green, blue = np.log(colours + 0.04).transpose(2, 0, 1)
        channels += [(red + green + blue) * 0.7, (red - green) * 5]
    maps = np.dstack(channels).astype(np.float32)
    for channel in (2, 4, 5):
        known = maps[(*middle, channel)][np.isfinite(maps[(*middle, channel)])]
        maps[..., channel] -= np.median(known) if known.size else 0
    return np.clip(np.nan_to_num(maps, copy=False), -3, 3)
