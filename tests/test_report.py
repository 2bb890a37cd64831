import base64
import csv
import io
import json
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from helpers import bone, sphere
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from report_helpers import NASTY, face_model, nasty_scans, plain_jpeg

import lsfm
from lsfm.cli import main
from lsfm.photo.fitting import fit_photo
from lsfm.photo.simulated import demo_photos
from lsfm.pipeline.outcome import Outcome
from lsfm.report import page as report_page
from lsfm.report.advice import FOR_FAILED, advice
from lsfm.report.charts import NO_VALUE, colourings, compactness_curve
from lsfm.report.page import report_html, sentence
from lsfm.report.pictures import FILLED, PIXELS
from lsfm.report.preview import Preview
from lsfm.report.ramp import RAMP
from lsfm.report.scene import scene_of
from lsfm.report.table import evenly, pictures_of, worst_first
from lsfm.report.viewer import view


@pytest.fixture(scope="module")
def model():
    return face_model()


def decoded(field):
    values = np.frombuffer(base64.b64decode(field["data"]), field["type"])
    return field.get("step", 1) * values.reshape(-1, 3)


def pixels(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg))).astype(float)


def hue(colour):
    return np.divide(colour, np.sum(colour))


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (["ok"], "Of 1 scan, 1 is ok."),
        (["ok", "ok"], "All 2 scans are ok."),
        (["failed", "failed"], "Of 2 scans, 0 are ok and 2 failed."),
        (["ok"] * 1200 + ["pruned", "failed"], "1,200 are ok, 1 was pruned and 1 failed."),
    ],
)
def test_the_run_in_a_sentence(statuses, expected):
    assert sentence([Outcome("", status) for status in statuses]).endswith(expected)


def test_the_worst_come_first_whatever_the_metadata_is_called():
    scans = [
        Outcome("good", measures={"quality": 0.9}),
        Outcome("unmeasured", metadata={"quality": "poor"}),
        Outcome("pruned", "pruned"),
        Outcome("poor", measures={"quality": 0.0}),
        Outcome("failed", "failed"),
    ]
    assert [s.id for s in worst_first(scans)] == ["failed", "pruned", "poor", "good", "unmeasured"]


@given(st.integers(0, 300), st.integers(0, 50))
def test_a_sample_is_even_and_has_no_repeats(n, count):
    sample = evenly(range(n), count)
    assert len(set(sample)) == min(n, count)
    assert not sample or np.ptp(np.diff([*sample, n])) <= 1


def test_many_failures_leave_pictures_for_the_worst_and_a_sample():
    scans = [Outcome(f"f{i}", "failed") for i in range(500)] + [Outcome(str(i)) for i in range(900)]
    shown = pictures_of(scans, lambda id: b"x" * 10, 1000)
    assert len(shown) == 100 and {"f0", "f59", "0", "19"} <= set(shown)
    assert max(int(id) for id in shown if id.isdigit()) > 800


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("cannot read landmark.ply: it is empty", "export"),
        ("no face was found from any direction", "by hand"),
        ("its worker crashed with exit status 1", "-j"),
        ("registration failed: only 20% of the template lies on the scan", "scan again"),
        ("the scan has 5 landmarks, but the template has 68", "order"),
        ("ZeroDivisionError: division by zero", FOR_FAILED[-1][1]),
    ],
)
def test_advice_suits_the_reason(reason, words):
    assert words in advice("failed", reason)


