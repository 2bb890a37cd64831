"""The model file. Its layout is in docs/formats.md."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lsfm.errors import LsfmError, ReadError
from lsfm.io.files import PathLike, replacing
from lsfm.model.linear import LinearModel
from lsfm.model.morphable import ColourModel, MorphableModel

FORMAT, VERSION = "lsfm model", 1


def save_model(model: MorphableModel, path: PathLike) -> None:
    """Write a model; see `MorphableModel.save`."""
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(
            format=FORMAT, version=VERSION, unit=model.unit, keeps_size=int(model.keeps_size)
        )
        file["triangles"] = model.triangles
        if model.landmarks is not None:
            file["landmarks"] = model.landmarks
        _write_linear(file.create_group("shape"), model)
        if model.colour is not None:
            _write_linear(file.create_group("colour"), model.colour)


def load_model(path: PathLike) -> MorphableModel:
    """Read a model that `MorphableModel.save` or ``lsfm build`` wrote.

    Raises
    ------
    ReadError
        If the file is missing, damaged, no model, or from a newer lsfm.
    """
    try:
        if not Path(path).is_file():
            raise ReadError("there is no such file")
        with h5py.File(path, "r") as file:
            if file.attrs.get("format") != FORMAT:
                raise ReadError("it is not an lsfm model")
            if (version := file.attrs["version"]) > VERSION:
                raise ReadError(
                    f"it has format version {version}, and this lsfm reads up to {VERSION}; "
                    "upgrade lsfm"
                )
            return MorphableModel(
                **_read_linear(file["shape"]),
                triangles=file["triangles"][()],
                landmarks=file["landmarks"][()] if "landmarks" in file else None,
                colour=ColourModel(**_read_linear(file["colour"])) if "colour" in file else None,
                unit=str(file.attrs["unit"]),
                keeps_size=bool(file.attrs["keeps_size"]),
            )
    except (OSError, KeyError) as error:
        raise ReadError(f"cannot read {path}: it is not a whole model file ({error})") from None
    except LsfmError as error:
        raise ReadError(f"cannot read {path}: {error}") from None


def _write_linear(group: h5py.Group, model: LinearModel) -> None:
    for name in ("mean", "components", "variances", "covariance"):
        if getattr(model, name) is not None:
            group[name] = getattr(model, name)
    for name in ("total_variance", "n_samples"):
        if getattr(model, name) is not None:
            group.attrs[name] = getattr(model, name)


def _read_linear(group: h5py.Group) -> dict[str, Any]:
    fields = {name: np.asarray(group[name]) for name in ("mean", "components", "variances")}
    fields["components"].flags.writeable = False  # so that the model need not copy it
    facts = {
        name: group.attrs[name].item()
        for name in ("total_variance", "n_samples")
        if name in group.attrs
    }
    return {
        **fields,
        **facts,
        "covariance": group["covariance"][()] if "covariance" in group else None,
    }
