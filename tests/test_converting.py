import csv

import numpy as np
import pytest
import trimesh
from helpers import sphere
from scipy.io import loadmat
from test_mesh_writing import centre_colours, painted

import lsfm
from lsfm.cli import main
from lsfm.io.meshes import as_mesh

BALL = sphere(level=1)


def convert(*arguments):
    return command("convert", *arguments)


def command(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture
def run(tmp_path):
    """A run folder with one shape in millimetres and in metres, and a pruned one."""
    (tmp_path / "run/.lsfm").mkdir(parents=True)
    for id, scale in (("007", 50), ("=b", 0.05), ("c", 1)):
        lsfm.write_mesh(
            tmp_path / f"run/registered/{id}.ply", BALL.replace(vertices=scale * BALL.vertices)
        )
        lsfm.write_landmarks(tmp_path / f"run/landmarks/{id}.txt", [[scale, 0, 0], [np.nan] * 3])
    (tmp_path / "run/scans.csv").write_text("id,status,unit\n007,ok,mm\n'=b,ok,m\nc,pruned,mm\n")
    return tmp_path / "run"


def test_a_run_exports_as_tps_in_millimetres_without_its_pruned_scans(run, tmp_path, caplog):
    assert convert(run, tmp_path / "a.tps") == 0
    lines = (tmp_path / "a.tps").read_text().splitlines()
    assert [lines[0], lines[43], lines[44], lines[-1]] == ["LM3=42", "ID=007", "LM3=42", "ID==b"]
    for rows in (lines[1:43], lines[45:-1]):
        np.testing.assert_allclose(np.loadtxt(rows), 50 * BALL.vertices, atol=1e-4)
    assert "left out: c" in caplog.text


def test_landmarks_export_as_a_row_each(run, tmp_path):
    assert convert(run / "landmarks", tmp_path / "a.csv") == 0
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["id", "x1", "y1", "z1", "x2", "y2", "z2"],
        ["007", "50", "0", "0", "NA", "NA", "NA"],
        ["'=b", "50", "0", "0", "NA", "NA", "NA"],
    ]


def test_fewer_points_are_the_same_vertices_of_every_mesh(tmp_path):
    doubled = trimesh.Trimesh(2 * BALL.vertices, BALL.triangles, process=False)
    assert lsfm.export_cohort(tmp_path / "a.tps", [BALL, doubled], n_points=6) == 2
    first, second = lsfm.read_specimens(tmp_path / "a.tps").values()
    assert first.shape == (6, 3)
    np.testing.assert_allclose(second, 2 * first, atol=1e-8)
    for n_points in (None, 6):
        with pytest.raises(lsfm.LsfmError, match=r"162 points.*42"):
            lsfm.export_cohort(tmp_path / "b.csv", [BALL, sphere()], n_points)
    assert not (tmp_path / "b.csv").exists()


def test_a_tps_file_is_parted_into_a_folder_and_never_out_of_it(tmp_path):
    (tmp_path / "a.tps").write_text("LM3=1\n1 2 3\nID=../x\nLM3=1\n4 5 6\nIMAGE=C:\\y.jpg\n")
    assert convert(tmp_path / "a.tps", tmp_path / "marks") == 0
    parted = {path.name: path.read_text() for path in (tmp_path / "marks").iterdir()}
    assert parted == {"x.txt": "1 2 3\n", "y.txt": "4 5 6\n"}


def test_convert_overwrites_nothing_and_explains_what_it_cannot_do(run, tmp_path, capsys):
    mesh = run / "registered/c.ply"
    for arguments, cause in (
        ((mesh, run / "scans.csv"), "exists already"),
        ((mesh, tmp_path / "a.mat"), "use .ply"),
        ((mesh, tmp_path / "a.obj", "--components", 3), "for models"),
        ((run, tmp_path / "a.ply"), ".tps or .csv"),
        ((run / "landmarks/c.txt", tmp_path / "a.tem"), "(k, 2)"),
    ):
        assert convert(*arguments) == 1 and cause in capsys.readouterr().err


def test_a_trimesh_is_a_mesh_with_its_colours_or_texture(tmp_path, rng):
    levels = rng.integers(256, size=BALL.vertices.shape, dtype=np.uint8)
    mesh = as_mesh(
        trimesh.Trimesh(BALL.vertices, BALL.triangles, vertex_colors=levels, process=False)
    )
    np.testing.assert_array_equal(mesh.triangles, BALL.triangles)
    np.testing.assert_allclose(255 * mesh.colours, levels, atol=1e-4)
    assert not as_mesh(trimesh.creation.box()).has_colour
    assert len(as_mesh(trimesh.PointCloud(BALL.vertices)).vertices) == 42

    lsfm.write_mesh(tmp_path / "a.obj", textured := painted(rng))
    for loaded in (trimesh.load_mesh(tmp_path / "a.obj"), trimesh.load_scene(tmp_path / "a.obj")):
        np.testing.assert_allclose(
            centre_colours(as_mesh(loaded)), centre_colours(textured), atol=1e-4
        )
    with pytest.raises(lsfm.LsfmError, match="not a ndarray"):
        as_mesh(BALL.vertices)


def test_the_older_command_line_builds_resumes_and_spares_foreign_files(
    scan_folder, tmp_path, capsys
):
    assert command("-o", tmp_path) == 1 and "with -i" in capsys.readouterr().err
    assert command("-i", scan_folder, "-o", tmp_path, "-j", 1, "--template", "low") == 0
    model, result = lsfm.load_model(tmp_path / "model.h5"), tmp_path / "shape_model.mat"
    result.unlink()
    assert command("-o", tmp_path, "--verbose", "-j1") == 0
    np.testing.assert_allclose(loadmat(result)["mean"][0], model.mean.ravel(), atol=1e-3)
    result.write_text("from the older tool")
    assert command("-o", tmp_path) == 1 and result.read_text() == "from the older tool"
    assert command("init", "basel.mat") == 0 and "--template basel.mat" in capsys.readouterr().out
