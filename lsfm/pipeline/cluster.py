"""Running tasks on a Dask cluster.

Each of Dask's threads hands its task to a `Lane`. So a scan that crashes or hangs costs what it
does on one machine, and takes no Dask worker with it.
"""

from __future__ import annotations

import logging
import math
import multiprocessing
import pickle
import queue
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle

from lsfm.cache import code_digest
from lsfm.errors import LsfmError
from lsfm.pipeline.executor import Finished
from lsfm.pipeline.lane import POLL_SECONDS, Lane, packed, wait_for_any
from lsfm.pipeline.task import Product, Task, Worker, explained

try:
    import distributed
except ImportError:
    raise LsfmError("a cluster needs Dask: install lsfm with its cluster extra") from None

logger = logging.getLogger("lsfm")
TASKS_PER_THREAD = 2  # one at work, and one on its way
RECOUNT_SECONDS = 2.0  # workers come and go


class Steps(distributed.WorkerPlugin):
    """A run's steps, template included. Dask gives them once to each worker, even to late ones."""

    def __init__(self, worker: bytes, timeout: float) -> None:
        self.worker, self.timeout = worker, timeout
        self.code, self.directory = code_digest(), str(Path.cwd())

    def setup(self, worker: Any) -> None:
        self.idle: list[Lane] = []
        self.is_open = True

    def teardown(self, worker: Any) -> None:
        self.is_open = False
        with suppress(IndexError):
            while True:
                self.idle.pop().stop()

    def run(self, task: Task) -> Product | None:
        """Return a task's product; None if the run was given up meanwhile."""
        if self.code != code_digest():
            raise LsfmError("the cluster's workers have another version of lsfm than this process")
        # A nanny's worker is a daemon, lest its children outlive it; these leave with their parent.
        multiprocessing.current_process().daemon = False
        try:
            lane = self.idle.pop()
        except IndexError:
            lane = Lane(self.worker, self.timeout, self.directory)
        product = None
        try:
            product = lane.submit(task)
            while product is None and self.is_open:
                wait_for_any([lane])
                product = lane.poll()
        finally:
            if product is not None and self.is_open:
                self.idle.append(lane)
            else:
                lane.stop()
        return product


def _run(name: str, task: bytes) -> bytes:
    steps: Any = distributed.get_worker().plugins[name]
    return cloudpickle.dumps(steps.run(pickle.loads(task)))


class Cluster:
    """Runs tasks through a `distributed.Client`, or the scheduler at an address."""

    def __init__(self, worker: Worker, cluster: Any, timeout: float) -> None:
        self._worker, self._cluster, self._timeout = worker, cluster, timeout
        self._client: Any = None
        self._name = f"lsfm-{uuid.uuid4().hex}"
        self._flying: dict[Any, Task] = {}
        self._ended: queue.SimpleQueue = queue.SimpleQueue()
        self._unsent: Finished = []
        self._n_threads, self._counted = 0, -math.inf

    def _connect(self) -> None:
        steps = Steps(packed(self._worker), self._timeout)
        if isinstance(self._cluster, distributed.Client):
            self._client = self._cluster
        else:
            address = self._cluster
            try:
                self._client = distributed.Client(address, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise LsfmError(f"no Dask scheduler answers at {address!r}: {error}") from None
        try:
            self._client.register_plugin(steps, name=self._name)
        except ImportError as error:
            raise LsfmError(f"the cluster needs lsfm on every machine: {error}") from None
        if not self._client.nthreads():
            logger.warning("waiting for the cluster's first worker")

    def capacity(self) -> int:
        if self._client is not None and time.monotonic() > self._counted + RECOUNT_SECONDS:
            self._check_connection()
            self._n_threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return TASKS_PER_THREAD * max(self._n_threads, 1)

    def submit(self, task: Task) -> None:
        if self._client is None:
            self._connect()
        self._check_connection()
        try:
            message = cloudpickle.dumps(task)
        except Exception as error:
            self._unsent.append((task, Product.unsent(task, error)))
            return
        # The key is shown to all who watch the cluster, so it holds no scan's name.
        future = self._client.submit(_run, self._name, message, key=f"lsfm-{uuid.uuid4().hex}")
        self._flying[future] = task
        future.add_done_callback(self._ended.put)

    def finished(self) -> Finished:
        finished, self._unsent = self._unsent, []
        self._check_connection()
        with suppress(queue.Empty):
            future = self._ended.get(timeout=POLL_SECONDS)
            task = self._flying.pop(future)
            try:
                product = pickle.loads(future.result())
            except distributed.KilledWorker:
                product = Product.lost(task, "each of the cluster's workers that took it died")
            except LsfmError:
                raise
            except Exception as error:
                raise LsfmError(f"the cluster gave up the run: {explained(error)}") from error
            finally:
                future.release()
            if product is None:  # its worker was retired
                self.submit(task)
            else:
                finished.append((task, product))
        return finished

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise LsfmError("the connection to the cluster was lost; run again to go on")

    def close(self) -> None:
        if self._client is None:
            return
        if self._client.status == "running":
            with suppress(OSError, ValueError):  # the scheduler, or the plugin, may be gone
                self._client.cancel(list(self._flying))
                self._client.unregister_worker_plugin(self._name)
        if self._client is not self._cluster:
            self._client.close()
