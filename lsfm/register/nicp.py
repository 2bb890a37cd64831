"""The default registration."""

import numpy as np

from lsfm import scheme
from lsfm.cache import Arrays, cached_arrays
from lsfm.deform.coarse import CoarseFit, Stage, coarse_arrays, with_modes
from lsfm.deform.face import UNITS, ear_modes, face_arrays, on_bundled_head
from lsfm.deform.lift import lift, lift_arrays
from lsfm.deform.target import Target, is_exposed
from lsfm.register.alignment import Alignment
from lsfm.register.base import Fitted, Registration, TemplateLike
from lsfm.register.fine import fine_arrays, settle
from lsfm.register.lips import lip_arrays, mend_lips
from lsfm.register.prepared import PreparedTemplate

N_SAMPLES = 1000
CLOSING = 0.4  # of the blink unit: beyond this the lids count as shut
STAGES = (Stage(3.0, 3), Stage(0.6, 3))


class NICP(Registration):
    """Non-rigid ICP in two parts: a smooth bend, then a close fit on a sparse solver.

    The bend is Gaussian-process regression on a thousand samples, guided by the landmarks, with
    expression units where the template is a face. It fixes the correspondence and fills holes.
    The close fit moves every vertex along the scan's normal. All that depends on the template alone
    is computed once and cached. `AmbergNICP` is the method of Booth et al. as published.

    Parameters
    ----------
    template : Mesh, path, or {"high", "medium", "low"}
        One's own template, in any unit and with any landmarks, or the bundled face at about
        53,000, 13,000 or 3,300 vertices.

    Examples
    --------
    >>> registered = NICP()(read_mesh("scan.obj"))  # doctest: +SKIP
    """

    def __init__(self, template: TemplateLike = "high") -> None:
        self.template = template

    def fit_template(
        self, template: PreparedTemplate, target: Target, alignment: Alignment
    ) -> Fitted:
        arrays = template.extra(_set_up)
        fit = CoarseFit(arrays)
        bend = fit(target, alignment.landmarks, alignment.noise, STAGES)
        vertices = template.surface.vertices + lift(arrays, bend.smooth[: len(fit.samples)])
        nearest_sample, trusted = arrays["lift_index"][:, 0], arrays["vertex_exposed"]
        if template.is_face:
            for unit in np.flatnonzero(bend.expression):
                vertices += np.float32(bend.expression[unit]) * arrays["vertex_units"][unit]
            if bend.expression[UNITS.index("eyeBlink")] > CLOSING:
                _draw_forward(
                    vertices, arrays["vertex_lids"][trusted[arrays["vertex_lids"]]], target
                )
            trusted = trusted & ~(arrays["vertex_hair"] & bend.on_hair[nearest_sample])
        mend_lips(arrays, vertices, target, settled=False)
        hints = bend.matches.places.triangle[nearest_sample]
        vertices, hints = settle(
            arrays, vertices, template.surface.triangles, target, hints, trusted
        )
        mend_lips(arrays, vertices, target, settled=True)
        return Fitted(vertices, hints, trusted)


def _draw_forward(vertices: np.ndarray, lids: np.ndarray, target: Target) -> None:
    """Lay the skin over the eyes on the scan's closed lids, so that none is tucked behind them."""
    ahead = np.array([0.0, 0, 1])
    hits = target.surface.at(target.surface.cast(vertices[lids] + 8 * ahead, -ahead, 8.0))
    vertices[lids, 2] = np.fmax(vertices[lids, 2], hits[:, 2])


def _set_up(template: PreparedTemplate) -> Arrays:
    def compute() -> Arrays:
        surface, landmarks = template.surface, template.landmarks
        features = landmarks[template.numbers >= scheme.NOSE[0]] if template.is_face else landmarks
        arrays = coarse_arrays(surface, landmarks, features, N_SAMPLES, template.is_face)
        fit = CoarseFit(arrays)
        if template.is_face:
            on_head = (
                surface.vertices
                if template.is_bundled
                else on_bundled_head(surface, fit, template.numbers)
            )
            arrays |= face_arrays(surface, on_head, arrays)
            arrays |= with_modes(arrays, ear_modes(surface, on_head, arrays))
            arrays |= lip_arrays(surface, arrays.pop("lip_side"))
        arrays["vertex_exposed"] = is_exposed(surface, surface.vertices, surface.normals, np.inf)
        return (
            arrays
            | lift_arrays(fit.samples, surface.vertices)
            | fine_arrays(surface, template.areas)
        )

    return cached_arrays(f"nicp {template.key}", compute)
