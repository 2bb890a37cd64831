"""Each metric of Booth et al. against a plain, slow version."""

import json

import numpy as np
import pytest
from helpers import distances, moved, random_pose, registered_faces
from PIL import Image
from scipy.spatial.distance import cdist

import lsfm
from lsfm.analysis import specificity as specificity_module
from lsfm.cli import main
from lsfm.geometry.procrustes import procrustes


@pytest.fixture(scope="module")
def faces():
    rng, faces = np.random.default_rng(4), []
    for ages in ((2, 6), (25, 45)):
        for index, face in enumerate(registered_faces(24, rng, ages)):
            facts = {"age": ages[0] + index % 3, "sex": "fm"[index % 2], "ethnicity": "white"}
            faces.append(moved(face, random_pose(rng)).replace(metadata=facts))
    return faces


@pytest.fixture(scope="module")
def split(faces):
    return lsfm.stratified_split(faces, 0.25)


@pytest.fixture(scope="module", params=[lsfm.PCABuilder(12), lsfm.DictionaryBuilder(12)], ids=repr)
def model(request, split):
    return request.param.build(split[0])


def in_model_frame(model, face):
    return procrustes(model.reconstruct(face).vertices, model.decode(model.project(face)))(
        face.vertices
    )


def test_compactness_is_the_share_of_training_variance_in_the_span(split):
    class Mixed(lsfm.ModelBuilder):
        def learn_basis(self, data):
            return data[:6] + 0.5 * data[6:12]

    for model in (lsfm.PCABuilder(6).build(split[0]), Mixed().build(split[0])):
        data = np.array([(in_model_frame(model, f) - model.mean).ravel() for f in split[0]])
        spans = (np.linalg.qr(model.basis[:k].T)[0] for k in range(1, 7))
        slow = [((data @ span) ** 2).sum() / (data**2).sum() for span in spans]
        assert lsfm.compactness(model) == pytest.approx(slow, rel=2e-3)


def test_generalisation_is_the_mean_distance_to_the_reconstruction(model, split):
    found = lsfm.generalisation(model, split[1], [1, 4, 12])
    slow = [
        [
            distances(model.truncated(k).reconstruct(f).vertices, f.vertices).mean()
            for k in (1, 4, 12)
        ]
        for f in split[1]
    ]
    assert found.errors == pytest.approx(np.array(slow), rel=5e-3)


def test_specificity_is_exact_or_within_its_bound(model, split, monkeypatch):
    tests = np.array([in_model_frame(model, face) for face in split[1]])
    samples = [model.decode(c) for c in model.truncated(5).draw(200, 3)]
    slow = np.array([distances(tests, sample).mean(axis=1).min() for sample in samples])
    exact = lsfm.specificity(model, split[1], [5], n_samples=200, seed=3)
    assert [exact.mean[0], exact.std[0], exact.bound[0]] == pytest.approx(
        [slow.mean(), slow.std(), 0], rel=1e-4
    )
    monkeypatch.setattr(specificity_module, "EXACT_WORK", 0)
    quick = lsfm.specificity(model, split[1], [5], n_samples=200, seed=3)
    assert abs(quick.mean[0] - slow.mean()) <= quick.bound[0] <= 0.005 * quick.mean[0]


def test_fitting_errors_are_distances_to_the_nearest_vertex_near_the_nose(split, scan, caplog):
    model = lsfm.PCABuilder(10).build(split[0])
    in_metres = moved(scan, lambda p: p / 1000).replace(id="a")
    ball = lsfm.Mesh(np.eye(3), [[0, 1, 2]], id="b")
    errors = lsfm.fitting_errors({"m": model}, [in_metres, ball], radius=30)["m"]
    near = scan.vertices[distances(scan.vertices, scan.landmarks[30]) <= 30]
    slow = cdist(near, lsfm.fit_scan(model, scan, method="simple").mesh.vertices).min(axis=1)
    assert errors["a"] == pytest.approx(slow, abs=1e-3) and "b is left out" in caplog.text
    shares = lsfm.cumulative_error(errors.values(), [1.0, 2.0])
    assert shares == pytest.approx([np.mean(slow <= 1), np.mean(slow <= 2)], abs=2e-3)


