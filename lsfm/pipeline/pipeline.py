"""The pipeline."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterator, Sequence, Sized
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lsfm.cache import code_digest, digest
from lsfm.errors import CohortError, LsfmError
from lsfm.io.files import PathLike
from lsfm.mesh import Mesh
from lsfm.model.cohort import Cohort
from lsfm.pipeline.executor import Result, count_workers, run_here, run_in_processes
from lsfm.pipeline.fingerprint import fingerprint
from lsfm.pipeline.inputs import Inputs, sources_of, tasks_for
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.run_folder import MODEL, REPORT, TABLE, RunFolder
from lsfm.pipeline.task import Worker
from lsfm.register.base import Registration, load_template
from lsfm.step import Estimator
from lsfm.units import check_unit

if TYPE_CHECKING:
    from lsfm.model.morphable import MorphableModel

logger = logging.getLogger("lsfm")
NAMED_FAILURES = 20


class Pipeline(Estimator):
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
        unit: str | None = None,
        progress: bool | None = None,
        timeout: float = 900.0,
    ) -> None:
        self.steps = steps
        self.n_jobs = n_jobs
        self.workdir = workdir
        self.landmarks = landmarks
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
        per_mesh, pruners, builder = self._stages()
        folder, model = self._folder(), None
        with folder.opened() if folder else nullcontext():
            for name in (TABLE, REPORT, *([MODEL] if builder else [])) if folder else ():
                folder.check_free(folder.path / name)  # type: ignore[union-attr]
            results = self._run(meshes, per_mesh, folder, want_results=bool(pruners or builder))
            if pruners or builder:
                cohort = Cohort.gather(
                    self._finite_meshes(results), folder.state if folder else None
                )
            else:
                list(results)
            try:
                if pruners or builder:
                    model = self._model(cohort, per_mesh, pruners, builder)
                elif not any(outcome.status == "ok" for outcome in self.outcomes_):
                    raise CohortError("no scan was usable")
                if folder and model is not None:
                    with folder.writing(folder.path / MODEL) as partial:
                        model.save(partial)
            except CohortError as error:
                raise CohortError(f"{error}{self._what_went_wrong(folder)}") from None
            finally:
                if folder:
                    self._summarise(folder, model)
        return model

    def transform(self, meshes: Inputs) -> Iterator[Any]:
        """Yield the result of the per-mesh steps for each usable input, lazily and in order.

        Pruners and the builder are not run. Failures are logged and listed in `outcomes_`.
        """
        per_mesh, folder = self._stages()[0], self._folder()
        with folder.opened() if folder else nullcontext():
            yield from self._run(meshes, per_mesh, folder, want_results=True)
            if folder:
                self._summarise(folder, None)

    def _folder(self) -> RunFolder | None:
        return None if self.workdir is None else RunFolder(self.workdir)

    def _stages(self) -> tuple[list[Any], list[Any], Any]:
        steps = list(self.steps)
        if classes := [step.__name__ for step in steps if isinstance(step, type)]:
            raise LsfmError(f"{classes[0]} is a class; write {classes[0]}() to make a step of it")
        builder = steps.pop() if steps and hasattr(steps[-1], "build") else None
        n_per_mesh = next((i for i, step in enumerate(steps) if hasattr(step, "prune")), len(steps))
        per_mesh, pruners = steps[:n_per_mesh], steps[n_per_mesh:]
        if misplaced := [s for s in per_mesh if not callable(s)] + [
            s for s in pruners if not hasattr(s, "prune")
        ]:
            raise LsfmError(
                f"{misplaced[0]!r} is out of place: steps on a mesh come first, "
                "then pruners, then one builder"
            )
        for step in per_mesh:  # a bad template or unit is said once, before the batch
            check_unit(getattr(step, "unit", None) if isinstance(step, Estimator) else None)
            if isinstance(step, Registration):
                load_template(step.template)
        return per_mesh, pruners, builder

    def _run(
        self, meshes: Inputs, steps: list[Any], folder: RunFolder | None, want_results: bool
    ) -> Iterator[Any]:
        sources = sources_of(meshes)
        total = len(sources) if isinstance(sources, Sized) else None
        recipe = digest(code_digest(), fingerprint(steps), self.unit) if folder else ""

        def jobs() -> Iterator[Any]:
            for task in tasks_for(sources, self.landmarks, folder, recipe):
                known = folder.recall(task.id, task.key) if folder else None
                is_enough = known and (
                    known.has_mesh or known.status == "failed" or not want_results
                )
                yield (known, None) if is_enough else task

        worker, n_workers = Worker(steps, folder, check_unit(self.unit)), count_workers(self.n_jobs)
        if n_workers == 1 or total == 1:
            results = run_here(worker, jobs())
        else:
            results = run_in_processes(worker, jobs(), n_workers, self.timeout)
        self.outcomes_: list[Outcome] = []
        n_failed = 0
        for outcome, result in self._with_bar(results, total):
            self.outcomes_.append(outcome)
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
        if folder and self.outcomes_:
            folder.forget_all_but([outcome.id for outcome in self.outcomes_])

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

    def _model(
        self, cohort: Cohort, per_mesh: list[Any], pruners: list[Any], builder: Any
    ) -> MorphableModel | None:
        templates = [
            load_template(step.template) for step in per_mesh if isinstance(step, Registration)
        ]
        if templates and templates[-1].vertices.size == cohort.shapes.shape[1]:
            cohort = replace(cohort, upright=templates[-1].vertices)
        for pruner in pruners if len(cohort) else ():
            reasons = pruner.prune(cohort)
            for outcome in self.outcomes_:
                if outcome.id in reasons:
                    outcome.status, outcome.reason = "pruned", reasons[outcome.id]
            cohort = cohort.subset(member.id not in reasons for member in cohort.members)
        return builder.build(cohort) if builder else None

    def _what_went_wrong(self, folder: RunFolder | None) -> str:
        if not self.outcomes_:
            return "; no scans were found"
        lost = [outcome for outcome in self.outcomes_ if outcome.status != "ok"]
        text = (
            f"; {len(lost)} of {len(self.outcomes_)} were lost, "
            f"such as {lost[0].id}: {lost[0].reason}"
            if lost
            else ""
        )
        return text + (f". The work so far is kept; see {folder.path / TABLE}" if folder else "")

    def _summarise(self, folder: RunFolder, model: MorphableModel | None) -> None:
        from lsfm.pipeline.summary import write_summary

        if self.outcomes_:
            write_summary(folder, self.outcomes_, model)
