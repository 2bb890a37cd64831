"""What a model holds, in words."""

from lsfm.model.linear import LinearModel
from lsfm.model.morphable import MorphableModel
from lsfm.model.norm import Norm
from lsfm.report.words import counted


def model_facts(model: MorphableModel) -> list[tuple[str, str]]:
    """Return a name and a line for each part of a model."""
    vertices = counted(len(model.mean), "vertex", "vertices")
    facts = [
        ("mesh", f"{vertices}, {counted(len(model.triangles), 'triangle')}"),
        ("size", f"{'kept' if model.keeps_size else 'removed'}, unit {model.unit}"),
        ("shape", _linear(model)),
        ("colour", _linear(model.colour)),
        ("expression", _linear(model.expression)),
        ("landmarks", "none" if model.landmarks is None else str(len(model.landmarks))),
        ("norm", _norm(model.norm)),
    ]
    if model.region is not None:
        facts.append(("region", f"{model.region.mean():.0%} of the template's vertices"))
    groups = getattr(model, "groups", {})
    return facts + [("group", f"{name}, {_linear(group)}") for name, group in groups.items()]


def _linear(model: LinearModel | None) -> str:
    if model is None:
        return "none"
    text = counted(model.n_components, "component")
    if model.covariance is not None:
        text += " (not orthogonal)"
    elif model.total_variance:
        text += f" ({model.variances.sum() / model.total_variance:.1%} of the variance)"
    return text + (f" from {counted(model.n_samples, 'mesh', 'meshes')}" if model.n_samples else "")


def _norm(norm: Norm | None) -> str:
    if norm is None:
        return "none"
    parts = [f"{column} {low:g} to {high:g}" for column, (low, high) in norm.ranges.items()]
    parts += [f"{column} {' or '.join(levels)}" for column, levels in norm.levels.items()]
    return "; ".join(parts)