def test_a_split_is_stratified_keeps_subjects_together_and_ignores_order(faces, split):
    strata = [(face.metadata["age"] < 7, face.metadata["sex"]) for face in split[1]]
    assert sorted(map(strata.count, set(strata))) == [3, 3, 3, 3]
    assert {f.id for f in lsfm.stratified_split(faces[::-1], 0.25)[1]} == {f.id for f in split[1]}
    assert len(lsfm.stratified_split(faces, 5, by="sex")[1]) == 10
    paired = [face.replace(metadata={"subject": index // 4}) for index, face in enumerate(faces)]
    train, test = ({f.metadata["subject"] for f in side} for side in lsfm.stratified_split(paired))
    assert test and not train & test


def test_age_scores_count_a_planted_wrong_label(split):
    train, test = split
    model, child = lsfm.PCABuilder(5).build(train), next(f for f in test if f.metadata["age"] < 7)
    scores = lsfm.classify_age(model, train, [*test, child.replace(metadata={"age": 30})])
    assert [scores["under7"][key] for key in ("precision", "recall")] == pytest.approx([6 / 7, 1])
    assert scores["18to50"]["recall"] == pytest.approx(6 / 7)
    assert scores["mean"]["f_score"] == pytest.approx(12 / 13)


def test_the_embedding_keeps_children_apart_from_adults(faces):
    points = lsfm.embed(lsfm.PCABuilder(5).build(faces), faces)
    nearest = (cdist(points, points) + 1e9 * np.eye(len(faces))).argmin(axis=1)
    assert np.array_equal(nearest < 24, np.arange(48) < 24)


@pytest.mark.parametrize(
    ("vertices", "cause"),
    [(np.ones((9, 3)), "9 vertices"), (np.nan, "NaN"), (0.0, "in one place")],
)
def test_unusable_test_meshes_are_named(split, vertices, cause):
    model = lsfm.PCABuilder(3).build(split[0])
    bad = lsfm.Mesh(vertices if np.ndim(vertices) else model.mean * vertices, id="odd")
    with pytest.raises(lsfm.LsfmError, match=f"odd: .*{cause}"):
        lsfm.generalisation(model, [bad])
    with pytest.raises(lsfm.LsfmError, match="model's 3"):
        lsfm.specificity(model, split[1], [4])


def test_the_command_runs_the_whole_study_and_draws_it(faces, tmp_path):
    rows = ["id,age,ethnicity"]
    for face in faces:
        lsfm.write_mesh(tmp_path / f"in/{face.id}.ply", face)
        rows.append(f"{face.id},{face.metadata['age']},White")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    given = [str(tmp_path / "in"), "--metadata", str(tmp_path / "t.csv"), "--samples", "50"]
    options = ["--group-by", "--test-size", "3", "--sizes", "5", "40", "-o", str(tmp_path / "out")]
    assert main(["evaluate", *given, *options]) == 0
    numbers = json.loads((tmp_path / "out/evaluation.json").read_text())
    models, sizes = numbers["models"], numbers["training_sizes"]
    young, adult = (models[f"global/White-{band}"]["fitting"] for band in ("under7", "18to50"))
    assert young["groups"]["White-under7"]["mean"] < adult["groups"]["White-under7"]["mean"]
    assert adult["groups"]["White-18to50"]["mean"] < young["groups"]["White-18to50"]["mean"]
    bespoke, whole = (models[name]["generalisation"] for name in ("global/bespoke", "global"))
    assert bespoke["mean"][0] < whole["mean"][0] and models["global"]["age"]["mean"]["recall"] == 1
    few, many = (sizes[f"{n} meshes"]["generalisation"]["mean"][-1] for n in (5, 40))
    assert many < few
    for name in ("specificity", "fitting_by_group", "tsne", "shape_modes_global"):
        assert np.asarray(Image.open(tmp_path / f"out/figures/{name}.png")).std() > 5


def test_a_model_alone_gives_compactness_and_its_atoms(split, tmp_path):
    lsfm.DictionaryBuilder(3).build(split[0]).save(tmp_path / "_$atoms$.h5")
    assert main(["evaluate", str(tmp_path / "_$atoms$.h5"), "-o", str(tmp_path)]) == 0
    names = {path.stem.split("_")[0] for path in (tmp_path / "figures").iterdir()}
    assert names == {"atoms", "compactness", "shape"}


@pytest.mark.parametrize("place", [0, 5])
def test_a_stray_mesh_costs_only_itself(split, place, caplog):
    train, test = split[0][:8], split[1][:5]
    for meshes in (train, test):
        meshes.insert(place, lsfm.Mesh(test[-1].vertices[:99], id="stray"))
    builder = lsfm.RegionBuilder(range(300), builder=lsfm.PCABuilder(6))
    results = lsfm.training_size_study(train, test, [4, 8], builder=builder, n_samples=5)
    assert [(r["n_train"], r["n_test"]) for r in results.values()] == [(4, 5), (8, 5)]
    assert "stray is left out: it has another topology" in caplog.text
