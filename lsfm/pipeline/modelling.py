"""The steps on the whole cohort, which a run folder repeats only if something changed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lsfm.cache import code_digest
from lsfm.errors import CohortError, LsfmError
from lsfm.mesh import Mesh
from lsfm.model.cohort import Cohort
from lsfm.pipeline.fingerprint import fingerprint
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.records import Records
from lsfm.pipeline.run_folder import MODEL
from lsfm.pipeline.stages import Stages

if TYPE_CHECKING:
    from lsfm.model.morphable import MorphableModel


def model_of(
    results: Iterable[tuple[Outcome, Any]],
    stages: Stages,
    scratch: Path | None = None,
    count: int | None = None,
) -> MorphableModel | None:
    """Prune the usable results and build their model. Outcomes learn what became of them."""
    outcomes: dict[str, Outcome] = {}

    def meshes() -> Iterator[Mesh]:
        for outcome, result in results:
            check_is_mesh(result)
            if np.isfinite(result.vertices).all():
                outcomes[outcome.id] = outcome
                yield result
            else:
                outcome.status, outcome.reason = "failed", "it has NaN or infinite vertices"

    cohort = Cohort.gather(meshes(), scratch, count)
    if not len(cohort):
        raise CohortError("no scan was usable")
    if stages.template and stages.template.vertices.size == cohort.shapes.shape[1]:
        cohort = replace(cohort, upright=stages.template.vertices)
    for pruner in stages.pruners:
        reasons, status = pruner.prune(cohort), getattr(pruner, "status", "pruned")
        for id in outcomes.keys() & reasons:
            outcomes[id].status, outcomes[id].reason = status, reasons[id]
        cohort = cohort.subset(member.id not in reasons for member in cohort.members)
    return stages.builder.build(cohort) if stages.builder else None


def check_is_mesh(result: Any) -> None:
    """Raise unless the result of the per-mesh steps can enter a cohort."""
    if not isinstance(result, Mesh):
        raise LsfmError(f"pruners and builders need meshes, but got a {type(result).__name__}")


def stored_model_of(
    outcomes: list[Outcome], stages: Stages, records: Records
) -> MorphableModel | None:
    """Like `model_of` for the meshes in a run folder, where the model is then kept too."""
    from lsfm.exchange.models import load_model

    folder, usable = records.folder, sorted(outcomes, key=lambda outcome: outcome.id)
    steps = fingerprint([stages.template, stages.pruners, stages.builder])
    key = records.key_of(usable, code_digest(), steps)
    if (known := records.recall_result("model")).get("key") == key:
        for outcome in usable:
            outcome.status, outcome.reason = known["verdicts"].get(outcome.id, ("ok", ""))
        return load_model(folder.path / MODEL) if stages.builder else None
    results = zip(usable, map(folder.mesh, usable))
    model = model_of(results, stages, folder.state, len(usable))
    if model is not None:
        with folder.writing(folder.path / MODEL) as partial:
            model.save(partial)
    # A model of the user's own class would not come back from the file as it is.
    if model is None or type(model).__module__.startswith("lsfm."):
        verdicts = {
            o.id: (o.status, o.reason) for o in usable if (o.status, o.reason) != ("ok", "")
        }
        records.store_result("model", [MODEL] * (model is not None), key=key, verdicts=verdicts)
    return model
