"""Numbers to take away for each registered scan."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from lsfm.analysis.batches import Meshes, projected, warn_of_failures
from lsfm.errors import LsfmError
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import centroid_size
from lsfm.io.meshes import as_mesh
from lsfm.io.registered import Registered, read_registered
from lsfm.io.tables import beside
from lsfm.mesh import Mesh
from lsfm.model.mixture import MixtureModel
from lsfm.model.morphable import MorphableModel, Projection
from lsfm.scheme import N_LANDMARKS
from lsfm.template import face_frame
from lsfm.units import millimetres, unit_of_landmarks

# Farkas's straight-line distances, between the nearest of the 68 points.
DISTANCES = {
    "face_height": (27, 8),  # n-gn
    "lower_face_height": (33, 8),  # sn-gn
    "intercanthal_width": (39, 42),  # en-en
    "biocular_width": (36, 45),  # ex-ex
    "right_eye_length": (36, 39),  # ex-en
    "left_eye_length": (42, 45),
    "nose_height": (27, 33),  # n-sn
    "nose_length": (27, 30),  # n-prn
    "nose_protrusion": (33, 30),  # sn-prn
    "nose_base_width": (31, 35),  # sbal-sbal
    "mouth_width": (48, 54),  # ch-ch
    "philtrum_length": (33, 51),  # sn-ls
    "philtrum_width": (50, 52),  # cph-cph
    "upper_lip_height": (33, 62),  # sn-sto
    "upper_vermilion_height": (51, 62),  # ls-sto
    "lower_vermilion_height": (66, 57),  # sto-li
}
UNUSUAL_Z = 2.0


def anthropometry(mesh: Mesh) -> dict[str, float]:
    """Return the usual distances of a face that has its 68 landmarks, in millimetres.

    They are NaN where a landmark is missing or the unit is unknown.
    """
    mesh = as_mesh(mesh)
    if mesh.landmarks is None or len(mesh.landmarks) != N_LANDMARKS:
        raise LsfmError("anthropometry needs the 68 landmarks; run Landmarker first")
    if face_frame(mesh.landmarks) is None:
        raise LsfmError("anthropometry needs the 68 landmarks in iBUG order")
    return _distances(mesh.landmarks, millimetres(mesh.unit or unit_of_landmarks(mesh.landmarks)))


def _distances(points: np.ndarray, to_mm: float) -> dict[str, float]:
    return {
        f"{name}_mm": float(to_mm * lengths(points[a] - points[b]))
        for name, (a, b) in DISTANCES.items()
    }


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
                row |= _distances(points, millimetres(mesh.unit))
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
