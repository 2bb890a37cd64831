import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import lsfm
from lsfm.cli import main
from lsfm.photo import lbp
from lsfm.photo.listing import matched


@pytest.fixture(scope="module")
def model():
    return lsfm.simulated_model("low")


@pytest.fixture(scope="module")
def photos():
    return lsfm.demo_photos(8, ("neutral", "happy", "surprised"), most_yaw=12, size=160, noise=0.4)


def planted(n_subjects, each, rng, effect=0.0):
    """Photos whose descriptor is a subject's own vector, plus noise and the label's effect."""
    return [
        lsfm.Photo(
            id=f"{subject}/{index}",
            metadata={
                "subject": subject,
                "emotion": "ab"[index % 2],
                "au1": index % 2,
                "au2": int(index == 0),
                "vector": own + rng.normal(0, 0.4, 60) + effect * (np.arange(60) // 10 == index),
            },
        )
        for subject, own in enumerate(rng.normal(0, 1, (n_subjects, 60)))
        for index in range(each)
    ]


def vector(photo):
    return photo.metadata["vector"]


def test_patterns_have_their_known_bins(rng):
    ramp = np.tile(np.arange(12, dtype=np.float32), (12, 1))
    uniform = [c for c in range(256) if f"{c:08b}{c >> 7}".count("01") <= 1]
    assert len(uniform) == lbp.N_BINS - 1
    # Neighbours run anticlockwise from the right; those above and below tie, and so count.
    assert (lbp.patterns(ramp, 2)[3:-3, 3:-3] == uniform.index(0b11000111)).all()
    image, point = rng.integers(0, 100, (30, 30, 3), np.uint8), np.array([[15.0, 15], [np.nan, 0]])
    described = lbp.describe(image, point, 9, 1)
    assert np.sum(described.reshape(2, -1) ** 2, axis=1) == pytest.approx([1, 0])
    assert np.array_equal(described, lbp.describe(2 * image + 20, point, 9, 1))


def test_descriptors_are_transformers_that_follow_the_face(model, photos):
    photo = photos[0]
    turned = lsfm.Photo(np.rot90(photo.source), photo.landmarks[:, ::-1] * [1, -1] + [0, 159])
    for descriptor, n_points in (
        (lsfm.GridLBP(n_cells=5), 25),
        (lsfm.LandmarkLBP(), 49),
        (lsfm.VertexLBP(model, n_points=60), 60),
        (lsfm.VertexLBP(model, n_points=60, frontal=False), 60),
    ):
        first, same, other = clone(descriptor).fit_transform([photo, turned, photos[3]])
        assert first.shape == (59 * n_points,)
        assert np.linalg.norm(first - same) < 0.4 * np.linalg.norm(first - other)
    labels = [photo.metadata["emotion"] == "surprised" for photo in photos]
    learner = make_pipeline(lsfm.LandmarkLBP(), LinearSVC(dual=True)).fit(photos[:18], labels[:18])
    assert learner.score(photos[18:], labels[18:]) > 0.8


def test_splits_keep_each_subject_on_one_side(rng):
    photos = planted(40, 4, rng)
    # A label that only tells the subject is learned perfectly if a subject is on both sides.
    labels = [photo.metadata["subject"] % 2 for photo in photos]
    recogniser = lsfm.EmotionRecogniser(vector)
    assert recogniser.cross_validate(photos, labels).accuracy < 0.7
    assert recogniser.cross_validate(photos, labels, range(len(photos))).accuracy > 0.9
    folds = {}
    for pair in lsfm.make_pairs(photos):
        a, b = (photo.metadata["subject"] for photo in pair[:2])
        assert pair.same == (a == b)
        assert folds.setdefault(a, pair.fold) == folds.setdefault(b, pair.fold) == pair.fold


def test_planted_labels_and_identities_are_found(rng):
    photos, new = planted(30, 4, rng, effect=3), planted(5, 4, rng, effect=3)
    photos[0] = replace(photos[0], metadata=photos[0].metadata | {"au1": None})
    scores = lsfm.ActionUnitDetector(vector).cross_validate(photos)
    assert min(scores.f1.values()) > 0.9 and min(scores.auc.values()) > 0.97
    assert lsfm.ActionUnitDetector(vector).fit(photos).predict(new[:2]).tolist() == [[0, 1], [1, 0]]
    assert lsfm.EmotionRecogniser(vector).fit(photos).score(new, list("ab" * 10)) > 0.9
    assert lsfm.ActionUnitDetector(vector).fit(photos).score(new) > 0.9
    pairs = lsfm.make_pairs(photos)
    damped, plain = (lsfm.FaceVerifier(vector, n_damped=n).cross_validate(pairs) for n in (20, 0))
    assert damped.accuracy > 0.93 and damped.auc > plain.auc
    assert lsfm.FaceVerifier(vector).fit(pairs).score(lsfm.make_pairs(new)) > 0.9


def test_lfw_pairs_are_read(tmp_path):
    for name in ("Ann_Lee/Ann_Lee_0001", "Ann_Lee/Ann_Lee_0012", "Bo/Bo_0001", "Bo/Bo_0002"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.jpg").touch()
    text, path = (
        "2\t1\nAnn_Lee\t1\t12\nAnn_Lee\t1\tBo\t2\nBo\t1\t2\nBo\t1\tAnn_Lee\t12\n",
        tmp_path / "p",
    )
    for variant in (text, "\ufeff" + text.replace("\t", ",").replace("\n", ",\r\n")):
        path.write_bytes(variant.encode())
        pairs = lsfm.read_pairs(path, tmp_path)
        assert [(p.same, p.fold) for p in pairs] == [(1, 0), (0, 0), (1, 1), (0, 1)]
        assert pairs[0].second.id == "Ann_Lee/Ann_Lee_0012"
    for bad, message in (
        (text.replace("Bo\t2", "Bo\t3"), "line 3: the folder has no photo Bo_0003"),
        (text.replace("Bo\t1\t2\n", ""), "promises 4 pairs"),
        (text + "Bo\n", "line 6"),
    ):
        path.write_text(bad)
        with pytest.raises(lsfm.ReadError, match=message):
            lsfm.read_pairs(path, tmp_path)


@pytest.mark.parametrize("method", ["perspective", "affine"])
def test_a_transferred_expression_moves_the_face_and_nothing_else(model, photos, method):
    fitter, new = lsfm.PhotoFitter(model, method=method, n_rounds=40), photos[21]
    transfer = lsfm.ExpressionTransfer(fitter, statistic="median").fit(
        photos[:21:3], photos[2:21:3]
    )
    result = transfer.apply(new)

    def gap(points):
        return np.linalg.norm(points[66] - points[62])

    usual = np.median([gap(photo.landmarks) for photo in photos[2:21:3]])
    assert gap(result.landmarks) == pytest.approx(usual, rel=0.3)
    image, (x, y) = result.photo.pixels(), (0.3 * result.landmarks[62] + 0.7 * result.landmarks[66])
    assert image[round(y), round(x)].sum() < 0.6 * new.source[round(y), round(x)].sum()
    assert np.array_equal(image[:, :8], new.source[:, :8])
    assert np.array_equal(transfer.transform([new], strength=0)[0], new.source)


def test_examples_are_matched_by_name():
    def named(*ids):
        return [lsfm.Photo(id=id) for id in ids]

    first, second = matched(named("a_1_n", "b_n", "c_n"), named("b_smile", "a_1_smile"))
    assert [p.id for p in first + second] == ["a_1_n", "b_n", "a_1_smile", "b_smile"]
    with pytest.raises(lsfm.LsfmError, match="name them alike"):
        matched(named("IMG_1", "IMG_2"), named("IMG_3", "IMG_4"))


@pytest.mark.slow
def test_the_commands(model, photos, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("m.h5")
    lines = ["file,subject,emotion,AU1"]
    for photo in photos[:18]:
        subject, emotion, unit = (photo.metadata[key] for key in ("subject", "emotion", "au1"))
        name = tmp_path / "in" / emotion / subject
        name.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo.source).save(f"{name}.png")
        np.savetxt(f"{name}.txt", photo.landmarks)
        lines.append(f"{emotion}/{subject}.png,{subject},{emotion},{unit}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    (tmp_path / "in/happy/person_000.png").write_text("damaged")

    def run(verb, place, extra=""):
        common = f"{verb} m.h5 {place} -o out --landmarks {place} --in-process -j 1"
        return main(f"{common} {extra}".split())

    def rows(name):
        return list(csv.DictReader((tmp_path / "out" / name).read_text().splitlines()))

    assert run("fit", "in/happy") == 0
    assert [row["status"] for row in rows("fits.csv")] == ["failed"] + ["ok"] * 5
    assert float(rows("fits.csv")[1]["yaw"]) == pytest.approx(photos[4].metadata["yaw"], abs=4)
    numbers = json.loads((tmp_path / "out/fitted/person_001.json").read_text())
    rebuilt = model.instance(numbers["coefficients"], expression=numbers["expression"])
    assert lsfm.read_mesh("out/fitted/person_001.glb").vertices.max(0) == pytest.approx(
        rebuilt.vertices.max(0), abs=1e-3
    )
    (mine := tmp_path / "out/fitted/person_002.json").write_text("mine")
    assert run("fit", "in/happy", "--one-person") == 0 and mine.read_text() == "mine"
    shapes = [json.loads((tmp_path / f"out/fitted/person_00{n}.json").read_text()) for n in (1, 3)]
    assert shapes[0]["coefficients"] == shapes[1]["coefficients"]

    assert run("frontalise", "in/happy", "--affine --size 64") == 0
    assert lsfm.read_photo("out/frontal/person_001.png").pixels().shape == (64, 64, 3)
    examples = "--neutral in/neutral --expressive in/happy --affine"
    given = "--neutral-landmarks in/neutral --expressive-landmarks in/happy"
    assert run("transfer", "in/neutral", f"{examples} {given}") == 0
    assert len(rows("transferred.csv")) == 6
    assert run("describe", "in/happy", "--descriptor landmarks") == 0
    assert np.load("out/descriptors.npz")["descriptors"][0] == pytest.approx(
        lsfm.LandmarkLBP()(photos[4]), abs=0.1
    )
    labelled = "--metadata labels.csv --descriptor landmarks"
    assert run("recognise", "in", f"{labelled} --predict in") == 0
    assert float(rows("scores.csv")[-1]["auc"]) > 0.8
    assert all(row["id"].startswith(row["emotion"]) for row in rows("predictions.csv"))
    assert run("recognise", "in", f"{labelled} --action-units") == 0
    assert rows("scores.csv")[0]["label"] == "au1"
    assert run("verify", "in", labelled) == 0
    assert float(rows("verification.csv")[-1]["auc"]) > 0.6

    assert main(["fit", "m.h5", "in", "-o", "none", "--predictor", "missing.dat"]) == 1
    assert "libdlib-data" in capsys.readouterr().err and not (tmp_path / "none").exists()
