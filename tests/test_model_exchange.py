import json
import re
import struct
from dataclasses import replace

import h5py
import numpy as np
import pytest
import trimesh
from helpers import distances, registered_faces, sphere
from scipy.io import loadmat, savemat

import lsfm
from lsfm import load_model, write_model
from lsfm.cli import main
from lsfm.model.linear import LinearModel
from lsfm.model.morphable import ColourModel
from lsfm.register.base import load_template

BALL = sphere(40.0, level=1)
WEIGHTS = np.array([1.0, -2.0, 0.5])
DEVIATIONS = np.array([9.0, 4.0, 2.0])


def columns(seed):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(BALL.vertices.size, 3)))[0]


def planted(seed=0, mean=BALL.vertices, scale=1.0):
    return mean + scale * (columns(seed) @ (DEVIATIONS * WEIGHTS)).reshape(-1, 3)


@pytest.fixture
def model():
    def part(seed, mean, scale=1.0):
        components = columns(seed).T.reshape(3, -1, 3)
        return {"mean": mean, "components": components, "variances": (scale * DEVIATIONS) ** 2}

    return lsfm.MorphableModel(
        **part(0, BALL.vertices),
        triangles=BALL.triangles,
        colour=ColourModel(**part(1, np.full(BALL.vertices.shape, 0.5), 0.01)),
        expression=LinearModel(**part(2, 0 * BALL.vertices)),
        landmarks=BALL.vertices[:4],
        unit="mm",
        n_samples=20,
        total_variance=202.0,
    )


def add_statismo(group, mean, basis, variances, version=True):
    group["model/mean"], group["model/pcaBasis"] = mean.ravel(), basis
    group["model/pcaVariance"] = variances
    group["representer/points"], group["representer/cells"] = BALL.vertices.T, BALL.triangles.T
    if version:
        group["version/majorVersion"], group["version/minorVersion"] = 0, 9


@pytest.mark.parametrize("name", ["m.mat", "m.statismo.h5", "m.h5"])
def test_a_converted_model_comes_back_the_same(tmp_path, model, name):
    model.save(tmp_path / "own.h5")
    assert main(["convert", str(tmp_path / "own.h5"), str(tmp_path / name)]) == 0
    back = load_model(tmp_path / name)
    np.testing.assert_allclose(back.instance(WEIGHTS).vertices, planted(), atol=1e-4)
    np.testing.assert_array_equal(back.triangles, BALL.triangles)
    np.testing.assert_array_equal(back.landmarks, model.landmarks)
    assert (back.unit, back.keeps_size, back.n_samples) == ("mm", False, 20)
    assert back.total_variance == pytest.approx(202)


def test_written_files_follow_the_other_tools_layouts(tmp_path, model, shared):
    write_model(tmp_path / "m.mat", model)
    mat = loadmat(tmp_path / "m.mat")
    offsets = mat["components"] @ (np.sqrt(mat["eigenvalues"][0]) * WEIGHTS)
    np.testing.assert_allclose(mat["mean"][0] + offsets, planted().ravel(), atol=1e-4)
    np.testing.assert_allclose(
        mat["cumulative_explained_variance"][0], np.array([81, 97, 101]) / 202
    )

    write_model(tmp_path / "m.h5", model, "statismo")
    with (
        h5py.File(tmp_path / "m.h5") as ours,
        h5py.File(shared / "data/formats/TetraMeshModel2.h5") as theirs,
    ):

        def compare(name, item):
            assert set(item.attrs) <= set(ours[name].attrs)
            if isinstance(item, h5py.Dataset):
                assert (ours[name].ndim, ours[name].dtype.kind) == (item.ndim, item.dtype.kind)
                assert item.dtype.kind == "S" or ours[name].dtype == item.dtype

        theirs.visititems(compare)
        np.testing.assert_allclose(ours["model/pcaBasis"], columns(0), atol=1e-6)
        np.testing.assert_array_equal(ours["representer/cells"], BALL.triangles.T)


