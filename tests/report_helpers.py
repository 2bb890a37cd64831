"""A model and a run that have everything that a page can show."""

from dataclasses import replace
from functools import cache

import numpy as np
from helpers import registered_faces, true_places

import lsfm
from lsfm.model.linear import LinearModel
from lsfm.pipeline.outcome import Outcome
from lsfm.report.pictures import jpeg_bytes
from lsfm.simulate.head import load_head
from lsfm.simulate.paint import paint

NASTY = "</script><img src=x onerror=alert(1)>\"'"


@cache
def face_model():
    """Return a model with colour, an expression, a norm by age, and two groups."""
    rng, head, template = np.random.default_rng(0), load_head(), lsfm.face_template("low")
    places, faces = true_places(template), []
    skins = [head.mean.at(places, paint(head, tone, rng)) for tone in (0.1, 0.5, 0.9)]
    for index, age in enumerate(np.linspace(3, 70, 24)):
        colours = np.tensordot(rng.dirichlet([1, 1, 1]), skins, 1)
        facts = {"age": age, "site": ["north", NASTY][index % 2]}
        face = registered_faces(1, rng, (age, age))[0]
        faces.append(face.replace(id=f"person_{index}", colours=colours, metadata=facts))
    model = lsfm.NormBuilder("age", builder=lsfm.BespokeBuilder("site")).build(faces)
    jaw = np.outer(np.minimum(template.vertices[:, 1] - template.landmarks[30, 1], 0), [0, 1, 0])
    expression = LinearModel(mean=0 * jaw, components=[jaw / np.linalg.norm(jaw)], variances=[2e4])
    landmarks = lsfm.Landmarker()(model.instance()).landmarks
    return replace(model, expression=expression, landmarks=landmarks)


@cache
def plain_jpeg():
    return jpeg_bytes(np.full((20, 60, 3), 120, np.uint8))


def nasty_scans(n, share_lost, length=1):
    """Return outcomes whose size is their number, with markup wherever text can be."""
    return [
        Outcome(
            f"{NASTY}{index}",
            *(("failed", NASTY * length) if index < share_lost * n else ("ok", "")),
            unit="mm",
            measures={"quality": index * 7 % n / n, "size_mm": float(index) if index else np.nan},
            metadata={
                f"{k}{NASTY}": f"{index % 3}{NASTY * length}" for k in range(length // 5 + 1)
            },
        )
        for index in range(n)
    ]
