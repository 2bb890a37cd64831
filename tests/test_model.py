import h5py
import numpy as np
import pytest
from helpers import distances, moved, random_pose, registered_faces, sphere
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import lsfm
from lsfm.geometry.procrustes import centroid_size
from lsfm.model import rows
from lsfm.model.pca import principal_components


@pytest.fixture(scope="module")
def faces():
    rng = np.random.default_rng(1)
    return [
        face.replace(colours=rng.random(face.vertices.shape)) for face in registered_faces(12, rng)
    ]


@pytest.fixture(scope="module")
def model(faces):
    return lsfm.PCABuilder(1.0).build(iter(faces))


class FirstRows(lsfm.ModelBuilder):
    def learn_basis(self, data):
        return data[:4]


@given(st.integers(0, 10**6), st.integers(3, 30))
def test_components_equal_an_exact_svd(seed, n):
    data = np.random.default_rng(seed).normal(0, 1, (n, 90)) * 0.8 ** np.arange(90)
    data = (data - data.mean(axis=0)).astype(np.float32)
    components, variances = principal_components(data, n - 1)
    _, singular, exact = np.linalg.svd(data.astype(float), full_matrices=False)
    np.testing.assert_allclose(variances, singular[:-1] ** 2 / (n - 1), rtol=1e-6)
    np.testing.assert_allclose(np.abs((components * exact[:-1]).sum(axis=1)), 1, atol=1e-5)


def test_a_planted_mode_is_found_in_any_poses_and_sizes(rng):
    ball = sphere(50)
    mode = ball.vertices * (ball.vertices[:, :1] * ball.vertices[:, 1:2])
    weights = rng.normal(0, 5, 30)
    weights -= weights.mean()
    meshes = [moved(ball, lambda p, w=w: p + w * mode / np.linalg.norm(mode)) for w in weights]
    model = lsfm.PCABuilder().build(
        moved(mesh, random_pose(rng, s)) for mesh, s in zip(meshes, np.tile([0.5, 1.5], 15))
    )
    assert model.n_components == 1 and model.variances[0] == pytest.approx(
        weights.var(ddof=1), rel=1e-2
    )
    assert centroid_size(model.mean) == pytest.approx(50, rel=1e-3)


@pytest.mark.parametrize(
    "builder", [lsfm.PCABuilder(5), lsfm.PCABuilder(5, keep_size=True), FirstRows()], ids=repr
)
def test_projection_recovers_coefficients_in_any_pose(faces, builder, rng, tmp_path):
    clone(builder).build(faces).save(tmp_path / "m.h5")
    model = lsfm.load_model(tmp_path / "m.h5")
    coefficients = rng.normal(0, 1, model.n_components)
    mesh = moved(model.instance(coefficients), random_pose(rng, 1e-3)).replace(unit="m")
    np.testing.assert_allclose(model.project(mesh), coefficients, atol=2e-3)
    assert distances(model.reconstruct(mesh).vertices, mesh.vertices).max() < 1e-5


def test_training_faces_are_rebuilt_and_have_unit_variance(faces, model):
    assert distances(model.reconstruct(faces[0]).vertices, faces[0].vertices).max() < 1e-3
    np.testing.assert_allclose(
        np.cov([model.project(face) for face in faces], rowvar=False), np.eye(11), atol=1e-3
    )
    assert np.abs(model.reconstruct(faces[0]).colours - faces[0].colours).max() < 0.01


def test_samples_have_the_covariance_of_the_training_codes(faces):
    model = FirstRows().build(faces)
    training = np.cov([model.project(face) for face in faces], rowvar=False)
    np.testing.assert_allclose(
        np.cov(model.draw(20_000, seed=0), rowvar=False), training, atol=0.04
    )
    assert np.array_equal(model.sample(2, seed=1)[1].vertices, model.sample(2, seed=1)[1].vertices)