@pytest.mark.parametrize("version", [True, False])
def test_statismo_scaled_its_basis_until_it_wrote_a_version(tmp_path, version):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        basis = columns(0) * (1 if version else DEVIATIONS)
        add_statismo(file, BALL.vertices, basis, DEVIATIONS**2, version)
    model = load_model(tmp_path / "m.h5")
    np.testing.assert_allclose(model.instance(WEIGHTS).vertices, planted(), atol=1e-4)
    assert model.unit == "unknown" and model.covariance is None


def test_basel_2017_has_colour_and_expression(tmp_path):
    grey, smile = np.full(BALL.vertices.shape, 0.5), np.full(BALL.vertices.shape, 0.25)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        add_statismo(file.create_group("shape"), BALL.vertices, columns(0), DEVIATIONS**2)
        add_statismo(file.create_group("color"), grey, columns(1), (DEVIATIONS / 100) ** 2)
        add_statismo(file.create_group("expression"), smile, columns(2), DEVIATIONS**2)
    face = load_model(tmp_path / "m.h5").instance(WEIGHTS, WEIGHTS, WEIGHTS)
    np.testing.assert_allclose(face.vertices, planted() + planted(2, smile), atol=1e-4)
    np.testing.assert_allclose(face.colours, planted(1, grey, 0.01), atol=1e-5)


