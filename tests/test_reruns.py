import importlib
import shutil
import sys
from collections import namedtuple

import numpy as np
import pytest
from helpers import sphere
from PIL import Image
from runs import Stretch, blob, numbers, reasons, write_blobs

import lsfm
from lsfm.pipeline.fingerprint import fingerprint

Run = namedtuple("Run", "redone model pipeline")


@pytest.fixture
def scans(tmp_path):
    return write_blobs(tmp_path / "scans", range(4))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run(scans, out, *steps, **options):
    Stretch.calls.clear()
    pipeline = lsfm.Pipeline(
        steps or [Stretch(), lsfm.PCABuilder()], n_jobs=1, workdir=out, **options
    )
    model = pipeline.fit(scans)
    return Run(sorted(Stretch.calls), model, pipeline)


def times(out):
    return {p: p.stat().st_mtime_ns for p in out.rglob("*") if p.is_file() and p.name != "lock"}


def test_an_unchanged_rerun_writes_nothing_and_gives_the_same(scans, out):
    steps = Stretch(), lsfm.ChiSquarePruner(drop={"s1"}), lsfm.PCABuilder()
    first, before = run(scans, out, *steps), times(out)
    again = run(scans, out, *steps)
    assert again.redone == [] and times(out) == before
    assert numbers(again.model) == numbers(first.model) and again.model.n_samples == 3
    assert reasons(again.pipeline) == {"s1": "dropped on request"}


def test_touched_copied_and_moved_files_are_no_change(scans, out, tmp_path):
    run(scans, out)
    (scans / "s0.ply").touch()
    scans, out = (shutil.copytree(path, tmp_path / "moved" / path.name) for path in (scans, out))
    before = (out / "model.h5").stat().st_mtime_ns
    assert run(scans, out).redone == [] and (out / "model.h5").stat().st_mtime_ns == before


def test_each_change_redoes_its_scan_and_gives_the_model_of_a_fresh_run(scans, out, tmp_path):
    def edit_behind_the_same_date():
        lsfm.write_mesh(tmp_path / "new.ply", blob(50))
        shutil.copystat(scans / "s1.ply", tmp_path / "new.ply")
        shutil.copy2(tmp_path / "new.ply", scans / "s1.ply")

    run(scans, out)
    changes = [
        (edit_behind_the_same_date, ["s1"]),
        (lambda: write_blobs(scans, [7]), ["s7"]),
        ((scans / "s0.ply").unlink, []),
        ((out / "registered/s2.ply").unlink, ["s2"]),
        ((out / "model.h5").unlink, []),
    ]
    for number, (change, redone) in enumerate(changes):
        change()
        assert run(scans, out).redone == redone
        fresh = run(scans, tmp_path / f"fresh{number}").model
        assert numbers(lsfm.load_model(out / "model.h5")) == numbers(fresh)
    assert not list(out.rglob("s0.*"))
    (out / "report.html").unlink()
    assert run(scans, out).redone == [] and (out / "report.html").exists()


def test_a_parameter_redoes_only_what_comes_after_it(scans, out, tmp_path):
    run(scans, out)
    fewer = run(scans, out, Stretch(), lsfm.PCABuilder(2))
    assert fewer.redone == [] and lsfm.load_model(out / "model.h5").n_components == 2
    assert len(run(scans, out, Stretch(3.0), lsfm.PCABuilder(2)).redone) == 4
    (table := tmp_path / "people.csv").write_text("id,site\ns0,Leeds\n")
    assert run(scans, out, Stretch(3.0), lsfm.PCABuilder(2), metadata=table).redone == []
    assert "Leeds" in (out / "scans.csv").read_text()


def test_a_texture_that_appears_or_changes_redoes_its_scan(scans, out):
    text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n"
    (scans / "flat.obj").write_text(text)
    run(scans, out, Stretch())
    for colour in ((255, 0, 0), (0, 0, 255)):
        Image.new("RGB", (4, 4), colour).save(scans / "flat.png")
        assert run(scans, out, Stretch()).redone == ["flat"]
        assert tuple(255 * lsfm.read_mesh(out / "registered/flat.ply").colours[0]) == colour


