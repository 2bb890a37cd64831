"""The pipeline."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lsfm.cache import code_digest, digest
from lsfm.display import Displayed
from lsfm.errors import CohortError, LsfmError
from lsfm.io.files import PathLike
from lsfm.io.metadata import MetadataTable, read_metadata
from lsfm.mesh import Mesh
from lsfm.model.cohort import Cohort
from lsfm.pipeline.executor import Result, count_workers, run_here, run_in_processes
from lsfm.pipeline.fingerprint import fingerprint
from lsfm.pipeline.inputs import Inputs, sources_of, tasks_for
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.run_folder import MODEL, REPORT, TABLE, RunFolder
from lsfm.pipeline.stages import Stages
from lsfm.pipeline.summary import write_summary
from lsfm.pipeline.task import Worker, reader_of
from lsfm.step import Estimator
from lsfm.units import check_unit

if TYPE_CHECKING:
    from lsfm.model.morphable import MorphableModel

logger = logging.getLogger("lsfm")
NAMED_FAILURES = 20


class Pipeline(Estimator, Displayed):
    """Steps that take raw scans towards a model.

    Parameters
    ----------
    steps : sequence
        First any steps on one mesh: each is a function from a mesh to a mesh, such as `Landmarker`
        and `NICP`. Then any steps on the cohort, which have a ``prune`` method. Last, if a model is
        wanted, a `ModelBuilder`.
    n_jobs : int
        Worker processes, each on one thread; -1 is all cores. With 1, steps run in this process.
    workdir : path, optional
        The run folder. Results are written there, and a rerun does only what changed.
    landmarks : path, optional
        A folder in which ``ID.ext`` gives a scan's landmarks, in any format of `read_landmarks`.
    metadata : path, optional
        A table, as for `read_metadata`. Its rows join the results of the steps on one mesh.
    unit : str, optional
        The unit of all scans; see `Landmarker`.
    progress : bool, optional
        Whether to show a bar. By default, in a terminal or a notebook.
    timeout : float
        Seconds after which a worker process gives up on a scan.

    Attributes
    ----------
    outcomes_ : list of Outcome
        After a run: what became of each input, in order.

    Examples
    --------
    >>> pipeline = Pipeline([Landmarker(), NICP(), ChiSquarePruner(), PCABuilder()], workdir="out")
    >>> model = pipeline.fit(read_meshes("scans"))  # doctest: +SKIP
    """

    def __init__(
        self,
        steps: Sequence[Any],
        *,
        n_jobs: int | None = -1,
        workdir: PathLike | None = None,
        landmarks: PathLike | None = None,
        metadata: PathLike | None = None,
        unit: str | None = None,
        progress: bool | None = None,
        timeout: float = 900.0,
    ) -> None:
        self.steps = steps
        self.n_jobs = n_jobs
        self.workdir = workdir
        self.landmarks = landmarks
        self.metadata = metadata
        self.unit = unit
        self.progress = progress
        self.timeout = timeout

    def fit(self, meshes: Inputs) -> MorphableModel | None:
        """Run all steps, and return the model; None if the last step is no builder.

        Parameters
        ----------
        meshes : iterable of Mesh or path, or a folder
            Read once. A scan that fails is listed in `outcomes_`, and the rest go on.

        Raises
        ------
        CohortError
            If too few scans are usable. The run folder keeps the work that was done.
        """
        stages, folder, model = Stages.of(self.steps), self._folder(), None
        with folder.opened() if folder else nullcontext():
            if folder:
                for name in [TABLE, REPORT] + [MODEL] * bool(stages.builder):
                    folder.check_free(folder.path / name)
            results = self._run(meshes, stages, folder, want_results=stages.needs_cohort)
            cohort = Cohort.gather(self._finite_meshes(results), folder.state if folder else None)
            try:
                if all(outcome.status == "failed" for outcome in self.outcomes_):
                    raise CohortError("no scan was usable")
                model = self._model(cohort, stages)
                if folder and model is not None:
                    with folder.writing(folder.path / MODEL) as partial:
                        model.save(partial)
                if folder:  # only now, so that a run on the wrong folder removes nothing
                    folder.forget_all_but([outcome.id for outcome in self.outcomes_])
            except CohortError as error:
                raise CohortError(f"{error}{self._what_went_wrong(folder)}") from None
            finally:
                if folder and self.outcomes_:
                    write_summary(folder, self.outcomes_, model, stages.only_landmarks)
        return model

    def transform(self, meshes: Inputs) -> Iterator[Any]:
        """Yield the result of the per-mesh steps for each usable input, lazily and in order.

        Pruners and the builder are not run, and a run folder's table, report and model stay as
        they are. Failures are logged and listed in `outcomes_`.
        """
        stages, folder = Stages.of(self.steps), self._folder()
        with folder.opened() if folder else nullcontext():
            yield from self._run(meshes, stages, folder, want_results=True)

    def _folder(self) -> RunFolder | None:
        return None if self.workdir is None else RunFolder(self.workdir)

    def _run(
        self, meshes: Inputs, stages: Stages, folder: RunFolder | None, want_results: bool
    ) -> Iterator[Any]:
        sources, total = sources_of(meshes, reader_of(stages.per_mesh))
        table = MetadataTable({}) if self.metadata is None else read_metadata(self.metadata)
        recipes = [digest(code_digest(), self.unit)]  # one for each step, with those before it
        for step in stages.per_mesh if folder else ():
            recipes.append(digest(recipes[-1], fingerprint(step)))
        stores_meshes = want_results or not stages.only_landmarks

        def jobs() -> Iterator[Any]:
            for task in tasks_for(sources, self.landmarks, folder, recipes):
                known = folder.recall(task.id, task.keys[-1], stores_meshes) if folder else None
                yield task if known is None else (known, None)

        worker = Worker(stages.per_mesh, folder, check_unit(self.unit), stores_meshes)
        n_workers = count_workers(self.n_jobs)
        if n_workers == 1 or total == 1:
            results = run_here(worker, jobs())
        else:
            results = run_in_processes(worker, jobs(), n_workers, self.timeout)
        self.outcomes_: list[Outcome] = []
        n_failed = 0
        for outcome, result in self._with_bar(results, total):
            self.outcomes_.append(outcome)
            outcome.metadata |= table.rows.get(table.key_of(outcome.id) or "", {})
            if isinstance(result, Mesh):
                result = result.replace(metadata=outcome.metadata)
            if outcome.status == "failed":
                n_failed += 1
                logger.log(
                    logging.WARNING if n_failed <= NAMED_FAILURES else logging.INFO,
                    "%s failed: %s",
                    outcome.id,
                    outcome.reason,
                )
            elif want_results:
                yield folder.mesh(outcome) if folder and outcome.has_mesh else result
        if self.metadata is not None:
            table.warn_of_unmatched([outcome.id for outcome in self.outcomes_])

    def _with_bar(self, results: Iterator[Result], total: int | None) -> Iterator[Result]:
        if not (
            self.progress
            or (self.progress is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))
        ):
            return results
        from tqdm import tqdm

        return iter(tqdm(results, total=total, unit="scan", smoothing=0.05))

    def _finite_meshes(self, results: Iterator[Any]) -> Iterator[Mesh]:
        for result in results:
            if not isinstance(result, Mesh):
                raise LsfmError(
                    f"pruners and builders need meshes, but got a {type(result).__name__}"
                )
            if np.isfinite(result.vertices).all():
                yield result
            else:
                self.outcomes_[-1].status, self.outcomes_[-1].reason = (
                    "failed",
                    "it has NaN or infinite vertices",
                )

    def _model(self, cohort: Cohort, stages: Stages) -> MorphableModel | None:
        if stages.template and stages.template.vertices.size == cohort.shapes.shape[1]:
            cohort = replace(cohort, upright=stages.template.vertices)
        for pruner in stages.pruners:
            reasons, status = pruner.prune(cohort), getattr(pruner, "status", "pruned")
            for outcome in self.outcomes_:
                if outcome.id in reasons:
                    outcome.status, outcome.reason = status, reasons[outcome.id]
            cohort = cohort.subset(member.id not in reasons for member in cohort.members)
        return stages.builder.build(cohort) if stages.builder else None

    def _what_went_wrong(self, folder: RunFolder | None) -> str:
        if not self.outcomes_:
            return ": no mesh files were found"
        lost = [outcome for outcome in self.outcomes_ if outcome.status != "ok"]
        text = (
            f"; {len(lost)} of {len(self.outcomes_)} were lost, "
            f"such as {lost[0].id}: {lost[0].reason}"
            if lost
            else ""
        )
        return text + (f". The work so far is kept; see {folder.path / TABLE}" if folder else "")
