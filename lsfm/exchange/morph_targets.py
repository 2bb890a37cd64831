"""A model as GLB, with a morph target per component, for Blender and the web."""

from pathlib import Path

import numpy as np

from lsfm.errors import LsfmError
from lsfm.geometry.measure import vertex_normals
from lsfm.io.glb_writer import Glb
from lsfm.model.morphable import MorphableModel

METRES_PER_MM = 0.001
MAX_GLB_BYTES = (1 << 32) - (1 << 26)  # its sizes have 32 bits


def write_morph_targets(path: Path, model: MorphableModel) -> None:
    """Write the mean in its colours. A target's weight is a coefficient in standard deviations."""
    parts = {"shape": model} | ({"expression": model.expression} if model.expression else {})
    if sum(part.components.nbytes for part in parts.values()) > MAX_GLB_BYTES:
        raise LsfmError("a GLB file holds at most 4 GB of components; keep fewer")
    glb = Glb()
    attributes = {"POSITION": glb.vectors(model.mean)}
    if len(model.triangles):
        normals = vertex_normals(model.mean, model.triangles)
        has_length = np.linalg.norm(normals, axis=1, keepdims=True) > 0.5
        attributes["NORMAL"] = glb.vectors(np.where(has_length, normals, [0, 0, 1]))
    if model.colour is not None:
        attributes["COLOR_0"] = glb.vectors(_linear_light(model.colour.instance()))
    targets = {
        f"{name}_{index:03d}": {"POSITION": glb.vectors(component * np.sqrt(variance))}
        for name, part in parts.items()
        for index, (component, variance) in enumerate(zip(part.components, part.variances))
    }
    mesh: dict = {"name": "model", "primitives": [glb.primitive(attributes, model.triangles)]}
    if targets:
        mesh["primitives"][0]["targets"] = list(targets.values())
        mesh |= {"weights": [0] * len(targets), "extras": {"targetNames": list(targets)}}
    # A scene is in metres; scaling the node leaves the model's own numbers in the file.
    scale = {"scale": [METRES_PER_MM] * 3} if model.unit == "mm" else {}
    path.write_bytes(glb.finished(mesh, name="model", **scale))


def _linear_light(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
