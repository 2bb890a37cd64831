import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from runs import Stretch, blob, numbers, reasons, write_blobs

import lsfm
from lsfm.cli import main

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")


def fragile(mesh):
    import faulthandler

    faulthandler.disable()
    match mesh.id:
        case "s1":
            ctypes.string_at(0)
        case "s2":
            ctypes.PyDLL(None).sleep(600)  # native code that keeps the interpreter's lock
        case "s3":
            os.kill(os.getpid(), signal.SIGKILL)  # as the kernel does when memory runs out
        case "s4":
            np.ones(1 << 60, np.uint8)
        case "s5":
            sys.exit(3)
    return mesh


FRAGILE = {
    "s1": "its worker crashed (Segmentation fault)",
    "s2": "it was stopped after 1.5 s",
    "s3": "its worker was killed, most likely because it ran out of memory",
    "s4": "it ran out of memory",
    "s5": "its worker crashed with exit status 3",
}


@needs_fork
def test_a_crash_a_hang_or_lack_of_memory_costs_only_its_scan():
    steps, meshes = [fragile, lsfm.PCABuilder()], [blob(seed) for seed in range(8)]
    pipeline = lsfm.Pipeline(steps, n_jobs=2, isolation="fork", timeout=1.5)
    model = pipeline.fit(meshes)
    assert reasons(pipeline) == FRAGILE
    assert [outcome.id for outcome in pipeline.outcomes_] == [mesh.id for mesh in meshes]
    assert numbers(model) == numbers(lsfm.PCABuilder().build([meshes[0], *meshes[6:]]))


@needs_fork
def test_the_command_survives_a_crash_with_one_worker_and_tries_again(tmp_path, monkeypatch):
    scans, out = write_blobs(tmp_path / "scans", [0, 1, 6]), tmp_path / "out"
    for step, n_crashed in [(fragile, 1), (Stretch(), 0)]:
        monkeypatch.setattr(lsfm.Landmarker, "__call__", lambda _, mesh, step=step: step(mesh))
        assert main(["landmark", str(scans), str(out), "-j", "1"]) == 0
        assert (out / "scans.csv").read_text().count(FRAGILE["s1"]) == n_crashed


@needs_fork
def test_a_slow_scan_holds_up_no_other(tmp_path):
    def step(mesh):
        while mesh.id == "s0" and not (tmp_path / "registered/s29.ply").exists():
            time.sleep(0.01)
        return mesh

    pipeline = lsfm.Pipeline([step], workdir=tmp_path, n_jobs=2, isolation="fork", timeout=60)
    pipeline.fit(blob(seed) for seed in range(30))
    assert not reasons(pipeline)


@needs_fork
def test_transform_keeps_order_reads_a_bounded_way_ahead_and_leaves_no_process():
    drawn, mesh = [], blob(0)

    def source():
        for index in range(1000):
            drawn.append(index)
            yield mesh.replace(id=str(index))

    def step(mesh):
        time.sleep(0.3 * (mesh.id == "0"))
        return mesh.id, os.getpid()

    results = lsfm.Pipeline([step], n_jobs=2, isolation="fork").transform(source())
    ids, processes = zip(*(next(results) for _ in range(4)))
    assert ids == ("0", "1", "2", "3") and len(drawn) < 25
    results.close()
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


@needs_fork
def test_what_cannot_travel_costs_only_its_scan():
    meshes = [blob(0), blob(1), blob(2).replace(metadata={"lock": threading.Lock()}), 42]
    steps = [lambda mesh: threading.Lock() if mesh.id == "s1" else 1]
    pipeline = lsfm.Pipeline(steps, n_jobs=1, isolation="fork")
    assert list(pipeline.transform(meshes)) == [1]
    assert list(reasons(pipeline)) == ["s1", "s2", "000003"]


def test_steps_that_cannot_travel_are_refused_at_once():
    lock = threading.Lock()
    with pytest.raises(lsfm.LsfmError, match=r"cannot be sent.*n_jobs=1"):
        lsfm.Pipeline([lambda mesh: lock and mesh], n_jobs=2).fit([blob(0)])


DEFINITIONS = """
import os, numpy as np, lsfm
FACTOR = 3
class Found:
    def __init__(self, mesh):
        self.process, self.width = os.getpid(), np.ptp(mesh.vertices[:, 0])
def stretch(mesh):
    return mesh.replace(vertices=mesh.vertices * FACTOR)
"""
USE = """
meshes = [lsfm.Mesh(np.eye(3) * size) for size in (1, 2)]
found = list(lsfm.Pipeline([stretch, lambda mesh: Found(mesh)], n_jobs=2).transform(meshes))
"""
CHECK = """
assert [(type(f), f.width) for f in found] == [(Found, 3), (Found, 6)]
assert os.getpid() not in [f.process for f in found]
"""


@pytest.mark.slow
def test_a_script_with_no_main_guard_works_under_spawn(tmp_path):
    start = "import multiprocessing; multiprocessing.set_start_method('spawn')"
    (script := tmp_path / "script.py").write_text(start + DEFINITIONS + USE + CHECK)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_steps_defined_in_a_notebook_run_in_workers_and_resume_in_a_new_kernel(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    resumed = "lsfm.Pipeline([stretch], workdir='out', n_jobs=2).fit(meshes)"
    times = set()
    for _ in range(2):
        cells = [nbformat.v4.new_code_cell(text) for text in (DEFINITIONS, USE, CHECK, resumed)]
        nbclient.execute(nbformat.v4.new_notebook(cells=cells), cwd=str(tmp_path))
        times.add((tmp_path / "out/registered/000000.ply").stat().st_mtime_ns)
    assert len(times) == 1
