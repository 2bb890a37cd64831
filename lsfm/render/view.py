"""One camera's view of a surface: its XYZ, normal and shaded images."""

from functools import cached_property

import numpy as np

from lsfm.geometry.surface import Surface
from lsfm.jit import kernel, plain
from lsfm.render.camera import Camera
from lsfm.render.raster import rasterise

# Lit from above, plain geometry shows dark eyes, nostrils and mouth as a photo does.
LIGHT_FROM_ABOVE = (0.0, 0.4, 0.92)


class View:
    """What a camera sees of a surface.

    Attributes
    ----------
    places : Places
        The place on the surface at each pixel.
    """

    def __init__(self, surface: Surface, camera: Camera) -> None:
        self.surface, self.camera = surface, camera
        self.places = rasterise(
            camera.project(surface.vertices),
            surface.triangles,
            (camera.pixels, camera.pixels),
            perspective=bool(np.isfinite(camera.distance)),
        )

    @cached_property
    def xyz(self) -> np.ndarray:
        """The point seen at each pixel, shape (height, width, 3); NaN for the background."""
        return self.surface.at(self.places)

    @cached_property
    def normals(self) -> np.ndarray:
        """Unit normals in the camera's frame, turned to face it; zero for the background."""
        smooth = self.surface.at(self.places, self.surface.normals)
        return _towards_camera(smooth, plain(self.camera.rotation))

    def shaded(self, light: tuple[float, float, float] = LIGHT_FROM_ABOVE) -> np.ndarray:
        """Return the bare geometry as a grey image of uint8; `light` is in the camera's frame."""
        lit = np.maximum(self.normals @ (np.array(light) / np.linalg.norm(light)), 0)
        return (255 * lit * lit).astype(np.uint8)


@kernel
def _towards_camera(normals: np.ndarray, axes: np.ndarray) -> np.ndarray:
    result = np.zeros(normals.shape)
    for row in range(normals.shape[0]):
        for column in range(normals.shape[1]):
            nx, ny, nz = normals[row, column, 0], normals[row, column, 1], normals[row, column, 2]
            length = np.sqrt(nx * nx + ny * ny + nz * nz)
            if length > 0:
                if axes[2, 0] * nx + axes[2, 1] * ny + axes[2, 2] * nz < 0:
                    length = -length
                for k in range(3):
                    along = axes[k, 0] * nx + axes[k, 1] * ny + axes[k, 2] * nz
                    result[row, column, k] = along / length
    return result
