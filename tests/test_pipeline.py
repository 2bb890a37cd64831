import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import distances, gaps, moved, sphere
from sklearn.base import clone

import lsfm
from lsfm.cli import main
from lsfm.pipeline.run_folder import RunFolder

QUICK = ["--template", "low", "--in-process"]


def table(out):
    with (out / "scans.csv").open(encoding="utf-8") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def stamps(out):
    return {path.stem: path.stat().st_mtime_ns for path in (out / "registered").glob("*.ply")}


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture
def scans(scan_folder, tmp_path):
    return shutil.copytree(scan_folder, tmp_path / "scans")


def test_build_writes_the_run_folder_past_bad_scans(scans, tmp_path):
    (scans / "=cut<b>.ply").write_bytes((scans / "face_000.ply").read_bytes()[:999])
    lsfm.write_mesh(scans / "things/ball.stl", sphere())
    out = tmp_path / "out"
    assert run("build", scans, out, *QUICK) == 0
    rows = table(out)
    assert (
        "cut short" in rows.pop("'=cut<b>")["reason"]
        and "no face" in rows.pop("things/ball")["reason"]
    )
    assert [(row["status"], row["unit"]) for row in rows.values()] == [("ok", "mm")] * 4
    scan = lsfm.read_mesh(scans / "face_001.ply")
    assert np.median(gaps(lsfm.read_mesh(out / "registered/face_001.ply").vertices, scan)) < 0.2
    assert np.median(gaps(np.loadtxt(out / "landmarks/face_001.txt").reshape(68, 3), scan)) < 0.2
    model = lsfm.load_model(out / "model.h5")
    assert (model.n_components, model.colour.n_samples, model.unit) == (3, 4, "mm")
    page = (out / "report.html").read_text("utf-8")
    assert "=cut&lt;b&gt;" in page and "cut<b>" not in page

    back = lsfm.read_registered(out)[0]
    assert back.measures["coverage"] > 0.8 and not back.metadata

    assert run("model", out / "registered", tmp_path / "again", "-j", "1") == 0
    np.testing.assert_allclose(
        lsfm.load_model(tmp_path / "again/model.h5").variances, model.variances, rtol=1e-3
    )
    assert run("sample", out / "model.h5", tmp_path / "random", "-n", "2") == 0
    assert len(lsfm.read_meshes(tmp_path / "random")[1].vertices) == len(model.mean)


def test_workers_and_order_change_nothing(scans):
    paths = sorted(scans.glob("*.ply"))
    one = lsfm.build((lsfm.read_mesh(path) for path in paths), template="low", n_jobs=1)
    two = lsfm.build(paths[::-1], template="low", n_jobs=2)
    np.testing.assert_allclose(two.components, one.components, atol=1e-6)


def test_a_rerun_does_only_what_changed(scans):
    out = scans / "out"  # inside the input, which must not read it back
    run("build", scans, out, *QUICK)
    before = stamps(out)
    lsfm.write_mesh(
        scans / "face_000.ply", moved(lsfm.read_mesh(scans / "face_000.ply"), lambda p: p + 1)
    )
    (scans / "face_003.ply").unlink()
    run("build", scans, out, *QUICK)
    assert {id: stamp == before[id] for id, stamp in stamps(out).items()} == {
        "face_000": False,
        "face_001": True,
        "face_002": True,
    }
    assert lsfm.load_model(out / "model.h5").n_samples == 3
    run("build", scans, out, *QUICK, "--unit", "cm")
    assert stamps(out)["face_001"] != before["face_001"]


@pytest.mark.parametrize(
    "name",
    ["fixed/face_001_picked_points.pp", "fixed/face_001.mrk.json", "out/landmarks/face_001.txt"],
)
def test_a_corrected_landmark_file_redoes_only_its_scan(scans, tmp_path, name):
    (fixed := tmp_path / "fixed").mkdir()
    arguments = ["register", scans, out := tmp_path / "out", *QUICK, "--landmarks", fixed]
    run(*arguments)
    before, points = stamps(out), np.loadtxt(out / "landmarks/face_001.txt")
    points[30, 0] += 2
    lsfm.write_landmarks(tmp_path / name, points)
    run(*arguments)
    assert [id for id, stamp in stamps(out).items() if stamp != before[id]] == ["face_001"]
    assert distances(np.loadtxt(out / "landmarks/face_001.txt"), points).max() < 1e-5


def test_landmark_stops_there_and_draws_a_contact_sheet(scans, tmp_path):
    assert run("landmark", scans, tmp_path / "out", "-j", "1") == 0
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "landmarks",
        "contact_sheets",
        "scans.csv",
        "report.html",
    }


