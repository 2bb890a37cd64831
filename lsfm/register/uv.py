"""Correspondence in a cylindrical UV space (Booth et al., section 5.1)."""

from collections.abc import Callable

import numpy as np

from lsfm import scheme
from lsfm.deform.target import Target
from lsfm.geometry.cleaning import clean
from lsfm.geometry.images import blurred, pixel_grid, sample_image
from lsfm.geometry.measure import lengths
from lsfm.geometry.surface import Places, Surface
from lsfm.register import cylinder
from lsfm.register.alignment import Alignment
from lsfm.register.base import Fitted, Registration, TemplateLike
from lsfm.register.flow import optical_flow
from lsfm.register.prepared import PreparedTemplate
from lsfm.render.unwrap import to_pixels, unwrap
from lsfm.simulate.head import load_head
from lsfm.simulate.paint import paint
from lsfm.template import face_landmarks

WINDOW, SIZE = (-1.75, 1.75, -125.0, 95.0), (221, 281)  # about a millimetre per pixel
LEAP = 20.0  # working mm from the template: a ray that hits further away fell through a hole
DETAIL_PIXELS = 8  # the flow compares what is finer than this, so size and skin tone drop out


class UVThinPlateSpline(Registration):
    """Unroll scan and template on a cylinder, and warp one map to the other by the landmarks.

    Vertices that a cylinder does not show, such as those in the nostrils and under the chin, follow
    their neighbours and are marked as not observed if that leaves them off the scan.

    Parameters
    ----------
    template : Mesh, path, or {"high", "medium", "low"}
        A face; see `NICP`.
    smoothing : float
        How far the spline may miss a landmark. With 0 it passes through them all.
    """

    def __init__(self, template: TemplateLike = "high", *, smoothing: float = 100.0) -> None:
        self.template = template
        self.smoothing = smoothing

    def fit_template(
        self, template: PreparedTemplate, target: Target, alignment: Alignment
    ) -> Fitted:
        known = cylinder.usable_landmarks(template, alignment, type(self).__name__)
        warp = cylinder.spline(
            template.landmarks[known],
            alignment.landmarks[known],
            self.smoothing * alignment.noise[known] ** 2,
        )
        rest = template.surface.vertices
        places = cylinder.look_up(target.surface, warp(self._before_spline(template, target, warp)))
        points = target.surface.at(places)
        found = template.extra(cylinder.on_the_map) & (lengths(points - rest) < LEAP)
        return Fitted(cylinder.filled_in(template, points, found), places.triangle)

    def _before_spline(
        self, template: PreparedTemplate, target: Target, warp: Callable
    ) -> np.ndarray:
        return cylinder.to_map(template.surface.vertices)


class UVOpticalFlow(UVThinPlateSpline):
    """`UVThinPlateSpline`, refined by TV-L1 optical flow on the radius and the texture.

    A template without colour is compared in the colours of an average simulated face.

    Parameters
    ----------
    template, smoothing
        See `UVThinPlateSpline`.
    attachment : float
        The weight of the images against the smoothness of the flow.
    texture_weight : float
        The weight of colour against that of shape. With 0, only shape counts.
    """

    def __init__(
        self,
        template: TemplateLike = "high",
        *,
        smoothing: float = 100.0,
        attachment: float = 0.6,
        texture_weight: float = 1.0,
    ) -> None:
        super().__init__(template, smoothing=smoothing)
        self.attachment = attachment
        self.texture_weight = texture_weight

    def _before_spline(
        self, template: PreparedTemplate, target: Target, warp: Callable
    ) -> np.ndarray:
        weights = np.array([1, self.texture_weight, self.texture_weight])
        moving = _warped(_maps(target.surface, target.scan.colours_at), warp)
        flow = optical_flow(
            _detail(template.extra(_reference_maps)) * weights,
            _detail(moving) * weights,
            self.attachment,
        )
        pixels = _pixels(cylinder.to_map(template.surface.vertices))
        return _from_pixels(pixels + sample_image(blurred(flow, 2), pixels))


def _maps(surface: Surface, colours_at: Callable[[Places], np.ndarray]) -> np.ndarray:
    """Return the radius, brightness and redness at each pixel of the unrolled surface."""
    coordinates = cylinder.to_cylinder(surface.vertices)
    places = unwrap(coordinates, surface.triangles, WINDOW, SIZE)
    red, green, blue = np.log(colours_at(places) + 0.04).transpose(2, 0, 1)
    return np.dstack(
        [surface.at(places, coordinates)[..., 2], (red + green + blue) / 3, 3 * (red - green)]
    )


def _reference_maps(template: PreparedTemplate) -> np.ndarray:
    maps = _maps(template.surface, clean(template.mesh).colours_at)
    if not template.mesh.has_colour:
        head, rng = load_head(), np.random.default_rng(0)
        colours = np.mean([paint(head, 0.3, rng) for _ in range(16)], axis=0)
        inner = np.flatnonzero(np.isin(template.numbers, scheme.INNER))[-len(scheme.INNER) :]
        to_head = cylinder.spline(
            template.landmarks[inner], face_landmarks()[template.numbers[inner]]
        )
        painted = _warped(_maps(head.mean, lambda places: head.mean.at(places, colours)), to_head)
        maps[..., 1:] = painted[..., 1:] + 0 * maps[..., :1]
    return maps


def _detail(maps: np.ndarray) -> np.ndarray:
    return maps - blurred(maps, DETAIL_PIXELS)


def _warped(maps: np.ndarray, warp: Callable) -> np.ndarray:
    return sample_image(maps, _pixels(warp(_from_pixels(pixel_grid(SIZE))))).reshape(maps.shape)


def _pixels(uv: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(to_pixels(uv / [cylinder.NOMINAL_RADIUS, 1], WINDOW, SIZE))


def _from_pixels(pixels: np.ndarray) -> np.ndarray:
    origin, unit = _pixels(np.array([[0.0, 0], [1, 1]]))
    return (pixels - origin) / (unit - origin)