def test_the_error_map_shows_a_planted_bump_and_the_registration_a_hole():
    scan = sphere(80, level=5).replace(unit="mm")
    height = scan.vertices[:, 1]
    bumped = scan.vertices * np.where(height > 25, 1.03, 1)[:, None]
    preview = Preview()
    preview.see(scan)
    preview.see(scan.replace(vertices=bumped, observed=height > -25))
    _, registration, error = np.hsplit(pixels(preview.jpeg()), 3)
    top, bottom = ((int(share * PIXELS), PIXELS // 2) for share in (0.22, 0.75))
    np.testing.assert_allclose(hue(error[top]), hue(RAMP[-1]), atol=0.03)
    np.testing.assert_allclose(hue(error[bottom]), hue(RAMP[0]), atol=0.03)
    np.testing.assert_allclose(hue(registration[bottom]), hue(FILLED), atol=0.03)
    assert registration[top][0] > registration[top][2]


def test_a_scan_that_came_no_further_is_pictured_as_it_was_read():
    preview = Preview()
    assert preview.jpeg(ValueError()) is None
    preview.see(bone().replace(landmarks=None))
    assert pixels(preview.jpeg(ValueError())).shape == (PIXELS, PIXELS, 3)


def test_the_scene_holds_the_model(model):
    scene = json.loads(json.dumps(scene_of(model, 30e6)))
    whole, group = scene["models"][:2]
    np.testing.assert_array_equal(decoded(scene["triangles"]), model.triangles)
    vertices = decoded(whole["shape"]["mean"]) + 2 * decoded(whole["shape"]["fields"][1])
    vertices -= decoded(whole["expression"]["fields"][0])
    colours = decoded(whole["colour"]["mean"]) + decoded(whole["colour"]["fields"][0])
    expected = model.instance([0, 2], [1], [-1])
    np.testing.assert_allclose(vertices, expected.vertices, atol=0.005)
    np.testing.assert_allclose(colours.clip(0, 1), expected.colours, atol=0.006)
    own = model.groups[group["name"]]
    np.testing.assert_allclose(decoded(group["shape"]["mean"]), own.mean, atol=0.005)
    aged = model.norm.expected(age=scene["ages"]["years"][3]).vertices
    np.testing.assert_allclose(model.mean + decoded(scene["ages"]["fields"][3]), aged, atol=0.005)


@given(st.floats(4.5e5, 3e6))
def test_the_scene_keeps_to_its_budget(model, budget):
    scene = scene_of(model, budget)
    assert len(json.dumps(scene)) < 1.02 * budget and scene["models"][0]["shape"]["fields"]


def test_the_curve_counts_the_components_that_are_needed():
    curve = compactness_curve(np.array([0.5, 0.89, 0.9, 0.95]))
    assert curve.needed == {90: 3} and curve.points[2] == (0.5, 0.89)


def test_only_telling_columns_colour_the_map():
    rows = [
        {"name": f"n{i}", "site": "A", "age": i or "unknown", "sex": "fm"[i % 2]} for i in range(30)
    ]
    age, sex = colourings([Outcome("", metadata=row) for row in rows])
    assert (age.name, age.colours[0], age.key[0][0], age.key[4][0]) == ("age", NO_VALUE, "1", "29")
    assert sex.colours == [dict(sex.key)[row["sex"]] for row in rows]


def test_a_run_keeps_names_as_text_and_maps_what_was_planted(tmp_path, rng, monkeypatch):
    ball, drawn = sphere(), {}
    meshes = [
        ball.replace(
            vertices=ball.vertices * [1 + i % 2, 1, 1] + rng.normal(0, 0.01, ball.vertices.shape),
            observed=(ball.vertices[:, 1] > 0) | (i < 3),
            id=f"=sum(1)&{i}",
            metadata={"@kind": ["+round", NASTY][i % 2]},
        )
        for i in range(12)
    ]
    render = report_page.render
    monkeypatch.setattr(report_page, "render", lambda t, **v: drawn.update(v) or render(t, **v))
    lsfm.Pipeline([lsfm.PCABuilder()], workdir=tmp_path, n_jobs=1).fit(meshes)

    page = (tmp_path / "report.html").read_text("utf-8")
    assert NASTY not in page and NASTY in unescape(page) and "shows people's faces" in page
    cells = list(csv.reader(io.StringIO((tmp_path / "scans.csv").read_text("utf-8"))))
    assert not [cell for row in cells for cell in row if cell.startswith(tuple("=+-@"))]
    np.testing.assert_allclose(drawn["coverage"].shares, np.where(meshes[5].observed, 1, 0.25))
    scans, points = drawn["embedding"]
    kinds = np.array([scan.metadata["@kind"] for scan in scans])
    nearest = np.linalg.norm(points - points[:, None], axis=2).argsort(axis=1)[:, 1]
    assert (kinds[nearest] == kinds).all()


def test_a_name_that_is_no_unicode_still_gives_a_page():
    assert b"caf?" in report_html([Outcome("caf\udce9", "failed")], lambda id: None).encode()


@pytest.mark.slow
@pytest.mark.parametrize("share_lost", [0.04, 1])
def test_ten_thousand_scans_and_a_full_model_stay_under_50_mb(model, rng, share_lost):
    template = lsfm.face_template()
    field = rng.normal(0, 0.003, template.vertices.shape).astype(np.float32)
    components = np.repeat(field[None], 500, axis=0)
    components.flags.writeable = False
    basis = {"components": components, "variances": np.ones(500), "total_variance": 600}
    large = lsfm.MorphableModel(
        mean=template.vertices, triangles=template.triangles, landmarks=template.landmarks, **basis
    )
    effects = replace(large, mean=template.vertices).truncated(model.norm.effects.n_components)
    large = replace(
        large,
        colour=replace(model.colour, mean=0.5 + field, **basis),
        expression=replace(model.expression, mean=0 * field, **basis),
        norm=replace(model.norm, effects=effects),
    )
    scans = nasty_scans(10_000, share_lost, length=60)
    embedding = report_page.Embedding(scans[:1000], rng.normal(size=(1000, 2)))
    page = report_html(scans, lambda id: plain_jpeg().ljust(45_000), large, None, embedding)
    assert len(page.encode()) < 50e6
    assert page.count("</tr>") == 10_000 and page.count("data:image/jpeg") > 150


def test_view_writes_beside_the_model_and_replaces_only_a_view(model, tmp_path, capsys):
    model.save(tmp_path / "secret.h5")
    assert main(["view", str(tmp_path / "secret.h5")]) == 0
    assert main(["view", str(tmp_path / "secret.h5"), "--components", "2"]) == 0
    page = (tmp_path / "secret.html").read_text("utf-8")
    scene = json.loads(re.search(r'id="scene">(.*?)</script>', page)[1])
    assert len(scene["models"][0]["shape"]["fields"]) == 2
    assert "secret" not in page and "data:image" not in page and "person_" not in page

    report = tmp_path / "report.html"
    report.write_text(text := report_html([Outcome("a")], lambda id: None), "utf-8")
    assert main(["view", str(tmp_path / "secret.h5"), "-o", str(report)]) == 1
    assert "no view of a model" in capsys.readouterr().err and report.read_text("utf-8") == text
    with pytest.raises(lsfm.LsfmError, match="at least 1"):
        view(model, n_components=0)


def test_info_names_every_part(model, tmp_path, capsys):
    model.save(tmp_path / "model.h5")
    assert main(["info", str(tmp_path / "model.h5")]) == 0
    lines = dict(re.findall(r"(\w+): +(.*)", capsys.readouterr().out))
    assert lines["shape"].startswith(f"{model.n_components} components (99.")
    assert lines["expression"] == "1 component" and lines["landmarks"] == "68"
    assert "age" in lines["norm"] and lines["group"].endswith("from 12 meshes")


def test_things_show_themselves_in_a_notebook(model, scan):
    pipeline = lsfm.Pipeline([lambda mesh: 1 / 0], n_jobs=1)
    assert "&lt;lambda&gt;" in pipeline._repr_html_()
    list(pipeline.transform([scan.replace(id=NASTY.replace("/", ""))]))
    assert "1 failed" in (text := pipeline._repr_html_()) and "<img" not in text

    fit = lsfm.fit_scan(model, scan)
    photo = demo_photos(1, ("neutral",), size=128)[0]
    fits = [(fit, 2), (fit_photo(model, photo), 4)]
    for thing, count in [(scan.replace(id=NASTY), 2), (model, 4), *fits]:
        found = re.findall(r'src="data:image/jpeg;base64,(.*?)"', text := thing._repr_html_())
        assert len(found) == count and NASTY not in text
        assert all(pixels(base64.b64decode(picture)).std() > 20 for picture in found)
    assert fit_photo(model, landmarks=photo.landmarks)._repr_html_().count("<img") == 4
    assert view(model)._repr_html_().startswith("<iframe")


@pytest.mark.parametrize("vertices", [np.empty((0, 3)), np.zeros((2, 3)), np.full((4, 3), np.nan)])
def test_a_mesh_with_nothing_to_draw_shows_its_repr(vertices):
    assert lsfm.Mesh(vertices)._repr_html_() is None


def test_a_model_of_bare_landmarks_has_a_report_and_a_view(rng, tmp_path):
    shapes = [lsfm.Mesh(rng.normal(size=(4, 3))) for _ in range(5)]
    model = lsfm.Pipeline([lsfm.PCABuilder()], workdir=tmp_path, n_jobs=1).fit(shapes)
    assert 'id="scene"' in (tmp_path / "report.html").read_text("utf-8")
    assert "4 vertices" in model._repr_html_() and "4 vertices" in view(model).html
