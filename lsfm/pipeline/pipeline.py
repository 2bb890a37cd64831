"""The pipeline."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from lsfm.cache import code_digest, digest
from lsfm.display import Displayed
from lsfm.errors import MOST_NAMED, CohortError
from lsfm.io.files import PathLike
from lsfm.io.metadata import MetadataTable, read_metadata
from lsfm.mesh import Mesh
from lsfm.pipeline.executor import Result, open_pool, run
from lsfm.pipeline.fingerprint import fingerprint
from lsfm.pipeline.inputs import Inputs, sources_of, tasks_for
from lsfm.pipeline.modelling import check_is_mesh, model_of, stored_model_of
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.progress import with_bar
from lsfm.pipeline.records import Records
from lsfm.pipeline.run_folder import MODEL, REPORT, TABLE, RunFolder
from lsfm.pipeline.seals import content_of
from lsfm.pipeline.space import SpaceCheck
from lsfm.pipeline.stages import Stages
from lsfm.pipeline.task import Product, Task, Worker, reader_of
from lsfm.step import Estimator
from lsfm.units import check_unit

if TYPE_CHECKING:
    from lsfm.model.morphable import MorphableModel

logger = logging.getLogger("lsfm")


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
    isolation : {"auto", "spawn", "fork", "none"}
        Where steps run. ``"spawn"`` is in new processes, where a crash or a hang costs only its
        scan. ``"fork"`` is the same with no time lost on starting, for a program with no threads or
        GPU of its own; it spawns except on Linux. ``"none"`` is in this process, for debugging.
        ``"auto"`` is ``"none"`` if `n_jobs` is 1, and else ``"spawn"``.
    cluster : str or distributed.Client, optional
        A Dask scheduler's address, or a client. Steps on one mesh then run on its workers.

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
        isolation: str = "auto",
        cluster: Any = None,
    ) -> None:
        self.steps = steps
        self.n_jobs = n_jobs
        self.workdir = workdir
        self.landmarks = landmarks
        self.metadata = metadata
        self.unit = unit
        self.progress = progress
        self.timeout = timeout
        self.isolation = isolation
        self.cluster = cluster

    def __sklearn_clone__(self) -> Pipeline:
        from sklearn.base import clone

        # A connection cannot be copied, so the clone shares it.
        params = clone(self.get_params() | {"cluster": None}, safe=False)
        return type(self)(**params | {"cluster": self.cluster})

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
        stages = Stages.of(self.steps)
        with self._records() as records:
            if records:
                self._check_free(records, stages)
            results = self._run(meshes, stages, records, stages.needs_cohort, in_order=False)
            try:
                with closing(results):
                    model = self._model(results, stages, records)
            except CohortError as error:
                if records and self.outcomes_:
                    self._summarise(records, stages, None)
                raise CohortError(f"{error}{self._what_went_wrong(records)}") from None
            if records:  # only now, so that a run on the wrong folder removes nothing
                records.forget_all_but([outcome.id for outcome in self.outcomes_])
                self._summarise(records, stages, model)
        return model

    def transform(self, meshes: Inputs) -> Iterator[Any]:
        """Yield the result of the per-mesh steps for each usable input, lazily and in order.

        Pruners and the builder are not run, and a run folder's table, report and model stay as
        they are. Failures are logged and listed in `outcomes_`.
        """
        stages = Stages.of(self.steps)
        with (
            self._records() as records,
            closing(self._run(meshes, stages, records, True, in_order=True)) as results,
        ):
            for outcome, result in results:
                yield records.folder.mesh(outcome) if records and outcome.has_mesh else result

    @contextmanager
    def _records(self) -> Iterator[Records | None]:
        if self.workdir is None:
            yield None
        else:
            with (folder := RunFolder(self.workdir)).opened():
                yield Records(folder)

    @staticmethod
    def _check_free(records: Records, stages: Stages) -> None:
        for name in ("model", "summary"):  # their seals save reading the files
            records.recall_result(name)
        for name in [TABLE, REPORT] + [MODEL] * bool(stages.builder):
            records.folder.check_free(records.folder.path / name)

    def _run(
        self,
        meshes: Inputs,
        stages: Stages,
        records: Records | None,
        wants_meshes: bool,
        in_order: bool,
    ) -> Generator[Result, None, None]:
        """Yield the outcome of each usable input, with its result unless that is stored."""
        self.outcomes_: list[Outcome] = []
        sources, total = sources_of(meshes, reader_of(stages.per_mesh), self.landmarks is not None)
        table = MetadataTable({}) if self.metadata is None else read_metadata(self.metadata)
        folder = records.folder if records else None
        stores_meshes = wants_meshes or not stages.only_landmarks
        worker = Worker(stages.per_mesh, check_unit(self.unit), bool(folder), stores_meshes)
        space = SpaceCheck(records, stages, total, builds=not in_order)
        recipes = [digest(code_digest(), self.unit)]  # one for each step, with those before it
        for step in stages.per_mesh if folder else ():
            recipes.append(digest(recipes[-1], fingerprint(step)))

        def jobs() -> Iterator[Task | Result]:
            for task in tasks_for(sources, self.landmarks, folder, recipes):
                job = records.recall(task, stores_meshes) if records else task
                if isinstance(job, Outcome):
                    yield job, None
                elif not worker.steps and isinstance(job.source, Mesh):  # not worth a journey
                    yield finish(job, worker(job))
                else:
                    space.before_work()
                    yield job

        def finish(task: Task, product: Product) -> Result:
            space.after_work(product.n_vertices)
            return records.store(task, product) if records else product.outcome, product.result

        pool = open_pool(worker, self.n_jobs, self.isolation, self.timeout, self.cluster)
        positions, n_failed = {}, 0
        with closing(pool):
            results = with_bar(run(pool, jobs(), finish, in_order), total, self.progress)
            for position, (outcome, result) in results:
                positions[outcome.id] = position
                self.outcomes_.append(outcome)
                outcome.metadata |= table.row_of(outcome.id)
                if outcome.status == "failed":
                    n_failed += 1
                    level = logging.WARNING if n_failed <= MOST_NAMED else logging.INFO
                    logger.log(level, "%s failed: %s", outcome.id, outcome.reason)
                elif isinstance(result, Mesh):
                    yield outcome, result.replace(metadata=outcome.metadata)
                else:
                    yield outcome, result
        self.outcomes_.sort(key=lambda outcome: positions[outcome.id])
        if self.metadata is not None:
            table.warn_of_unmatched([outcome.id for outcome in self.outcomes_])

    @staticmethod
    def _model(
        results: Iterator[Result], stages: Stages, records: Records | None
    ) -> MorphableModel | None:
        if stages.needs_cohort and not records:
            return model_of(results, stages)
        usable = []
        for outcome, result in results:
            if stages.needs_cohort and not outcome.has_mesh:
                check_is_mesh(result)
            usable.append(outcome)
        if not usable:
            raise CohortError("no scan was usable")
        if records and stages.needs_cohort:
            return stored_model_of(usable, stages, records)
        return None

    def _summarise(self, records: Records, stages: Stages, model: MorphableModel | None) -> None:
        folder = records.folder
        stored = None if model is None else content_of(folder.seal(folder.path / MODEL))
        key = records.key_of(self.outcomes_, code_digest(), stored, stages.only_landmarks)
        if records.recall_result("summary").get("key") != key:
            from lsfm.pipeline.summary import write_summary

            folder.written.clear()
            write_summary(folder, self.outcomes_, model, stages.only_landmarks)
            records.store_result("summary", folder.written, key=key)

    def _what_went_wrong(self, records: Records | None) -> str:
        if not self.outcomes_:
            return ": no mesh files were found"
        lost = [outcome for outcome in self.outcomes_ if outcome.status != "ok"]
        text = (
            f"; {len(lost)} of {len(self.outcomes_)} were lost, "
            f"such as {lost[0].id}: {lost[0].reason}"
            if lost
            else ""
        )
        kept = f". The work so far is kept; see {records.folder.path / TABLE}" if records else ""
        return text + kept
