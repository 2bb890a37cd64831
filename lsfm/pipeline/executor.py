"""Running a worker over tasks, here or on several cores, with a bounded number in flight."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from lsfm.errors import LsfmError
from lsfm.pipeline.lane import Lane, packed, wait_for_any
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.task import Product, Task, Worker

Result = tuple[Outcome, Any]
Finished = list[tuple[Task, Product]]
ISOLATIONS = ("auto", "spawn", "fork", "none")
LOOK_AHEAD = 8  # results per worker that may wait behind a slow one, where order matters


class Pool(Protocol):
    """Somewhere for tasks to run."""

    def capacity(self) -> int:
        """Return how many tasks may be in flight."""

    def submit(self, task: Task) -> None:
        """Start a task."""

    def finished(self) -> Finished:
        """Wait a moment at most, and return the tasks that have ended since the last call."""

    def close(self) -> None:
        """Give up all tasks, and free what was held."""


class Here:
    """Runs each task in this process."""

    def __init__(self, worker: Worker) -> None:
        from threadpoolctl import ThreadpoolController

        self._worker, self._threads = worker, ThreadpoolController()
        self._finished: Finished = []

    def capacity(self) -> int:
        return 1

    def submit(self, task: Task) -> None:
        with self._threads.limit(limits=1):  # sums then fall in the same order as in a worker
            self._finished.append((task, self._worker(task)))

    def finished(self) -> Finished:
        finished, self._finished = self._finished, []
        return finished

    def close(self) -> None:
        pass


class Processes:
    """Runs tasks in processes of this machine, which start only when there is work for them."""

    def __init__(self, worker: Worker, n_workers: int, timeout: float, fork: bool) -> None:
        self._worker: Worker | bytes = worker
        self._n_workers, self._timeout, self._fork = n_workers, timeout, fork
        self._lanes: list[Lane] = []
        self._unsent: Finished = []

    def capacity(self) -> int:
        return self._n_workers

    def submit(self, task: Task) -> None:
        lane = next((lane for lane in self._lanes if lane.task is None), None)
        if lane is None:
            if isinstance(self._worker, Worker) and not self._fork:
                self._worker = packed(self._worker)
            self._lanes.append(lane := Lane(self._worker, self._timeout))
        if (product := lane.submit(task)) is not None:
            self._unsent.append((task, product))

    def finished(self) -> Finished:
        finished, self._unsent = self._unsent, []
        busy = {lane: lane.task for lane in self._lanes if lane.task}
        if not finished:
            wait_for_any(busy)
        return finished + [(task, made) for lane, task in busy.items() if (made := lane.poll())]

    def close(self) -> None:
        for lane in self._lanes:
            lane.stop()


def count_workers(n_jobs: int | None) -> int:
    """Return the number of workers: as in scikit-learn, -1 is all cores and -2 all but one."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    import loky

    return max(1, loky.cpu_count() + 1 + min(n_jobs, -1))


def open_pool(
    worker: Worker, n_jobs: int | None, isolation: str, timeout: float, cluster: Any
) -> Pool:
    """Return the pool that these parameters of `Pipeline` ask for."""
    if isolation not in ISOLATIONS:
        raise LsfmError(f"isolation must be one of {', '.join(ISOLATIONS)}, not {isolation!r}")
    if not timeout > 0:
        raise LsfmError(f"the timeout must be above 0 seconds, not {timeout}")
    if cluster is not None:
        from lsfm.pipeline.cluster import Cluster

        return Cluster(worker, cluster, timeout)
    if isolation == "none" or (isolation == "auto" and n_jobs in (None, 1)):
        return Here(worker)
    fork = isolation == "fork" and sys.platform == "linux"  # system libraries elsewhere forbid it
    return Processes(worker, count_workers(n_jobs), timeout, fork)


def run(
    pool: Pool,
    jobs: Iterable[Task | Result],
    finish: Callable[[Task, Product], Result],
    in_order: bool,
) -> Iterator[tuple[int, Result]]:
    """Yield each job's position and result. Jobs that are results already pass through.

    `finish` gets each product as soon as it is there, so no finished work waits to be saved. Unless
    results are wanted `in_order`, a slow task holds up no other.
    """
    upcoming, exhausted = enumerate(jobs), False
    flying: dict[str, int] = {}
    ready: dict[int, Result] = {}
    n_yielded = 0
    while not exhausted or flying or ready:
        room = pool.capacity() - len(flying) if flying else 1
        if ready and (not in_order or n_yielded in ready):
            position = n_yielded if in_order else next(iter(ready))
            n_yielded += 1
            yield position, ready.pop(position)
        elif (
            not exhausted and room > 0 and (not ready or len(ready) < LOOK_AHEAD * pool.capacity())
        ):
            position, job = next(upcoming, (-1, None))
            if job is None:
                exhausted = True
            elif isinstance(job, Task):
                flying[job.id] = position
                pool.submit(job)
            else:
                ready[position] = job
        else:
            for task, product in pool.finished():
                ready[flying.pop(task.id)] = finish(task, product)