def test_order_and_streaming_from_disk_change_nothing(faces, model, monkeypatch):
    monkeypatch.setattr(rows, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(rows, "BLOCK_BYTES", 100_000)
    other = lsfm.PCABuilder(1.0).build(faces[::-1])
    np.testing.assert_allclose(other.components, model.components, atol=1e-6)
    np.testing.assert_allclose(other.colour.components, model.colour.components, atol=1e-6)


def test_size_is_removed_unless_kept_and_an_unknown_unit_has_no_say(faces):
    face = faces[0]
    pair = [face, moved(face, lambda p: 0.11 * p).replace(unit="cm", id="larger")]
    with pytest.raises(lsfm.CohortError, match="identical"):
        lsfm.PCABuilder().build(pair)
    kept = lsfm.PCABuilder(keep_size=True).build(
        [*pair, moved(face, lambda p: 77 * p).replace(unit="unknown", id="z")]
    )
    assert kept.n_components == 1 and centroid_size(kept.mean) == pytest.approx(
        1.05 * centroid_size(face.vertices)
    )


def test_unobserved_colours_stay_out_of_the_colour_model(faces):
    seen = np.arange(len(faces[0].vertices)) > 99
    grey = [face.replace(colours=np.full(face.vertices.shape, 0.4)) for face in faces[:3]]
    grey[0] = grey[0].replace(colours=np.where(seen[:, None], grey[0].colours, 1), observed=seen)
    colour = lsfm.PCABuilder().build(grey).colour
    assert colour.n_components == 0 and np.allclose(colour.mean, 0.4)


def test_the_file_holds_no_names_and_newer_files_are_refused(faces, tmp_path):
    named = [
        face.replace(id=f"patient-{i}", metadata={"diagnosis": "private"})
        for i, face in enumerate(faces)
    ]
    lsfm.PCABuilder().build(named).save(path := tmp_path / "m.h5")
    assert b"patient" not in path.read_bytes() and b"private" not in path.read_bytes()
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 99
    with pytest.raises(lsfm.ReadError, match="version 99"):
        lsfm.load_model(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(lsfm.ReadError, match="not a whole HDF5"):
        lsfm.load_model(path)


def test_a_file_of_format_version_1_opens_whole(request):
    model = lsfm.load_model(request.path.parent / "data/model_v1.h5")
    np.testing.assert_allclose(model.instance([1], [1]).vertices, [[2, 0, 0], [1, 0, 0], [0, 1, 0]])
    np.testing.assert_allclose(model.instance([1], [1]).colours[0], [0.75, 0.5, 0.5])
    assert (model.unit, model.n_samples, model.keeps_size, model.landmarks.tolist()) == (
        "mm",
        2,
        True,
        [[1, 0, 0]],
    )


def test_a_file_of_format_version_2_opens_whole(request):
    model = lsfm.load_model(request.path.parent / "data/model_v2.h5")
    np.testing.assert_allclose(model.instance([1], expression=[1]).vertices[0], [2, 3, 0])
    np.testing.assert_allclose(model.norm.expected(age=15, sex="male").vertices[0], [1, 0.5, 0])
    assert model.region.tolist() == [True, False, True, True]
    assert model.norm.spread.tolist() == [1, 2, 3] and model.norm.growth == 0.5
    assert model.norm.doubt.tolist() == [[0.25, 0], [0, 0.125]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f[:1], "at least 2"),
        (lambda f: [f[0], f[0]], "identical"),
        (lambda f: [*f, sphere()], "another topology"),
        (lambda f: [*f, moved(f[0], lambda p: p * np.nan)], "NaN"),
        (lambda f: f[:4], "5 components.*only 3"),
    ],
)
def test_impossible_cohorts_name_the_cause(faces, change, cause):
    with pytest.raises(lsfm.CohortError, match=cause):
        lsfm.PCABuilder(5).build(change(faces))


def test_colour_is_projected_from_the_observed_vertices_alone(faces):
    model = lsfm.PCABuilder().build(faces)
    face = model.instance(colour=[1.0, -0.5])
    seen = face.vertices[:, 0] > 0
    holed = face.replace(colours=np.where(seen[:, None], face.colours, 1), observed=seen)
    assert model.colour.project(holed)[:3] == pytest.approx([1, -0.5, 0], abs=0.02)
