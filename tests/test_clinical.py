"""Norms, reference groups, measurements, maps, posteriors, regions and expressions."""

import csv
from argparse import ArgumentTypeError
from dataclasses import replace

import h5py
import numpy as np
import pytest
from helpers import bone, distances, moved, random_pose, registered_faces

import lsfm
from lsfm.cli import main
from lsfm.cli.modelling import region
from lsfm.geometry.measure import vertex_normals
from lsfm.geometry.procrustes import centroid_size, procrustes
from lsfm.simulate.cohort import simulate_scan

TEMPLATE = lsfm.face_template("low")
POINTS = TEMPLATE.vertices
NORMALS = vertex_normals(POINTS, TEMPLATE.triangles)
CHEEK = distances(POINTS, [42, -35, 12]).argmin()
MIRRORED_CHEEK = distances(POINTS, POINTS[CHEEK] * [-1, 1, 1]).argmin()


def swelling(centre, height=1.0, reach=10.0):
    return height * NORMALS * np.exp(-0.5 * (distances(POINTS, centre) / reach) ** 2)[:, None]


SWELLINGS = np.array([swelling(centre) for centre in POINTS[::40]])


def planted(age, sex):
    """Growth slows with age, and men have larger chins."""
    chin = swelling(TEMPLATE.landmarks[8], 4.0 * (sex == "male"), 15)
    return (1 - 0.35 * np.exp(-age / 9)) * (POINTS + chin)


def people(n, rng):
    faces = []
    for index in range(n):
        facts = {"age": rng.uniform(2, 60), "sex": ("female", "male")[index % 2]}
        vertices = planted(**facts) + np.tensordot(rng.normal(0, 0.5, len(SWELLINGS)), SWELLINGS, 1)
        face = lsfm.Mesh(
            vertices, TEMPLATE.triangles, unit="mm", id=f"p{index:03d}", metadata=facts
        )
        faces.append(moved(face, random_pose(rng)))
    return faces


def rigid_error(a, b):
    return distances(procrustes(a, b, scale=False)(a), b).mean()


@pytest.fixture(scope="module")
def cohort():
    return people(200, np.random.default_rng(1))


@pytest.fixture(scope="module")
def normed(cohort):
    return lsfm.NormBuilder().build(cohort)


@pytest.fixture(scope="module")
def faces():
    faces = registered_faces(90, np.random.default_rng(3))
    anchored = lsfm.MorphableModel(
        mean=POINTS,
        components=np.empty((0, *POINTS.shape)),
        variances=[],
        triangles=TEMPLATE.triangles,
        landmarks=TEMPLATE.landmarks,
    )
    return [face.replace(landmarks=anchored.landmarks_on(face.vertices)) for face in faces]


@pytest.fixture(scope="module")
def model(faces):
    return lsfm.PCABuilder(40).build(faces[:80])


@pytest.mark.parametrize(("age", "sex"), [(5, "female"), (12, "male"), (45, "male")])
def test_the_expected_face_is_the_planted_one_at_its_true_size(normed, age, sex):
    expected = normed.norm.expected(age=age, sex=sex.upper())
    assert rigid_error(expected.vertices, planted(age, sex)) < 0.45
    assert centroid_size(expected.vertices) == pytest.approx(centroid_size(planted(age, sex)), 0.01)


def test_z_scores_of_unseen_controls_are_unit_normal(normed, rng):
    scores = np.array([normed.norm.z_scores(face) for face in people(60, rng)])
    assert abs(scores.mean()) < 0.1 and scores.std() == pytest.approx(1, abs=0.1)


def test_z_scores_show_a_swelling_and_a_small_face_in_any_pose_and_unit(normed, rng):
    def scores(vertices):
        mesh = moved(lsfm.Mesh(vertices, TEMPLATE.triangles, unit="m"), random_pose(rng, 1e-3))
        return normed.norm.z_scores(mesh, age=30, sex="male")

    swollen = scores(planted(30, "male") + swelling(POINTS[CHEEK], 5))
    assert swollen[CHEEK] > 5 and abs(swollen[MIRRORED_CHEEK]) < 1
    assert np.median(scores(0.9 * planted(30, "male"))) < -3


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"metadata": {"age": 90, "sex": "male"}}, "covers age 2 to 60, not 90"),
        ({"metadata": {"age": 9}}, "needs this person's sex"),
        ({"metadata": {"age": 9, "sex": "x"}}, "female, male, not x"),
        ({"unit": "unknown"}, "unit is unknown"),
    ],
)
def test_a_patient_whom_the_norm_does_not_cover_is_refused(normed, cohort, changes, cause):
    with pytest.raises(lsfm.LsfmError, match=cause):
        normed.norm.z_scores(cohort[0].replace(**changes))