@pytest.mark.parametrize("as_hdf5", [False, True])
def test_basel_2009_is_in_micrometres_with_clockwise_triangles_from_one(tmp_path, as_hdf5):
    arrays = {
        "shapeMU": 1000 * BALL.vertices.reshape(-1, 1),
        "shapePC": columns(0),
        "shapeEV": 1000 * DEVIATIONS[:, None],
        "texMU": np.full((BALL.vertices.size, 1), 127.5),
        "texPC": columns(1),
        "texEV": 2.55 * DEVIATIONS[:, None],
        "tl": BALL.triangles[:, ::-1] + 1.0,
    }
    if as_hdf5:  # MATLAB's version 7.3
        with h5py.File(tmp_path / "m.mat", "w", userblock_size=512) as file:
            file.update({name: values.T for name, values in arrays.items()})
        with (tmp_path / "m.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    else:
        savemat(tmp_path / "m.mat", arrays)
    face = load_model(tmp_path / "m.mat").instance(WEIGHTS, WEIGHTS)
    np.testing.assert_allclose(face.vertices, planted(), atol=1e-4)
    np.testing.assert_allclose(face.colours, planted(1, 0.5, 0.01), atol=1e-5)
    assert face.unit == "mm" and trimesh.Trimesh(face.vertices, face.triangles).volume > 0


def test_a_basis_that_is_not_orthogonal_keeps_its_gaussian(tmp_path, model, rng):
    def covariance(model):
        codes = np.diag(model.variances) if model.covariance is None else model.covariance
        return model.basis.T @ codes @ model.basis

    atoms = rng.normal(size=(3, 3)) @ model.basis
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    codes = np.cov(rng.normal(size=(3, 6)))
    skewed = replace(
        model, components=atoms.reshape(3, -1, 3), variances=np.diag(codes), covariance=codes
    )
    write_model(tmp_path / "m.mat", skewed)
    back = load_model(tmp_path / "m.mat")
    assert back.covariance is None
    np.testing.assert_allclose(covariance(back), covariance(skewed), atol=1e-6)

    # Cropping a PCA, as for the cropped releases, leaves such a basis in a file.
    arrays = {"mean": model.mean.ravel(), "trilist": model.triangles, "eigenvalues": DEVIATIONS**2}
    savemat(tmp_path / "m.mat", arrays | {"components": 0.5 * atoms.T})
    face = model.mean + (0.5 * DEVIATIONS * WEIGHTS @ atoms).reshape(-1, 3)
    np.testing.assert_allclose(load_model(tmp_path / "m.mat").encode(face), WEIGHTS, atol=0.01)


def test_morph_targets_add_up_to_an_instance(tmp_path, model):
    write_model(tmp_path / "m.glb", model)
    content = (tmp_path / "m.glb").read_bytes()
    length = struct.unpack_from("<I", content, 12)[0]
    tree, binary = json.loads(content[20 : 20 + length]), content[28 + length :]

    def positions(attributes):
        accessor = tree["accessors"][attributes["POSITION"]]
        start = tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
        return np.frombuffer(binary, "<f4", 3 * accessor["count"], start).reshape(-1, 3)

    primitive = tree["meshes"][0]["primitives"][0]
    offsets = np.tensordot(np.tile(WEIGHTS, 2), [*map(positions, primitive["targets"])], 1)
    np.testing.assert_allclose(
        positions(primitive["attributes"]) + offsets, planted() + planted(2, 0), atol=1e-4
    )
    assert tree["meshes"][0]["extras"]["targetNames"][2:4] == ["shape_002", "expression_000"]
    in_metres = trimesh.load_mesh(tmp_path / "m.glb", process=False).vertices
    np.testing.assert_allclose(in_metres, BALL.vertices / 1000, atol=1e-7)


def test_a_released_model_gets_landmarks_and_serves_as_a_template(tmp_path, rng, scan):
    built = lsfm.PCABuilder(3).build(registered_faces(6, rng))
    true_marks = lsfm.face_template("low")
    places = np.argmin(distances(true_marks.vertices, true_marks.landmarks[17:, None]), axis=1)
    arrays = {"trilist": built.triangles, "components": built.basis.T, "n_training_samples": 6}
    # The releases have a radius of about 1.
    savemat(
        tmp_path / "m.mat",
        arrays | {"mean": built.mean.ravel() / 130, "eigenvalues": built.variances / 130**2},
    )
    model = load_model(tmp_path / "m.mat")
    assert (model.unit, model.keeps_size) == ("unknown", False)
    assert distances(130 * model.landmarks[17:], built.mean[places]).mean() < 3.5
    registered = lsfm.NICP(template=model)(scan)
    assert len(registered.vertices) == len(model.mean) and registered.measures["surface_mm"] < 0.5
    assert registered.unit == "mm"


@pytest.mark.parametrize("name", ["m.h5", "m.mat", "m.statismo.h5"])
def test_a_model_file_is_a_template(tmp_path, model, name):
    write_model(tmp_path / name, model)
    np.testing.assert_allclose(load_template(tmp_path / name).vertices, model.mean, atol=1e-5)


def test_bad_model_files_are_refused_by_name_and_cause(tmp_path, model):
    for name in ("cut.mat", "cut.h5"):
        write_model(tmp_path / name, model)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1500])
    (tmp_path / "empty.h5").touch()
    lsfm.write_mesh(tmp_path / "mesh.ply", BALL)
    savemat(tmp_path / "other.mat", {"x": 1})
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        add_statismo(file, BALL.vertices, columns(0), DEVIATIONS)
        del file["model/mean"]
        file.create_dataset("model/mean", (3 * 10**9,), "f4", chunks=True)
    with h5py.File(tmp_path / "index.h5", "w") as file:
        add_statismo(file, BALL.vertices, columns(0), DEVIATIONS)
        file["representer/cells"][0, 0] = 999
    for name, cause in {
        "cut.mat": "not a whole",
        "cut.h5": "not a whole",
        "empty.h5": "empty",
        "mesh.ply": "its content is PLY",
        "other.mat": "no array 'mean'",
        "huge.h5": "claims 3,000,000,000",
        "index.h5": "vertex 999 of 42",
        "absent.h5": "no such file",
    }.items():
        with pytest.raises(lsfm.ReadError, match=f"{name}.*{cause}"):
            load_model(tmp_path / name)


def test_the_manual_reads_a_face_with_h5py_alone(tmp_path, model, request, monkeypatch):
    page = (request.config.rootpath / "docs/model-files.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    model.save("model.h5")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    np.testing.assert_allclose(names["vertices"], model.instance([2, -1]).vertices, atol=1e-5)


def test_a_model_of_tetrahedra_is_refused(shared):
    with pytest.raises(lsfm.ReadError, match="4 corners"):
        load_model(shared / "data/formats/TetraMeshModel2.h5")
