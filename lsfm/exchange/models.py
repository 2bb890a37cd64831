"""Reading and writing models in every format."""

from pathlib import Path

import h5py

from lsfm.errors import LsfmError, ReadError
from lsfm.exchange.foreign import MAX_MODEL_BYTES, check_claims
from lsfm.exchange.matlab import read_matlab, write_matlab
from lsfm.exchange.morph_targets import write_morph_targets
from lsfm.exchange.statismo import read_statismo, write_statismo
from lsfm.io.files import PathLike, replacing
from lsfm.io.limits import reading
from lsfm.model import storage
from lsfm.model.morphable import MorphableModel

FOREIGN_WRITERS = {"statismo": write_statismo, "mat": write_matlab, "glb": write_morph_targets}
FORMAT_OF_SUFFIX = {".statismo.h5": "statismo", ".mat": "mat", ".glb": "glb"}


def load_model(path: PathLike) -> MorphableModel:
    """Read a model: lsfm's own, statismo or scalismo, an LSFM release, or Basel 2009, 2017 or 2019.

    The content tells the format. A face model of another tool gets its landmarks from
    `Landmarker`. Its numbers stay as they are, but Basel 2009 is brought to millimetres.

    Raises
    ------
    ReadError
        If the file is missing, damaged, no model, or from a newer lsfm.
    """
    path = Path(path)
    with reading(path, "HDF5 or MATLAB", MAX_MODEL_BYTES):
        with path.open("rb") as start:
            if start.read(6) == b"MATLAB":
                return read_matlab(path)
        if not h5py.is_hdf5(path):
            raise ReadError("it is not a model file, which is HDF5 or MATLAB")
        with h5py.File(path, "r") as file:
            check_claims(file)
            if "model/pcaBasis" in file or "shape/model/pcaBasis" in file:
                return read_statismo(file)
            return storage.read_model(file)


def model_format(path: PathLike, format: str | None = None) -> str:
    """Return the format that `write_model` would write."""
    if format not in (None, "lsfm", *FOREIGN_WRITERS):
        raise LsfmError(f"the format must be lsfm, {', '.join(FOREIGN_WRITERS)}, not {format!r}")
    name = Path(path).name.lower()
    return format or next((f for s, f in FORMAT_OF_SUFFIX.items() if name.endswith(s)), "lsfm")


def write_model(path: PathLike, model: MorphableModel, format: str | None = None) -> None:
    """Write a model. The file is replaced only once the new one is whole.

    Parameters
    ----------
    path : path
    model : MorphableModel
    format : {"lsfm", "statismo", "mat", "glb"}, optional
        By default ``.statismo.h5``, ``.mat`` and ``.glb`` tell it, and any other name means lsfm's
        own, which alone holds everything. ``"statismo"`` and ``"mat"`` hold the shape model; a
        dictionary becomes the PCA of the same Gaussian. ``"glb"`` has the mean in its colours, with
        a morph target for each component of shape and expression.
    """
    if (format := model_format(path, format)) == "lsfm":
        storage.save_model(model, path)
    else:
        with replacing(path) as partial:
            FOREIGN_WRITERS[format](partial, model)
