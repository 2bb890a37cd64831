"""The model file. Its layout is in docs/model-files.md."""

import json
from dataclasses import asdict, replace
from typing import Any

import h5py
import numpy as np

from lsfm.errors import ReadError
from lsfm.io.files import PathLike, replacing
from lsfm.model.design import Design
from lsfm.model.linear import LinearModel
from lsfm.model.mixture import MixtureModel
from lsfm.model.morphable import ColourModel, MorphableModel
from lsfm.model.norm import Norm

FORMAT, VERSION = "lsfm model", 2


def save_model(model: MorphableModel, path: PathLike) -> None:
    """Write a model; see `MorphableModel.save`."""
    # Given a path, HDF5 crashes on a full disk; through a Python file it raises OSError.
    with replacing(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(
            format=FORMAT, version=VERSION, unit=model.unit, keeps_size=int(model.keeps_size)
        )
        file["triangles"] = model.triangles
        _write_model(file, model)
        if model.region is not None:
            file["region"] = model.region.astype(np.uint8)
        for index, (name, member) in enumerate(
            model.groups.items() if isinstance(model, MixtureModel) else ()
        ):
            _write_model(group := file.create_group(f"groups/{index}"), member)
            group.attrs.update(name=name, unit=member.unit)


def read_model(file: h5py.File) -> MorphableModel:
    """Return the model in an open file that `save_model` wrote."""
    if file.attrs.get("format") != FORMAT:
        raise ReadError("it is not an lsfm model")
    if (version := file.attrs["version"]) > VERSION:
        raise ReadError(
            f"it has format version {version}, and this lsfm reads up to {VERSION}; upgrade lsfm"
        )
    if "groups" not in file:
        return MorphableModel(**_read_model(file))
    members = (file[f"groups/{index}"] for index in range(len(file["groups"])))
    groups = {str(g.attrs["name"]): MorphableModel(**_read_model(g)) for g in members}
    return MixtureModel(**_read_model(file), groups=groups)


def _write_model(group: h5py.Group, model: MorphableModel) -> None:
    if model.landmarks is not None:
        group["landmarks"] = model.landmarks
    _write_linear(group.create_group("shape"), model)
    if model.colour is not None:
        _write_linear(group.create_group("colour"), model.colour)
    if model.expression is not None:
        _write_linear(group.create_group("expression"), model.expression)
    if model.norm is not None:
        _write_norm(group.create_group("norm"), model.norm)


def _read_model(group: h5py.Group) -> dict[str, Any]:
    return _read_linear(group["shape"]) | {
        "triangles": group.file["triangles"][()],
        "landmarks": group["landmarks"][()] if "landmarks" in group else None,
        "colour": ColourModel(**_read_linear(group["colour"])) if "colour" in group else None,
        "expression": (
            LinearModel(**_read_linear(group["expression"])) if "expression" in group else None
        ),
        "norm": _read_norm(group["norm"]) if "norm" in group else None,
        "region": group.file["region"][()] > 0 if "region" in group.file else None,
        "unit": str(group.attrs["unit"]),
        "keeps_size": bool(group.file.attrs["keeps_size"]),
    }


def _write_norm(group: h5py.Group, norm: Norm) -> None:
    _write_model(group, norm.effects)
    group["spread"], group["doubt"] = norm.spread, norm.doubt
    group.attrs.update(
        unit=norm.effects.unit, design=json.dumps(asdict(norm.design)), growth=norm.growth
    )


def _read_norm(group: h5py.Group) -> Norm:
    effects = replace(MorphableModel(**_read_model(group)), keeps_size=True)
    design = Design(**json.loads(group.attrs["design"]))
    return Norm(design, effects, group["spread"][()], group["doubt"][()], group.attrs["growth"])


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
