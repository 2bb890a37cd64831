"""Running a worker over tasks on several cores, with a bounded number in flight."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any

from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.task import Task, Worker

Result = tuple[Outcome, Any]
LOOK_AHEAD = 8  # results per worker that may wait behind a slow one
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def count_workers(n_jobs: int | None) -> int:
    """Return the number of workers: as in scikit-learn, -1 is all cores and -2 all but one."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    import loky

    return max(1, loky.cpu_count() + 1 + min(n_jobs, -1))


def run_here(worker: Worker, jobs: Iterable[Task | Result]) -> Iterator[Result]:
    """Yield each job's result in this process. Jobs that are results already pass through."""
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    for job in jobs:
        if isinstance(job, Task):
            with pools.limit(limits=1):  # sums then fall in the same order as in a worker
                job = worker(job)
        yield job


_worker: Worker


def _start(worker: Worker, parent: int) -> None:
    global _worker
    _worker = worker

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        import signal

        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
        threading.Thread(target=leave_with_parent, daemon=True).start()


def _run(task: Task) -> Result:
    return _worker(task)


@dataclass
class _Lane:
    """One process with one task at a time, so that a crash or a hang names its scan."""

    worker: Worker
    pool: Any = None
    task: Task | None = None
    future: Future | None = None
    result: Future | None = None
    deadline: float = 0.0

    def submit(self, task: Task, timeout: float) -> Future:
        import loky

        if self.pool is None:
            one_thread = dict.fromkeys(THREAD_VARIABLES, "1")
            self.pool = loky.ProcessPoolExecutor(
                1, initializer=_start, initargs=(self.worker, os.getpid()), env=one_thread
            )
        self.task, self.deadline = task, time.monotonic() + timeout
        self.future, self.result = self.pool.submit(_run, task), Future()
        return self.result

    def collect(self, timeout: float) -> None:
        """Pass on the task's result if it has one, or has run out of time."""
        from loky import BrokenProcessPool

        if self.future is None or self.task is None or self.result is None:
            return
        if not self.future.done():
            if time.monotonic() < self.deadline:
                return
            self._give_up(f"it was stopped after {timeout:g} s")
        elif isinstance(self.future.exception(), BrokenProcessPool):
            self._give_up("its worker crashed or ran out of memory")
        else:
            self.result.set_result(self.future.result())
        self.future = None

    def _give_up(self, reason: str) -> None:
        assert self.task is not None and self.result is not None
        self.stop()
        if self.worker.folder:
            self.worker.folder.forget(self.task.id)
        self.result.set_result((Outcome(self.task.id, "failed", reason), None))

    def stop(self) -> None:
        if self.pool is not None:
            self.pool.shutdown(kill_workers=self.future is not None)
            self.pool = None


def run_in_processes(
    worker: Worker, jobs: Iterable[Task | Result], n_workers: int, timeout: float
) -> Iterator[Result]:
    """Like `run_here`, and in the same order. Processes start only when there is work for them."""
    lanes = [_Lane(worker) for _ in range(n_workers)]
    waiting: deque[Future] = deque()
    upcoming, exhausted = iter(jobs), False
    try:
        while waiting or not exhausted:
            for lane in lanes:
                lane.collect(timeout)
            idle = next((lane for lane in lanes if lane.future is None), None)
            if idle and not exhausted and len(waiting) < LOOK_AHEAD * n_workers:
                job = next(upcoming, None)
                if job is None:
                    exhausted = True
                elif isinstance(job, Task):
                    waiting.append(idle.submit(job, timeout))
                else:
                    waiting.append(Future())
                    waiting[-1].set_result(job)
            elif waiting[0].done():
                yield waiting.popleft().result()
            else:
                wait([lane.future for lane in lanes if lane.future], 0.5, FIRST_COMPLETED)
    finally:
        for lane in lanes:
            lane.stop()