def test_no_expected_face_is_one_persons_own(cohort, caplog):
    young = [face for face in cohort if face.metadata["age"] < 15][:22]
    old = cohort[0].replace(id="lone", metadata={"age": 80, "sex": "male"})
    rare = cohort[1].replace(id="rare", metadata={"age": 9, "sex": "other"})
    norm = lsfm.NormBuilder(["age", "sex"]).build([*young, old, rare]).norm
    assert norm.ranges["age"][1] <= 15 and norm.levels == {"sex": ["female", "male"]}
    assert "not in the norm: lone, rare" in caplog.text


def test_a_norm_needs_its_columns_unless_none_are_named(cohort):
    with pytest.raises(lsfm.CohortError, match="for bmi; the metadata has the columns age, sex"):
        lsfm.NormBuilder("bmi").build(cohort[:9])
    assert lsfm.NormBuilder().build(cohort[:9]).norm is None


def test_a_saved_norm_gives_the_same_scores_and_holds_nobodys_age(normed, cohort, tmp_path):
    normed.save(tmp_path / "m.h5")
    again = lsfm.load_model(tmp_path / "m.h5")
    assert np.allclose(again.norm.z_scores(cohort[0]), normed.norm.z_scores(cohort[0]))
    with h5py.File(tmp_path / "m.h5") as file:
        design = file["norm"].attrs["design"]
    assert not any(f"{face.metadata['age']:.4f}"[:-1] in design for face in cohort)


def test_patients_are_scored_against_controls_and_never_pruned(cohort, tmp_path):
    swollen = cohort[0].replace(vertices=planted(30, "male") + swelling(POINTS[CHEEK], 25), id="q")
    rows = ["ID,Group,Age", "q,patient,30"]
    for face in [*cohort[:30], swollen]:
        lsfm.write_mesh(tmp_path / f"in/{face.id}.ply", face)
    rows += [f"{face.id},Control,{face.metadata['age']}" for face in cohort[:30]]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    out, table = tmp_path / "out", str(tmp_path / "t.csv")
    options = ["--metadata", table, "--reference", "group=control", "--drop", "P003.ply", "-j", "1"]
    assert main(["model", str(tmp_path / "in"), str(out), *options]) == 0
    scores = {
        r["id"]: r for r in csv.DictReader((out / "measurements.csv").open(encoding="utf-8-sig"))
    }
    assert scores["q"]["status"] == "ok" and scores["p003"]["reason"] == "dropped on request"
    n_controls = sum(row["status"] == "ok" for row in scores.values()) - 1
    assert lsfm.load_model(out / "model.h5").n_samples == n_controls
    assert max(scores, key=lambda id: float(scores[id]["residual_mm"])) == "q"

    one = [str(out / "model.h5"), str(out / "registered/q.ply"), "-o", str(tmp_path / "q")]
    assert main(["measure", *one, "--maps"]) == 0
    assert np.loadtxt(tmp_path / "q/z/q.csv", skiprows=1)[CHEEK] > 10
    assert main(["expected", str(out / "model.h5"), str(tmp_path / "e.ply"), "age=30"]) == 0
    size = centroid_size(lsfm.read_mesh(tmp_path / "e.ply").vertices)
    assert size == pytest.approx(centroid_size(planted(30, "male")), 0.05)


def test_a_reference_group_that_nobody_is_in_names_those_there_are(cohort):
    with pytest.raises(lsfm.CohortError, match="sex femal; there are female, male"):
        lsfm.ReferenceGroup({"sex": "femal"}).prune(cohort[:4])


