"""The HDF5 layout of statismo and scalismo, of which a Basel 2017 or 2019 file holds three."""

import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lsfm.errors import ReadError
from lsfm.exchange.foreign import completed, linear_fields, principal_axes
from lsfm.model.linear import LinearModel
from lsfm.model.morphable import ColourModel, MorphableModel


def read_statismo(file: h5py.File) -> MorphableModel:
    """Read the model at the root, or Basel's ``shape`` with its ``color`` and ``expression``."""
    shape = file if "model/pcaBasis" in file else file["shape"]
    fields = _linear(shape)
    for part, name, kind in (
        ("color", "colour", ColourModel),
        ("expression", "expression", LinearModel),
    ):
        if f"{part}/model/pcaBasis" in file:
            fields[name] = kind(**_linear(file[part]))
            if fields[name].mean.shape != fields["mean"].shape:
                raise ReadError(f"its {part} and its shape have different vertices")
    if (own := file.get("lsfm")) is None:
        return completed(fields, _triangles(shape), unit=None if shape is file else "mm")
    facts = {
        name: own.attrs[name].item()
        for name in ("n_samples", "total_variance")
        if name in own.attrs
    }
    return completed(
        fields | facts,
        _triangles(shape),
        landmarks=np.asarray(own["landmarks"]) if "landmarks" in own else None,
        unit=own.attrs["unit"].decode(),
        keeps_size=bool(own.attrs["keeps_size"]),
    )


def _linear(group: h5py.Group) -> dict[str, Any]:
    mean, basis, variances = (
        np.asarray(group[f"model/{name}"]) for name in ("mean", "pcaBasis", "pcaVariance")
    )
    # Up to version 0.8, which wrote no version, each column is as long as its standard deviation.
    version = group.get("version") or group.file.get("version")
    number = (
        tuple(np.asarray(version[f"{n}Version"]).item() for n in ("major", "minor"))
        if version
        else (0, 8)
    )
    return linear_fields(
        mean, basis.T, variances, rows_are_scaled=tuple(map(int, number)) <= (0, 8)
    )


def _triangles(group: h5py.Group) -> np.ndarray:
    representer = group["representer"]
    if "cells" in representer:
        return np.asarray(representer["cells"]).T
    if "reference-mesh/triangle-list" in representer:
        return np.asarray(representer["reference-mesh/triangle-list"])
    if "points" not in representer or len(representer["points"]) != 3:
        raise ReadError("it models no mesh or set of points in 3D")
    return np.empty((0, 3), int)


def write_statismo(path: Path, model: MorphableModel) -> None:
    """Write the shape model in version 0.9, with what only lsfm needs in the group ``lsfm``."""
    rows, variances = principal_axes(model)
    now = time.strftime("%a %b %d %H:%M:%S %Y")
    # Given a path, HDF5 crashes on a full disk.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
        file["model/mean"] = model.mean.ravel().astype(np.float32)
        file["model/pcaBasis"] = rows.T
        file["model/pcaVariance"] = variances.astype(np.float32)
        file["model/noiseVariance"] = np.zeros(1, np.float32)
        file["representer/points"] = model.mean.T.astype(np.float32)
        if len(model.triangles):
            file["representer/cells"] = model.triangles.T
        for name, text in {
            "name": "itkStandardMeshRepresenter",
            "datasetType": "POLYGON_MESH" if len(model.triangles) else "POINT_SET",
            "version": "0.1",
            "version/majorVersion": "0",
            "version/minorVersion": "9",
        }.items():
            file["representer"].attrs[name] = _text(text)
        file["modelinfo/build-time"] = _text(now)
        builder = file.create_group("modelinfo/modelBuilder-0")
        builder["buildTime"], builder["builderName"] = _text(now), _text("lsfm")
        for name in ("parameters", "dataInfo"):
            builder.create_group(name)

        own = file.create_group("lsfm")
        own.attrs.update(unit=np.bytes_(model.unit), keeps_size=int(model.keeps_size))
        for name in ("n_samples", "total_variance"):
            if getattr(model, name) is not None:
                own.attrs[name] = getattr(model, name)
        if model.landmarks is not None:
            own["landmarks"] = model.landmarks


def _text(text: str) -> np.ndarray:
    """Return a string as scalismo writes it: of fixed length, ended by a zero, in a list of one."""
    return np.array([text], f"S{len(text) + 1}")
