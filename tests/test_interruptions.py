"""Runs that are cut off. Each is a fork of this process, so that none pays for imports."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from runs import Stretch, blob, numbers, write_blobs

import lsfm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
N_MOMENTS = 20
STOPPED, FULL = 130, 28


def build(scans, out):
    steps = [Stretch(), lsfm.PCABuilder()]
    return lsfm.Pipeline(steps, workdir=out, n_jobs=2, isolation="fork").fit(scans)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def control_c():
    os.killpg(0, signal.SIGINT)


def fill_disk():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # every write now ends half done


def disturbed(scans, out, moment, disturb):
    """Disturb a build at its n-th operation on a file; return its exit status, and their count."""
    count = multiprocessing.RawValue("i")

    def run():
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        parent = os.getpid()

        def watch(event, arguments):
            changes = event in ("os.rename", "os.remove", "os.utime") or (
                event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            )
            if changes and os.getpid() == parent and str(arguments[0]).startswith(str(out)):
                count.value += 1
                if count.value == moment:
                    disturb()

        sys.addaudithook(watch)
        try:
            build(scans, out)
        except KeyboardInterrupt:
            sys.exit(STOPPED)
        except OSError as error:
            sys.exit(FULL if "make room" in str(error) else 1)

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    return process.exitcode, count.value


def results(out):
    files = [p for p in out.rglob("*") if p.is_file() and ".lsfm" not in p.relative_to(out).parts]
    unstable = ("model.h5", "report.html")  # they may hold a date
    return {p.relative_to(out): p.name in unstable or p.read_bytes() for p in files}


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    """Scans that changed since a finished run, and what an undisturbed rerun makes of them."""
    root = tmp_path_factory.mktemp("rerun")
    scans = write_blobs(root / "scans", range(4))
    earlier = build(scans, root / "before")
    (scans / "s0.ply").unlink()
    lsfm.write_mesh(write_blobs(scans, [4, 5]) / "s1.ply", blob(9))
    status, n_operations = disturbed(
        scans, shutil.copytree(root / "before", root / "after"), 0, None
    )
    assert status == 0 and n_operations > 3 * N_MOMENTS
    return root, numbers(earlier), numbers(build(scans, root / "fresh")), n_operations


def check_moments(rerun, tmp_path, disturb, status, n_moments):
    root, earlier, expected, n_operations = rerun
    # One moment from each stretch of the run; the last operations write nothing more.
    stretches = np.array_split(np.arange(1, n_operations - 2), n_moments)
    rng = np.random.default_rng(abs(status))
    for moment in (int(rng.choice(stretch)) for stretch in stretches):
        out = shutil.copytree(root / "before", tmp_path / str(moment))
        assert disturbed(root / "scans", out, moment, disturb)[0] == status
        assert numbers(lsfm.load_model(out / "model.h5")) in (earlier, expected)
        assert all(len(mesh.vertices) == 42 for mesh in lsfm.read_meshes(out / "registered"))
        assert numbers(build(root / "scans", out)) == expected
        assert numbers(lsfm.load_model(out / "model.h5")) == expected
        assert results(out) == results(root / "fresh")


WAYS = [(kill, -signal.SIGKILL), (control_c, STOPPED), (fill_disk, FULL)]


@pytest.mark.parametrize(("disturb", "status"), WAYS)
@pytest.mark.parametrize("n_moments", [2, pytest.param(N_MOMENTS, marks=pytest.mark.slow)])
def test_a_rerun_after_an_interruption_equals_an_undisturbed_run(
    rerun, tmp_path, disturb, status, n_moments
):
    check_moments(rerun, tmp_path, disturb, status, n_moments)


def test_a_disk_that_fills_under_the_model_leaves_the_earlier_one(rerun, tmp_path, monkeypatch):
    root, earlier, expected, _ = rerun
    out, save = shutil.copytree(root / "before", tmp_path / "out"), lsfm.MorphableModel.save
    with monkeypatch.context() as patch:
        patch.setattr(lsfm.MorphableModel, "save", lambda *both: (fill_disk(), save(*both)))
        assert disturbed(root / "scans", out, 0, None)[0] == FULL
    assert numbers(lsfm.load_model(out / "model.h5")) == earlier
    assert numbers(build(root / "scans", out)) == expected


def test_a_second_run_at_any_moment_is_refused_and_harms_nothing(rerun, tmp_path):
    root, _, expected, n_operations = rerun

    def second_run():
        with pytest.raises(lsfm.LsfmError, match="another run"):
            build(root / "scans", out)

    out = shutil.copytree(root / "before", tmp_path / "out")
    assert disturbed(root / "scans", out, n_operations // 2, second_run)[0] == 0
    assert numbers(lsfm.load_model(out / "model.h5")) == expected


@pytest.mark.slow
def test_the_command_goes_on_after_kill_and_control_c(scan_folder, tmp_path):
    def command(out):
        return [sys.executable, "-m", "lsfm", "build", scan_folder, out, "--template", "low"]

    subprocess.run(command(tmp_path / "calm"), check=True)
    out = tmp_path / "out"
    for n_done, sign in [(1, signal.SIGKILL), (2, signal.SIGINT)]:
        with subprocess.Popen(
            [*command(out), "-j", "1"], stderr=subprocess.PIPE, text=True, process_group=0
        ) as process:
            while len(list(out.glob("registered/*.ply"))) < n_done and process.poll() is None:
                time.sleep(0.01)
            (os.kill if sign == signal.SIGKILL else os.killpg)(process.pid, sign)
            # This returns only once the workers too have let go of the pipe.
            assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == (STOPPED if sign == signal.SIGINT else -sign)
    subprocess.run(command(out), check=True)
    calm, resumed = (lsfm.load_model(path / "model.h5") for path in (tmp_path / "calm", out))
    assert numbers(resumed) == numbers(calm)
