import json

import numpy as np
import pytest
from helpers import distances, keep_vertices, moved, random_pose, registered_faces, sphere
from sklearn.decomposition import DictionaryLearning, sparse_encode

import lsfm
from lsfm.cli import main
from lsfm.model.dictionary import learn_dictionary


@pytest.fixture(scope="module")
def faces():
    return registered_faces(60, np.random.default_rng(2))


@pytest.fixture(scope="module")
def model(faces):
    return lsfm.PCABuilder(30).build(faces)


def raw_scan(face, rng):
    """The face with a hole and spikes, and with nothing that gives its vertex order away."""
    vertices = face.vertices + [0, 0, 9] * (rng.random((len(face.vertices), 1)) < 0.003)
    order = rng.permutation(len(vertices))
    mesh = lsfm.Mesh(vertices[order], np.argsort(order)[face.triangles])
    return keep_vertices(mesh, distances(mesh.vertices, face.vertices[2000]) > 15)


@pytest.mark.parametrize(
    "builder",
    [lsfm.PCABuilder(30), lsfm.PCABuilder(30, keep_size=True), lsfm.DictionaryBuilder(20)],
    ids=repr,
)
def test_a_planted_face_is_recovered_in_any_pose_and_unit(faces, builder, rng):
    model, move = builder.build(faces), random_pose(rng, 1e-3)
    face = model.sample(1, seed=3)[0]
    scan = moved(raw_scan(face, rng), move)
    robust, simple = (lsfm.fit_scan(model, scan, method=method) for method in ("robust", "simple"))
    errors = [
        1000 * distances(fit.mesh.vertices, move(face.vertices)).mean() for fit in (robust, simple)
    ]
    assert errors[0] < min(0.3, errors[1] / 4)
    assert robust.scale == pytest.approx(1e-3, rel=0.01) and robust.mesh.unit == "m"
    assert np.isnan(robust.residuals[2000]) and np.nanmedian(robust.residuals) < 0.2e-3


def test_the_saved_numbers_alone_rebuild_the_fitted_mesh(model, scan, tmp_path):
    model.save(tmp_path / "model.h5")
    lsfm.write_mesh(tmp_path / "in/a.ply", scan)
    lsfm.write_mesh(tmp_path / "ball.ply", sphere())
    inputs = [str(tmp_path / name) for name in ("model.h5", "in", "ball.ply")]
    assert main(["fit", *inputs, "-o", str(tmp_path / "out"), "-j", "1"]) == 0
    saved = json.loads((tmp_path / "out/fitted/a.json").read_text())
    rebuilt = (
        saved["scale"]
        * model.instance(saved["coefficients"]).vertices
        @ np.transpose(saved["rotation"])
        + saved["translation"]
    )
    assert distances(rebuilt, lsfm.read_mesh(tmp_path / "out/fitted/a.ply").vertices).max() < 1e-3
    assert "ball,failed,no face" in (tmp_path / "out/fits.csv").read_text()

    (tmp_path / "out/fitted/a.json").write_text("mine")
    lsfm.write_mesh(tmp_path / "in/b.ply", scan)
    assert main(["fit", *inputs[:2], "-o", str(tmp_path / "out"), "-j", "1"]) == 0
    table = (tmp_path / "out/fits.csv").read_text()
    assert "a,failed" in table and "b,ok" in table
    assert (tmp_path / "out/fitted/a.json").read_text() == "mine"


def test_the_dictionary_finds_planted_atoms_and_matches_scikit_learns_objective(rng):
    planted = rng.normal(0, 1, (8, 40))
    planted /= np.linalg.norm(planted, axis=1, keepdims=True)
    data = rng.normal(0, 3, (400, 8)) * (rng.random((400, 8)) < 0.2) @ planted + rng.normal(
        0, 0.01, (400, 40)
    )
    atoms, codes = learn_dictionary(data, 10, l1=1.0, l2=0.0, n_passes=20, seed=0)
    assert np.abs(atoms @ planted.T).max(axis=0).min() > 0.99

    def objective(atoms, codes):
        return ((data - codes @ atoms) ** 2).sum() + np.abs(codes).sum()

    theirs = DictionaryLearning(10, alpha=0.5, max_iter=20, random_state=0).fit(data).components_
    assert objective(atoms, codes) <= 1.005 * objective(
        theirs, sparse_encode(data, theirs, alpha=0.5)
    )
