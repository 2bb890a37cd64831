"""A real scheduler and real worker processes, which these tests start on the loopback address."""

import ctypes
import os
import signal
import sys
import time

import pytest
from runs import blob, numbers, reasons, write_blobs
from sklearn.base import clone

import lsfm
from lsfm.cli import main

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_worker_changes_nothing(client, tmp_path):
    arrivals = tmp_path / "arrivals"

    class Step:
        def __init__(self):
            self.factor = 2

        def __setstate__(self, state):
            vars(self).update(state)
            with arrivals.open("a") as file:
                print(os.getppid(), file=file)

        def __call__(self, mesh):
            time.sleep(0.05)
            return mesh.replace(vertices=mesh.vertices * [self.factor, 1, 1])

    def source():
        for index, path in enumerate(paths):
            assert index - len(list(tmp_path.glob("far/registered/*.ply"))) <= 4  # in flight
            if index == 12:
                os.kill(int(arrivals.read_text().split()[0]), signal.SIGKILL)
            yield path

    paths = sorted(write_blobs(tmp_path / "scans", range(30)).iterdir())
    steps = [Step(), lsfm.PCABuilder()]
    pipeline = lsfm.Pipeline(steps, workdir=tmp_path / "far", cluster=client)
    far = pipeline.fit(source())
    near = lsfm.Pipeline(steps, workdir=tmp_path / "near", n_jobs=1).fit(paths)
    assert not reasons(pipeline) and numbers(far) == numbers(near)
    workers = arrivals.read_text().split()
    assert len(set(workers)) == len(workers) >= 2  # the steps reached each one once
    left = client.run(lambda dask_worker: [n for n in dask_worker.plugins if "lsfm" in n])
    assert not any(left.values()) and clone(pipeline).cluster is client


def test_a_crash_or_a_hang_takes_no_worker_of_the_cluster(client):
    def fragile(mesh):
        if mesh.id == "s1":
            ctypes.string_at(0)
        time.sleep(600 * (mesh.id == "s2"))
        return mesh.id

    client.wait_for_workers(2)
    before = client.run(os.getpid)
    pipeline = lsfm.Pipeline([fragile], cluster=client, timeout=3)
    assert list(pipeline.transform(blob(seed) for seed in range(4))) == ["s0", "s3"]
    assert "crashed" in reasons(pipeline)["s1"] and "stopped" in reasons(pipeline)["s2"]
    assert client.run(os.getpid) == before


def test_the_command_builds_the_local_model_from_relative_paths(
    client, scan_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(scan_folder.parent)
    for name, where in [("near", ["-j", "1"]), ("far", ["--cluster", client.scheduler.address])]:
        assert (
            main(["build", scan_folder.name, str(tmp_path / name), "--template", "low", *where])
            == 0
        )
    near, far = (lsfm.load_model(tmp_path / name / "model.h5") for name in ("near", "far"))
    assert far.n_samples == 4 and numbers(far) == numbers(near)