def test_measurements_are_in_millimetres_and_a_bad_mesh_costs_only_its_row(model, rng):
    face = model.instance([2, 0, -1]).replace(id="a")
    in_metres = moved(face, random_pose(rng, 1e-3)).replace(landmarks=None, unit=None)
    row, bad = lsfm.measure(model, [lsfm.Mesh(POINTS[:9], id="b"), in_metres])
    marks, centred = face.landmarks, face.vertices - face.vertices.mean(axis=0)
    assert row["mouth_width_mm"] == pytest.approx(distances(marks[48], marks[54]), 1e-4)
    assert row["centroid_size_mm"] == pytest.approx(np.linalg.norm(centred), 1e-5)
    assert [row["score_1"], row["score_3"], row["mahalanobis"]] == pytest.approx(
        [2, -1, 5**0.5], 1e-3
    )
    assert bad["status"] == "failed" and "9 vertices" in bad["reason"]


def test_asymmetry_is_zero_but_for_a_planted_swelling(rng):
    face = TEMPLATE.replace(vertices=POINTS + swelling(POINTS[CHEEK], 3), unit="cm")
    found = lsfm.asymmetry(moved(face, random_pose(rng, 0.1)))
    assert found[[CHEEK, MIRRORED_CHEEK]] == pytest.approx([3, -3], abs=0.2)
    assert np.nanmedian(np.abs(found)) < 0.03


def test_change_is_found_between_raw_scans_in_other_poses_and_units(scan, rng, tmp_path):
    centre = (scan.landmarks[48] + scan.landmarks[36] + scan.landmarks[2]) / 3
    peak = distances(scan.vertices, centre).argmin()
    height = 4 * np.exp(-0.5 * (distances(scan.vertices, scan.vertices[peak]) / 9) ** 2)
    outwards = np.cross(*(scan.landmarks[[36, 48]] - scan.landmarks[2])[::-1])
    after = scan.replace(
        vertices=scan.vertices + height[:, None] * outwards / distances(outwards, 0)
    )
    index = next(
        i for i in range(20) if simulate_scan((7, i), n_vertices=500)[0].metadata == scan.metadata
    )
    before = simulate_scan((7, index), n_vertices=9000)[0]
    lsfm.write_mesh(tmp_path / "a.ply", moved(before, random_pose(rng, 1e-3)))
    lsfm.write_mesh(tmp_path / "b.ply", after)
    assert (
        main(["change", str(tmp_path / "a.ply"), str(tmp_path / "b.ply"), "-o", str(tmp_path)]) == 0
    )
    found = np.loadtxt(tmp_path / "change/a_to_b.csv", skiprows=1)
    assert found[peak] == pytest.approx(4, abs=0.4) and np.nanmedian(np.abs(found)) < 0.15


def test_change_includes_growth_and_takes_other_anatomy(rng):
    before = bone()
    grown = before.replace(
        vertices=before.vertices + vertex_normals(before.vertices, before.triangles)
    )
    found = lsfm.change(before, moved(grown, random_pose(rng)), stable=range(0, 2562, 2))
    assert np.nanmean(found) == pytest.approx(1, abs=0.1) and np.nanmin(found) > 0
    assert lsfm.change(before, grown) == pytest.approx(1, abs=0.2)


def test_the_posterior_is_the_gaussian_conditional(model, rng):
    chosen, small = np.arange(0, 3000, 500), model.truncated(8)
    points = small.sample(seed=1)[0].vertices[chosen] + rng.normal(0, 0.5, (6, 3))
    found = lsfm.posterior(small, points, chosen, noise=0.5, align=False)
    spread = small.components.astype(float) * np.sqrt(small.variances)[:, None, None]
    seen = spread[:, chosen].reshape(8, -1)
    gain = np.linalg.solve(seen.T @ seen + 0.25 * np.eye(18), seen.T).T
    mean = small.mean + np.tensordot(gain @ (points - small.mean[chosen]).ravel(), spread, 1)
    variance = np.einsum("jvd,jk,kvd->v", spread, np.eye(8) - gain @ seen.T, spread)
    assert np.allclose(found.mean, mean, atol=1e-3)
    assert np.allclose(found.uncertainty, np.sqrt(variance), rtol=1e-3)


def test_a_few_landmarks_in_any_pose_give_an_honest_uncertainty(model, rng):
    errors, doubts = [], []
    for face in model.sample(25, seed=2):
        face, marks = moved(face, random_pose(rng, 0.1)), np.full((68, 3), np.nan)
        chosen = [3, 8, 13, 30, 36, 45, 48, 54]
        marks[chosen] = face.landmarks[chosen] + rng.normal(0, 0.1, (8, 3))
        found = lsfm.posterior(model, marks)
        errors.append(np.mean(distances(found.mean, face.vertices) ** 2))
        doubts.append(np.mean(found.uncertainty**2))
    assert np.sqrt(np.mean(errors) / np.mean(doubts)) == pytest.approx(1, abs=0.2)
    assert found.unit == "cm"


