"""Numbers to take away for each registered scan."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from lsfm.analysis.anthropometry import face_distances
from lsfm.analysis.batches import Meshes, projected, warn_of_failures
from lsfm.errors import LsfmError
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import centroid_size
from lsfm.geometry.surface import Surface
from lsfm.io.registered import Registered, read_registered
from lsfm.io.tables import beside
from lsfm.mesh import Mesh
from lsfm.model.mixture import MixtureModel
from lsfm.model.morphable import MorphableModel, Projection
from lsfm.template import face_frame
from lsfm.units import millimetres

UNUSUAL_Z = 2.0


def measure(model: MorphableModel, meshes: Meshes) -> Iterator[dict[str, Any]]:
    """Yield a row of numbers for each registered mesh; docs/clinical.md lists the columns.

    Parameters
    ----------
    model : MorphableModel
    meshes : iterable of Mesh or path, or a folder
        One that cannot be read or is not registered gets a last row with the status ``failed``,
        as does each failed scan of a run folder.

    Examples
    --------
    >>> table = pandas.DataFrame(measure(model, "out"))  # doctest: +SKIP
    """
    whitening = np.linalg.pinv(model.colouring(), rcond=1e-4)
    is_face = face_frame(model.landmarks) is not None
    meshes = read_registered(meshes) if isinstance(meshes, str | os.PathLike) else meshes
    failures: dict[str, str] = {}
    for batch, projections in projected(model, meshes, failures):
        nearest = model.joined.offsets(np.array([p.coefficients for p in projections]))
        for mesh, projection, offsets in zip(batch, projections, nearest):
            identity, expression = np.split(projection.coefficients, [model.n_components])
            status = {"status": "ok", "reason": ""}
            status |= {name: mesh.measures[name] for name in status if name in mesh.measures}
            row: dict[str, Any] = _sizes(mesh, projection, model.joined.mean + offsets)
            row["mahalanobis"] = float(lengths(whitening @ identity))
            row |= _against_norm(model, mesh)
            if is_face and (points := model.landmarks_on(mesh.vertices)) is not None:
                surface = Surface(mesh.vertices, model.triangles)
                row |= face_distances(points, surface, millimetres(mesh.unit))
            if isinstance(model, MixtureModel):
                row |= {f"p_{name}": p for name, p in model.probabilities_at(identity).items()}
            for prefix, scores in (("score", identity), ("expression", expression)):
                row |= {f"{prefix}_{i}": score for i, score in enumerate(scores.tolist(), 1)}
            own = {"id": mesh.id, **status}
            yield own | beside(mesh.metadata, own | row) | row
    warn_of_failures(failures)
    failures |= meshes.failed if isinstance(meshes, Registered) else {}
    yield from ({"id": id, "status": "failed", "reason": text} for id, text in failures.items())


def _sizes(mesh: Mesh, projection: Projection, nearest: np.ndarray) -> dict[str, float]:
    to_mm = millimetres(mesh.unit)
    size = to_mm * centroid_size(mesh.vertices)
    residual = lengths(projection.to_model.inverse()(nearest) - mesh.vertices).mean()
    return {
        "size_mm": size,
        "centroid_size_mm": size * len(mesh.vertices) ** 0.5,
        "residual_mm": float(to_mm * residual),
    }


def _against_norm(model: MorphableModel, mesh: Mesh) -> dict[str, Any]:
    if model.norm is None:
        return {}
    try:
        scores = model.norm.z_scores(mesh)
    except LsfmError as error:
        return {"z_rms": np.nan, "z_unusual": np.nan, "z_note": str(error)}
    scores = scores[np.isfinite(scores)]
    return {
        "z_rms": float(np.sqrt(np.mean(scores**2))),
        "z_unusual": float(np.mean(np.abs(scores) > UNUSUAL_Z)),
        "z_note": "",
    }