def test_lesser_runs_on_a_finished_folder_remove_nothing(scans, tmp_path):
    run("build", scans, out := tmp_path / "out", *QUICK)
    before = stamps(out)
    (wrong := tmp_path / "wrong").mkdir()
    (wrong / "notes.obj").write_text("no mesh")
    assert run("build", wrong, out, *QUICK) == 1
    assert run("landmark", scans, out, "-j", "1") == 0
    list(lsfm.Pipeline([], workdir=out, n_jobs=1).transform([sphere().replace(id="new")]))
    assert before.items() < stamps(out).items() and len(before) == 4


def test_too_few_scans_are_an_error_that_keeps_the_work(scans, tmp_path, capsys):
    for path in sorted(scans.iterdir())[1:]:
        path.write_text("damaged")
    assert run("build", scans, tmp_path / "out", *QUICK) == 1
    assert "at least 2 usable" in capsys.readouterr().err
    assert list(stamps(tmp_path / "out")) == ["face_000"] and len(table(tmp_path / "out")) == 4


def test_other_peoples_files_and_a_running_job_are_left_alone(scans, tmp_path, capsys):
    (out := tmp_path / "out").mkdir()
    (out / "scans.csv").write_text("my own table")
    assert (
        run("build", scans, out, *QUICK) == 1 and (out / "scans.csv").read_text() == "my own table"
    )
    with RunFolder(tmp_path / "busy").opened():
        assert run("build", scans, tmp_path / "busy", *QUICK) == 1
    assert "another run" in capsys.readouterr().err


def test_transform_is_lazy():
    drawn = []

    def source():
        for radius in range(1, 100):
            drawn.append(radius)
            yield sphere(radius, 0)

    results = lsfm.Pipeline([lambda mesh: mesh.vertices.max()], n_jobs=1).transform(source())
    assert not drawn and next(results) * 2 == pytest.approx(next(results)) and drawn == [1, 2]


def test_bare_points_make_a_model_too(tmp_path, rng):
    sets = [lsfm.Mesh(rng.normal(0, 1, (5, 3)), landmarks=np.eye(3)) for _ in range(3)]
    assert lsfm.Pipeline([lsfm.PCABuilder()], workdir=tmp_path, n_jobs=1).fit(sets).n_samples == 3


def test_ids_cannot_leave_the_run_folder_or_collide(tmp_path):
    meshes = [sphere().replace(id=id) for id in ("../../escape", "a", "A")]
    lsfm.Pipeline([], workdir=tmp_path / "out", n_jobs=1).fit(meshes)
    assert sorted(stamps(tmp_path / "out")) == ["A~2", "a", "escape"]


def test_steps_follow_scikit_learns_conventions():
    pipeline = lsfm.Pipeline(
        [lsfm.Landmarker(), lsfm.NICP("low"), lsfm.ChiSquarePruner(p=0.9), lsfm.PCABuilder()]
    )
    assert (
        repr(clone(pipeline)) == "Pipeline(steps=[Landmarker(), NICP(template='low'), "
        "ChiSquarePruner(p=0.9), PCABuilder()])"
    )
    with pytest.raises(lsfm.LsfmError, match="out of place"):
        lsfm.Pipeline([lsfm.PCABuilder(), lsfm.NICP()]).fit([])


def test_the_example_builder_saves_and_reloads(tmp_path, request):
    script = request.config.rootpath / "examples/ica_builder.py"
    printed = subprocess.run(
        [sys.executable, script, tmp_path], check=True, capture_output=True, text=True
    ).stdout
    assert "5 components) [ 2. -1." in printed


def test_every_real_face_registers(shared, tmp_path):
    assert run("build", shared / "data/real", tmp_path, "--template", "medium", "-j", "1") == 0
    rows = table(tmp_path)
    assert len(rows) >= 16 and {row["status"] for row in rows.values()} == {"ok"}
    assert [
        rows[id]["unit"]
        for id in ("james/james", "lps-obj/head_triangulated", "lps-glb/LeePerrySmith")
    ] == ["mm", "m", "unknown"]


def test_a_first_step_can_list_and_read_its_own_inputs(tmp_path):
    class Summer:
        def list_inputs(self, inputs):
            return list(inputs.items())

        def read_input(self, source, id, landmarks):
            return float(source) + (0 if landmarks is None else landmarks.sum())

        def __call__(self, number):
            return 2 * number

    (tmp_path / "a.txt").write_text("1 2\n3 4\n5 6\n")
    pipeline = lsfm.Pipeline([Summer()], landmarks=tmp_path, n_jobs=1)
    assert list(pipeline.transform({"a": "1", "b": "no", "c": "3"})) == [44, 6]
    assert [outcome.status for outcome in pipeline.outcomes_] == ["ok", "failed", "ok"]