def test_a_missing_nose_is_completed(model, faces, rng, tmp_path):
    nose = lsfm.face_region(TEMPLATE, "nose")
    errors = []
    for face in [model.sample(seed=4)[0], *faces[80:]]:
        face = moved(face, random_pose(rng))
        holed = face.replace(vertices=np.where(nose[:, None], np.nan, face.vertices))
        whole = lsfm.complete(model, holed)
        assert np.array_equal(whole.vertices[~nose], face.vertices[~nose])
        average = procrustes(model.mean[~nose], face.vertices[~nose])(model.mean)
        errors.append([distances(x, face.vertices)[nose].mean() for x in (whole.vertices, average)])
    assert errors[0][0] < 0.02 and np.divide(*np.mean(errors[1:], axis=0)) < 0.7

    model.save(tmp_path / "m.h5")
    lsfm.write_mesh(tmp_path / "f.ply", faces[85])
    paths = [str(tmp_path / name) for name in ("m.h5", "f.ply", "whole.ply")]
    assert main(["complete", *paths, "--missing", "nose"]) == 0
    doubt = np.loadtxt(tmp_path / "whole_uncertainty.csv", skiprows=1)
    assert doubt[distances(POINTS, TEMPLATE.landmarks[30]).argmin()] > 0 == doubt[CHEEK]


def test_too_few_points_are_refused(model):
    with pytest.raises(lsfm.LsfmError, match="2 points are known"):
        lsfm.posterior(model, POINTS[:2], [0, 1])


def test_a_region_model_is_the_model_of_the_cropped_meshes(faces, tmp_path):
    lsfm.RegionBuilder("nose", builder=lsfm.PCABuilder(6)).build(faces[:20]).save(tmp_path / "m.h5")
    nose = lsfm.load_model(tmp_path / "m.h5")
    plain = lsfm.PCABuilder(6).build(lsfm.Mesh(face.vertices[nose.region]) for face in faces[:20])
    assert np.allclose(nose.variances, plain.variances, rtol=1e-4)
    part = lsfm.Mesh(faces[30].vertices[nose.region])
    assert np.allclose(np.abs(nose.project(faces[30])), np.abs(plain.project(part)), atol=1e-3)
    assert np.isfinite(nose.landmarks[27:36]).all() and np.isnan(nose.landmarks[[8, 36, 57]]).all()


def test_identity_and_expression_are_kept_apart(faces, rng, tmp_path, caplog):
    moves = {"smile": swelling(TEMPLATE.landmarks[48], 5), "frown": swelling(POINTS[CHEEK], -4)}
    meshes = [faces[40].replace(id="alone", metadata={"subject": "x", "expression": "smile"})]
    for subject, face in enumerate(faces[:15]):
        for name, move in {"Neutral": 0, **moves}.items():
            facts = {"subject": subject, "expression": name}
            posed = face.replace(vertices=face.vertices + rng.uniform(0.5, 1.5) * move)
            meshes.append(
                moved(posed, random_pose(rng)).replace(id=f"{subject}{name}", metadata=facts)
            )
    lsfm.ExpressionBuilder().build(meshes).save(tmp_path / "m.h5")
    model = lsfm.load_model(tmp_path / "m.h5")
    assert model.expression.n_components == 2 and model.n_samples == 15 and "alone" in caplog.text
    smiling = model.instance([1, -1]).replace(vertices=model.decode([1, -1]) + moves["smile"])
    identity, expression = model.separate(smiling)
    assert identity[:3] == pytest.approx([1, -1, 0], abs=0.1)
    assert distances(model.expression.decode(expression), moves["smile"]).max() < 0.5
    fit = lsfm.fit_scan(model, smiling)
    assert fit.expression == pytest.approx(expression, abs=0.15)
    without = lsfm.fit_scan(replace(model, expression=None), smiling)
    worst = [distances(found.mesh.vertices, smiling.vertices).max() for found in (fit, without)]
    assert worst[0] < 0.5 and worst[1] > 3  # the smile is 5 mm high


