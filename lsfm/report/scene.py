"""A model as the data that ``assets/viewer.js`` draws."""

import base64
from typing import Any

import numpy as np

from lsfm.model.linear import LinearModel
from lsfm.model.morphable import MorphableModel
from lsfm.report.pictures import camera_on

Json = dict[str, Any]
SLIDERS = {"shape": 24, "colour": 8, "expression": 12}
GROUP_SLIDERS = {"shape": 6, "colour": 2}
N_AGES = 9
# Coarser steps than these would show as noise in the shading; colour needs only what a screen has.
SHAPE_TYPE, COLOUR_TYPE = np.dtype("<i2"), np.dtype("i1")
BASE64_GROWTH = 4 / 3


def scene_of(model: MorphableModel, budget: float, n_components: int | None = None) -> Json:
    """Return the mean, the first components, the ages and the groups of a model.

    Parameters
    ----------
    budget : float
        Bytes of JSON. To fit, the smallest groups are left out and then the later components; the
        mean and one component of each kind are always there.
    n_components : int, optional
        How many components of shape to take if they fit.
    """
    camera = camera_on(model.instance())
    index_type = np.dtype("<u2" if len(model.mean) < 2**16 else "<u4")
    room = (budget / BASE64_GROWTH - model.triangles.size * index_type.itemsize) / model.mean.size
    ages = _ages(model)
    room -= len(ages["fields"]) * SHAPE_TYPE.itemsize if ages else 0

    groups = getattr(model, "groups", {})
    names: list[str] = []
    least = dict.fromkeys(GROUP_SLIDERS, 1)
    for name in sorted(groups, key=lambda name: -(groups[name].n_samples or 0)):
        if (len(names) + 1) * _cost(groups[name], least) <= room / 2:
            names.append(name)
    sliders = SLIDERS | ({} if n_components is None else {"shape": n_components})
    wanted = [("", model, sliders)] + [(n, groups[n], GROUP_SLIDERS) for n in groups if n in names]
    for share in np.linspace(1, 0, 101):
        chosen = [
            (name, member, {kind: max(1, int(share * n)) for kind, n in counts.items()})
            for name, member, counts in wanted
        ]
        if sum(_cost(member, counts) for _, member, counts in chosen) <= room:
            break
    return {
        "triangles": _array(model.triangles.astype(index_type)),
        "camera": {
            "axes": camera.rotation.tolist(),
            "target": camera.target.tolist(),
            "span": float(camera.span),
        },
        "ages": ages,
        "n_groups": len(groups),
        "models": [
            {"name": name}
            | {
                kind: _linear(part, n, dtype, kind != "expression")
                for kind, (part, n, dtype) in _parts(member, counts).items()
            }
            for name, member, counts in chosen
        ],
    }


def _parts(
    model: MorphableModel, counts: dict[str, int]
) -> dict[str, tuple[LinearModel, int, np.dtype]]:
    parts = {"shape": model, "colour": model.colour, "expression": model.expression}
    return {
        kind: (part, min(n, part.n_components), COLOUR_TYPE if kind == "colour" else SHAPE_TYPE)
        for kind, n in counts.items()
        if (part := parts[kind]) is not None
    }


def _cost(model: MorphableModel, counts: dict[str, int]) -> int:
    """Return the bytes for each coordinate of the mesh."""
    return sum((n + 1) * dtype.itemsize for _, n, dtype in _parts(model, counts).values())


def _linear(model: LinearModel, count: int, dtype: np.dtype, with_mean: bool) -> Json:
    spread = np.sqrt(model.variances[:count])
    is_pca = model.covariance is None
    return {
        "mean": _field(model.mean, dtype) if with_mean else None,
        "fields": [_field(c, dtype, s) for c, s in zip(model.components, spread)],
        "total": model.n_components,
        "shares": (spread**2 / model.total_variance).tolist()
        if is_pca and model.total_variance
        else None,
        "colouring": None if is_pca else model.truncated(count).colouring().tolist(),
    }


def _ages(model: MorphableModel) -> Json | None:
    """Return how the expected shape differs from the mean at some ages."""
    if (norm := model.norm) is None or "age" not in norm.ranges:
        return None
    low, high = norm.ranges["age"]
    ages = low + (high - low) * np.linspace(0, 1, N_AGES) ** 2  # the young change fastest
    offsets = (norm.expected(age=min(age, high)).vertices - model.mean for age in ages)
    return {"years": ages.tolist(), "fields": [_field(offset, SHAPE_TYPE) for offset in offsets]}


def _field(values: np.ndarray, dtype: np.dtype, factor: float = 1.0) -> Json:
    """Return values times a factor as whole numbers and their step."""
    step = float(np.abs(values).max()) / np.iinfo(dtype).max or 1.0
    return _array(np.rint(values / step).astype(dtype)) | {"step": float(factor * step)}


def _array(values: np.ndarray) -> Json:
    return {"type": values.dtype.name, "data": base64.b64encode(values.tobytes()).decode()}
