"""One worker process with one task at a time, so that a crash or a hang names its scan."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from lsfm.errors import LsfmError
from lsfm.pipeline.task import Product, Task, Worker, explained

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
STARTS = 3  # processes that may die before they take a task, until the fault is taken for lasting
START_SECONDS = 300.0  # for imports, which are slow on a cluster's shared disk
IDLE_SECONDS = 600.0  # after which a process ends; a cluster's worker may have lost its client
POLL_SECONDS = 0.2
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # Windows has only the latter
PR_SET_PDEATHSIG = 1  # from Linux's prctl.h
STARTED, READY, TAKEN, DONE, BROKEN = "started", "ready", "taken", "done", "broken"


def packed(worker: Worker) -> bytes:
    """Return a worker as bytes for another process, with any steps defined in a notebook."""
    import cloudpickle

    try:
        return cloudpickle.dumps(worker)
    except Exception as error:
        raise LsfmError(
            f"the steps cannot be sent to a worker process ({error}); use n_jobs=1"
        ) from error


class Lane:
    """A process that starts when it is first needed, and again after it died.

    Parameters
    ----------
    worker : Worker or bytes
        A `Worker` is inherited by a fork of this process. Bytes from `packed` go to a new
        interpreter, which does not import the main script.
    timeout : float
        Seconds for each task.
    directory : str
        Where relative paths start, if this machine has such a folder.
    """

    def __init__(self, worker: Worker | bytes, timeout: float, directory: str = ".") -> None:
        self.worker, self.timeout, self.directory = worker, timeout, directory
        self.task: Task | None = None
        self._process: Any = None
        self._connection: Any = None
        self._deadline, self._taken, self._starts = 0.0, False, 0
        self._message = b""

    def submit(self, task: Task) -> Product | None:
        """Hand over a task. Its product comes from `poll`, or at once if it cannot be sent."""
        import cloudpickle

        try:
            self._message = cloudpickle.dumps(task)
        except Exception as error:
            return Product.unsent(task, error)
        self.task, self._taken, self._starts = task, False, 0
        if self._process is None:
            self._start()
        else:
            self._deadline = time.monotonic() + START_SECONDS
            self._send(self._message)
        return None

    def poll(self) -> Product | None:
        """Return the task's product if it is there, or if the task crashed or ran out of time."""
        task = self.task
        assert task is not None
        is_alive = self._process.is_alive()  # asked first: a last message may still be waiting
        try:
            while self._connection.poll():
                if (product := self._receive()) is not None:
                    self.task = None
                    return product
        except (EOFError, OSError):
            is_alive = False
            self._process.join(1)
        if is_alive and time.monotonic() < self._deadline:
            return None
        status = self._process.exitcode
        self.stop()
        if self._taken:
            self.task = None
            late = f"it was stopped after {self.timeout:g} s"
            return Product.lost(task, late if is_alive else f"its worker {_fate(status)}")
        if self._starts >= STARTS:
            raise LsfmError(f"no worker process could start: the last one {_fate(status)}")
        self._start()
        return None

    def stop(self) -> None:
        """End the process. It writes no result itself, so it may be killed at any moment."""
        if self._process is not None:
            if self._process.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(self._process.pid, KILL)
            self._process.join()
            self._connection.close()
            self._process = None

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        inherited = self.worker if isinstance(self.worker, Worker) else None
        from_main = threading.current_thread() is threading.main_thread()
        options: dict[str, Any] = {
            "target": _serve,
            "args": (theirs, inherited, self.directory, os.getpid(), from_main),
            "daemon": True,
        }
        if inherited:
            process = multiprocessing.get_context("fork").Process(**options)
        else:
            from loky.backend import get_context

            one_thread = dict.fromkeys(THREAD_VARIABLES, "1")
            process = get_context("loky").Process(**options, env=one_thread)
        with theirs:
            process.start()
        self._process, self._starts = process, self._starts + 1
        self._deadline = time.monotonic() + START_SECONDS

    def _send(self, message: bytes) -> None:
        with suppress(OSError):  # `poll` finds out that the process is gone
            self._connection.send_bytes(message)

    def _receive(self) -> Product | None:
        # Nothing is sent until the process asks for it, so that many can start side by side.
        kind, content = self._connection.recv()
        if kind == STARTED:
            assert isinstance(self.worker, bytes)
            self._send(self.worker)
        elif kind == READY:
            self._send(self._message)
        elif kind == TAKEN:
            self._taken, self._deadline = True, time.monotonic() + self.timeout
        elif kind == BROKEN:
            raise LsfmError(f"a worker process cannot load the steps: {content}")
        else:
            assert self.task is not None
            try:
                return pickle.loads(content)
            except Exception as error:
                return Product.lost(self.task, f"its result cannot be used: {explained(error)}")
        return None


def wait_for_any(lanes: Iterable[Lane]) -> None:
    """Sleep until one of these busy lanes has news, or it is time to look at their clocks."""
    wait([lane._connection for lane in lanes], POLL_SECONDS)


def _fate(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status >= 0:
        return f"crashed with exit status {status}"
    if -status == KILL:
        return "was killed, most likely because it ran out of memory"
    return f"crashed ({signal.strsignal(-status)})"


def _serve(
    connection: Connection, worker: Worker | None, directory: str, parent: int, from_main: bool
) -> None:
    import cloudpickle
    from threadpoolctl import threadpool_limits

    _leave_with(parent, from_main)
    with suppress(OSError):
        os.chdir(directory)
    multiprocessing.current_process().daemon = False  # a step may start processes of its own
    with suppress(EOFError, ConnectionError):
        if worker is None:
            connection.send((STARTED, None))
            message = connection.recv_bytes()
            try:
                worker = pickle.loads(message)
            except Exception as error:
                connection.send((BROKEN, explained(error)))
                return
            del message
        else:
            os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))  # for libraries yet to load
            threadpool_limits(1)
        connection.send((READY, None))
        while connection.poll(IDLE_SECONDS):
            message = connection.recv_bytes()
            connection.send((TAKEN, None))
            product = worker(task := pickle.loads(message))
            try:
                message = cloudpickle.dumps(product)
            except Exception as error:
                reason = f"its result cannot leave the worker: {explained(error)}"
                message = pickle.dumps(Product.lost(task, reason))
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            connection.send((DONE, message))


def _leave_with(parent: int, from_main: bool) -> None:
    """See to it that this process ends when its parent does, however that ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    # This also ends native code that hangs, but it fires when the starting thread ends.
    if sys.platform == "linux" and from_main:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