def test_a_face_has_not_changed_from_itself_even_in_its_sharpest_folds():
    assert np.nanmax(np.abs(lsfm.change(TEMPLATE, TEMPLATE))) < 0.01


def test_numeric_codes_are_levels_and_no_scale(cohort):
    def coded(index, face):
        site = 1.0 + index % 3 if index else 4.0
        return face.replace(vertices=face.vertices * (1 + (site == 2)), metadata={"site": site})

    adults = [face for face in cohort if face.metadata["age"] > 30][:31]
    norm = lsfm.NormBuilder("site").build(map(coded, range(31), adults)).norm
    sizes = [centroid_size(norm.expected(site=site).vertices) for site in (1, "02", 3)]
    assert sizes[1] / sizes[0] == pytest.approx(2, 0.02) and norm.levels == {"site": list("123")}


def test_repeated_scans_do_not_make_one_person_an_expected_face(cohort):
    adults = [face for face in cohort if face.metadata["age"] > 40][:24]
    child = [
        face.replace(id=f"c{i}", metadata={"age": 3, "sex": "other", "subject": "c"})
        for i, face in enumerate(cohort[:5])
    ]
    assert lsfm.NormBuilder().build(adults + child[:2]).norm.ranges["age"][0] >= 40
    assert lsfm.NormBuilder("sex").build(adults + child).norm.levels == {"sex": ["female", "male"]}


def test_vertices_in_another_order_are_refused_but_other_winding_is_not(faces, rng):
    face, order = faces[0], rng.permutation(len(POINTS))
    shuffled = lsfm.Mesh(face.vertices[order], np.argsort(order)[face.triangles])
    for builder in (lsfm.PCABuilder(), lsfm.RegionBuilder("nose")):
        model = builder.build(faces[:4])
        rewound = face.replace(triangles=face.triangles[::-1, ::-1])
        assert model.project(rewound) == pytest.approx(model.project(face))
        with pytest.raises(lsfm.LsfmError, match="another order"):
            model.project(shuffled)


def test_a_clinics_own_columns_and_earlier_maps_survive(cohort, tmp_path):
    rows = ["ID,Gender,Status,Site,Age"]
    for face in cohort[:12]:
        lsfm.write_mesh(tmp_path / f"in/{face.id}.ply", face)
        rows.append(f"{face.id},F,control,01,{face.metadata['age']}")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    out, maps = tmp_path / "registered/run", tmp_path / "maps"
    options = ["--metadata", str(tmp_path / "t.csv"), "--regress", "Age", "-j", "1", "--reference"]
    assert main(["model", str(tmp_path / "in"), str(out), *options, "Gender=F", "site=01"]) == 0
    row = next(csv.DictReader((out / "measurements.csv").open(encoding="utf-8-sig")))
    assert (row["status"], row["metadata_status"]) == ("ok", "control")
    for id in ("p000", "p001"):
        one = [str(out / "model.h5"), str(out / f"registered/{id}.ply"), "-o", str(maps)]
        assert main(["measure", *one, "--maps"]) == 0
    assert {path.stem for path in maps.glob("z/*.png")} == {"p000", "p001"}


def test_a_region_file_is_one_row_or_one_column_of_whole_numbers(tmp_path):
    np.savetxt(path := tmp_path / "region.txt", [7, 1200])
    assert region(str(path)) == [7, 1200]
    for text in ("7\n1,200\n", "0,7\n1,1200\n", "1.200", ""):
        path.write_text(text)
        with pytest.raises(ArgumentTypeError, match="vertex indices"):
            region(str(path))


def test_the_groups_of_a_region_take_whole_faces(faces):
    builder = lsfm.BespokeBuilder(lambda _: "all")
    model = lsfm.RegionBuilder("nose", builder=builder).build(faces[:5])
    assert model.groups["all"].project(faces[6]) == pytest.approx(model.project(faces[6]), 1e-2)
    with pytest.raises(lsfm.LsfmError, match="landmarks of the mouth"):
        lsfm.complete(model, faces[6], "mouth")


def test_a_nose_model_is_evaluated_without_being_fitted(faces):
    model = lsfm.RegionBuilder("nose").build(faces[:5])
    result = lsfm.evaluate(model, faces[5:7], n_samples=5)["model"]
    assert result["n_test"] == 2 and "fitting" not in result
