"""The ``.mat`` files of the LSFM releases and of the Basel Face Model 2009."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lsfm.errors import LsfmError, ReadError
from lsfm.exchange.foreign import check_claims, completed, linear_fields, principal_axes
from lsfm.model.morphable import ColourModel, MorphableModel

LSFM_NAMES = ("mean", "components", "eigenvalues", "trilist")
BASEL_NAMES = ("shapeMU", "shapePC", "shapeEV", "tl")
OTHER_NAMES = (
    "n_training_samples", "cumulative_explained_variance", "landmarks", "in_millimetres",
    "keeps_size", "texMU", "texPC", "texEV",
)  # fmt: skip
MICROMETRES_PER_MM, FULL_COLOUR = 1000, 255
MAX_ARRAY_BYTES = (1 << 32) - 1000  # version 5, which is all that menpo3d reads


def read_matlab(path: Path) -> MorphableModel:
    """Read either kind, told apart by the names of its arrays."""
    arrays = _arrays(path, [*LSFM_NAMES, *BASEL_NAMES, *OTHER_NAMES])
    if all(name in arrays for name in BASEL_NAMES):
        return _basel(arrays)
    if lacking := [name for name in LSFM_NAMES if name not in arrays]:
        raise ReadError(f"it is no model of LSFM or Basel: it has no array {lacking[0]!r}")
    fields = linear_fields(arrays["mean"], arrays["components"].T, arrays["eigenvalues"])
    if "n_training_samples" in arrays:
        fields["n_samples"] = int(arrays["n_training_samples"].item()) or None
    shares = arrays.get("cumulative_explained_variance", np.empty(0)).ravel()
    if len(shares) == len(fields["variances"]) > 0 and 0 < shares[-1] <= 1.001:
        fields["total_variance"] = float(fields["variances"].sum() / shares[-1])
    is_ours = "in_millimetres" in arrays
    return completed(
        fields,
        arrays["trilist"],
        landmarks=arrays.get("landmarks") if is_ours else None,
        unit=("mm" if arrays["in_millimetres"].item() else "unknown") if is_ours else None,
        keeps_size=bool(arrays["keeps_size"].item()) if is_ours else None,
    )


def _arrays(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    if h5py.is_hdf5(path):  # MATLAB's version 7.3, with the axes in reverse
        with h5py.File(path, "r") as file:
            check_claims(file)
            return {name: np.asarray(file[name]).T for name in names if name in file}
    from scipy.io.matlab import MatReadError, loadmat

    try:
        return loadmat(path, appendmat=False, variable_names=names)
    except (MatReadError, MemoryError) as error:
        raise ValueError(repr(error)) from None


def _basel(arrays: Mapping[str, np.ndarray]) -> MorphableModel:
    def part(name: str, full: float) -> dict[str, Any]:
        mean, deviations = (arrays[name + n].astype(float).ravel() / full for n in ("MU", "EV"))
        return linear_fields(mean, arrays[f"{name}PC"].T, deviations**2)

    fields = part("shape", MICROMETRES_PER_MM)
    if "texPC" in arrays:
        fields["colour"] = ColourModel(**part("tex", FULL_COLOUR))
    # The triangles count from 1, and run clockwise.
    return completed(fields, arrays["tl"].astype(int)[:, [1, 0, 2]] - 1, unit="mm")


def write_matlab(path: Path, model: MorphableModel) -> None:
    """Write the shape model as the LSFM releases have it, but in the model's own unit."""
    from scipy.io import savemat

    rows, variances = principal_axes(model)
    if rows.nbytes > MAX_ARRAY_BYTES:
        raise LsfmError("a .mat file holds at most 4 GB of components; keep fewer")
    total = max(model.total_variance or 0, variances.sum()) or 1
    arrays = {
        "mean": model.mean.ravel(),
        "components": rows.T,
        "eigenvalues": variances,
        "cumulative_explained_variance": np.cumsum(variances) / total,
        "trilist": model.triangles,
        "n_training_samples": model.n_samples or 0,
        "in_millimetres": int(model.unit == "mm"),
        "keeps_size": int(model.keeps_size),
    }
    with path.open("wb") as file:
        savemat(file, arrays | ({} if model.landmarks is None else {"landmarks": model.landmarks}))