def test_a_new_template_keeps_the_landmarks_and_gives_the_same_mesh(
    scan_folder, tmp_path, out, monkeypatch
):
    scan, template = [scan_folder / "face_000.ply"], tmp_path / "template.ply"
    face = lsfm.face_template("low")
    fresh = run(scan, tmp_path / "fresh", lsfm.Landmarker(), lsfm.NICP(face)).pipeline
    run(scan, out, lsfm.Landmarker())
    monkeypatch.setattr("lsfm.landmark.landmarker.find_faces", None)
    assert run(scan, out, lsfm.Landmarker(), lsfm.NICP(face)).pipeline.outcomes_ == fresh.outcomes_
    name = "registered/face_000.ply"
    assert (out / name).read_bytes() == (tmp_path / "fresh" / name).read_bytes()
    prints = set()
    for radius in (1, 2):  # a template's file counts by its content, wherever the step lies
        lsfm.write_mesh(template, sphere(radius))
        step = lsfm.NICP(template)
        prints |= {fingerprint(step), fingerprint(lambda mesh, step=step: step(mesh))}
    assert len(prints) == 4


CELL = """
LIMIT = {limit}
class Step:
    def __call__(self, mesh):
        return helper(mesh) if mesh.id in {{"a", "b"}} else Step
def helper(mesh):
    return mesh.vertices * LIMIT {sign} 1
"""


def test_a_notebooks_step_is_known_by_its_code_in_any_session():
    def defined(session, limit=1, sign="+"):
        names = {"__name__": "__main__"}
        text = "\n" * session + CELL.format(limit=limit, sign=sign)
        exec(compile(text, f"kernel_{session}/cell.py", "exec"), names)
        return fingerprint(names["Step"]())

    assert defined(1) == defined(2)
    assert len({defined(1), defined(1, limit=2), defined(1, sign="-")}) == 3


def test_a_step_changes_with_the_users_modules_that_it_uses(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_tools.py").write_text("def scale(x): return 2 * x")
    (tmp_path / "my_steps.py").write_text(
        "from my_tools import scale\nSHIFT = 1\ndef step(x): return scale(x) + SHIFT"
    )
    module = importlib.import_module("my_steps")
    prints = [fingerprint(module.step), fingerprint(module.step)]
    (tmp_path / "my_tools.py").write_text("def scale(x): return 3 * x")
    prints.append(fingerprint(module.step))
    module.SHIFT = 2
    prints.append(fingerprint(module.step))
    del sys.modules["my_steps"], sys.modules["my_tools"]
    assert prints[0] == prints[1] and len(set(prints)) == 3


def test_files_that_lsfm_did_not_write_stay(scans, out):
    run(scans, out)
    theirs = ["notes.txt", "registered/mine.ply", "registered/s1.ply", "landmarks/s2.txt"]
    for name in theirs:
        (out / name).write_text("1 2 3\n")
    (scans / "s2.ply").unlink()
    failed = reasons(run(scans, out).pipeline)
    assert list(failed) == ["s1"] and "move it away" in failed["s1"]
    assert [(out / name).read_text() for name in theirs] == ["1 2 3\n"] * 4
    (out / "registered/s1.ply").unlink()
    assert run(scans, out).model.n_samples == 3


def test_a_search_for_scans_that_finds_the_runs_own_meshes_passes_over_them(scans):
    for _ in range(2):
        assert run(sorted(scans.rglob("*.ply")), scans / "out").model.n_samples == 4


def test_a_run_folder_of_the_first_release_opens_whole(request, out):
    shutil.unpack_archive(request.path.parent / "data/run_v1.zip", out)
    corrected = (out / "landmarks/b.txt").read_text()
    assert lsfm.load_model(out / "model.h5").n_samples == 4
    done = run([blob(seed, id) for seed, id in enumerate(["a", "b", "sub/c"])], out)
    assert not reasons(done.pipeline) and lsfm.load_model(out / "model.h5").n_samples == 3
    assert (out / "landmarks/b.txt").read_text() == corrected and not list(out.rglob("gone.*"))
    np.testing.assert_array_equal(
        done.pipeline.outcomes_[1].landmarks, np.loadtxt(out / "landmarks/b.txt")
    )


def test_a_disk_that_is_too_small_is_refused_before_any_work(scans, out, monkeypatch):
    usage = shutil.disk_usage(scans)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    paths = [scans / "s0.ply"] * 10_000
    with pytest.raises(lsfm.LsfmError, match=r"10,000 scans need about 3\d,\d+ MB .* 1,000 MB are"):
        run(paths, out, Stretch(), lsfm.NICP(), lsfm.PCABuilder())
    assert not Stretch.calls
    with pytest.raises(lsfm.LsfmError, match=r"disk is too small.*TMPDIR"):
        lsfm.PCABuilder().build([lsfm.face_template()] * 10_000)
