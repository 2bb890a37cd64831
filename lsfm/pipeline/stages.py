"""Sorting a pipeline's steps into its three stages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from lsfm.errors import LsfmError
from lsfm.landmark.landmarker import Landmarker
from lsfm.mesh import Mesh
from lsfm.register.base import Registration, load_template
from lsfm.units import check_unit


class Stages(NamedTuple):
    """The steps on one mesh, those on the cohort, and the builder if there is one."""

    per_mesh: list[Any]
    pruners: list[Any]
    builder: Any

    @classmethod
    def of(cls, steps: Sequence[Any]) -> Stages:
        """Sort steps, and raise now for any mistake that would fail every scan."""
        steps = list(steps)
        for step in steps:
            if isinstance(step, type):
                raise LsfmError(f"{step.__name__} is a class; write {step.__name__}() for a step")
            if isinstance(step, Landmarker):
                check_unit(step.unit)
            if isinstance(step, Registration) and not len(load_template(step.template).triangles):
                raise LsfmError("a template needs triangles")
        builder = steps.pop() if steps and hasattr(steps[-1], "build") else None
        first = next((i for i, step in enumerate(steps) if hasattr(step, "prune")), len(steps))
        for index, step in enumerate(steps):
            if not (callable(step) if index < first else hasattr(step, "prune")):
                raise LsfmError(
                    f"{step!r} is out of place: steps on a mesh come first, then pruners, "
                    "then one builder"
                )
        return cls(steps[:first], steps[first:], builder)

    @property
    def needs_cohort(self) -> bool:
        """Whether any step looks at all meshes together."""
        return bool(self.pruners or self.builder)

    @property
    def only_landmarks(self) -> bool:
        """Whether the run ends at landmarks, and so makes no new meshes."""
        is_landmarker = [isinstance(step, Landmarker) for step in self.per_mesh]
        return bool(is_landmarker) and all(is_landmarker) and not self.needs_cohort

    @property
    def template(self) -> Mesh | None:
        """The template of the last registration."""
        steps = [step for step in self.per_mesh if isinstance(step, Registration)]
        return load_template(steps[-1].template) if steps else None
