"""The pages, as someone uses them in Chromium."""

import base64
import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from report_helpers import NASTY, face_model, nasty_scans, plain_jpeg

import lsfm
from lsfm.report.page import Coverage, Embedding, report_html
from lsfm.report.viewer import view

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
QUIET_AND_WITHOUT_GPU = [
    "--no-sandbox", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
    "--use-angle=swiftshader", "--enable-unsafe-swiftshader",
]  # fmt: skip
AFTER_A_FRAME = """() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(
    () => done(document.querySelector("canvas").toDataURL()))))"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


@pytest.fixture(scope="module")
def opened():
    """Open a file. On leaving, the console must be clean and no request may have been made."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_AND_WITHOUT_GPU)

        @contextmanager
        def open_page(path, width=1000):
            page = browser.new_page(viewport={"width": width, "height": 640}, offline=True)
            complaints, requests = [], []
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda message: complaints.append(str(message)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            yield page
            page.close()
            assert complaints == []
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]

        yield open_page


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    model, scans, rng = face_model(), nasty_scans(120, 0.1), np.random.default_rng(0)
    coverage = Coverage(model.instance(), rng.random(len(model.mean)), 100)
    embedding = Embedding(scans, rng.normal(size=(120, 2)))
    path = tmp_path_factory.mktemp("run") / "report.html"
    path.write_text(
        report_html(scans, lambda id: plain_jpeg(), model, coverage, embedding), "utf-8"
    )
    return path


def drawn(page):
    content = base64.b64decode(page.evaluate(AFTER_A_FRAME).partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content))).astype(int)


def changed_share(before, after):
    return np.mean(np.abs(before - after).max(axis=2) > 8)


def slide(page, name, value):
    page.get_by_label(name, exact=True).fill(str(value))


def downloaded(page, folder):
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(folder / "face.ply")
    return lsfm.read_mesh(folder / "face.ply")


def column(page, number):
    return page.locator(f"tbody tr:visible td:nth-child({number})").all_text_contents()


def test_every_control_changes_the_pixels_and_reset_brings_them_back(opened, report):
    with opened(report) as page:
        mean = drawn(page)
        assert 0.15 < np.mean(mean[..., 3] > 0) < 0.8
        uses = [
            lambda: slide(page, "Shape 1", 2),
            lambda: slide(page, "Colour 1", 2),
            lambda: slide(page, "Expression 1", 2),
            lambda: slide(page, "Age", 4),
            lambda: page.click("#random"),
            lambda: page.drag_and_drop("canvas", "canvas", target_position={"x": 90, "y": 200}),
        ]
        for use in uses:
            use()
            assert changed_share(mean, drawn(page)) > 0.01
            page.click("#reset")
            assert changed_share(mean, drawn(page)) < 1e-4
        page.uncheck("#painted")
        assert changed_share(mean, drawn(page)) > 0.1


def test_the_download_is_the_mesh_that_python_gives(opened, tmp_path):
    model = face_model()
    view(model, tmp_path / "view.html")
    with opened(tmp_path / "view.html") as page:
        for name, value in {"Shape 2": -1.5, "Colour 1": 1, "Expression 1": 2}.items():
            slide(page, name, value)
        mesh, expected = downloaded(page, tmp_path), model.instance([0, -1.5], [1], [2])
        np.testing.assert_array_equal(mesh.triangles, model.triangles)
        np.testing.assert_allclose(mesh.vertices, expected.vertices, atol=0.01)
        np.testing.assert_allclose(mesh.colours, expected.colours, atol=0.01)

        page.click("#reset")
        slide(page, "Age", 12)
        expected = model.norm.expected(age=12)
        np.testing.assert_allclose(downloaded(page, tmp_path).vertices, expected.vertices, atol=0.3)

        page.select_option("#group", label=NASTY)
        slide(page, "Shape 1", 1)
        expected = model.groups[NASTY].instance([1])
        np.testing.assert_allclose(
            downloaded(page, tmp_path).vertices, expected.vertices, atol=0.01
        )


def test_random_faces_have_the_correlations_of_a_basis_that_is_not_orthogonal(opened, tmp_path):
    points = np.random.default_rng(0).normal(size=(3, 4, 3))
    covariance = np.array([[4, -1.9], [-1.9, 1]])
    model = lsfm.MorphableModel(
        mean=points[0],
        components=points[1:] / np.linalg.norm(points[1:], axis=(1, 2), keepdims=True),
        variances=np.diag(covariance),
        covariance=covariance,
        triangles=np.empty((0, 3)),
    )
    view(model, tmp_path / "view.html")
    with opened(tmp_path / "view.html") as page:
        assert drawn(page)[..., 3].any()
        draws = page.evaluate("""() => Array.from({length: 3000}, () => {
            document.getElementById("random").click();
            return Array.from(document.querySelectorAll("[type=range]"), (s) => s.valueAsNumber);
        })""")
        assert len(downloaded(page, tmp_path).vertices) == 4
    np.testing.assert_allclose(np.cov(np.transpose(draws)), [[1, -0.95], [-0.95, 1]], atol=0.15)


def test_the_table_sorts_filters_and_pages(opened, report):
    with opened(report) as page:
        assert column(page, 3) == ["failed"] * 10
        page.get_by_role("button", name="Size, mm").click()
        assert column(page, 5) == [f"{size}.0" for size in range(1, 11)]  # the blank one is last
        page.get_by_role("button", name="Size, mm").click()
        page.click("#next")
        assert column(page, 5) == [f"{size}.0" for size in range(109, 99, -1)]
        page.get_by_role("button", name="ID", exact=True).click()
        assert column(page, 2) == [f"{NASTY}{index}" for index in range(10)]
        page.fill("#filter", "'117")
        assert column(page, 2) == [f"{NASTY}117"]
        page.fill("#filter", "FAILED")
        page.locator(".thumb:visible").first.click()
        assert page.inner_text("dialog h3") == f"{NASTY}0"
        assert page.get_attribute("dialog img", "src").endswith(
            base64.b64encode(plain_jpeg()).decode()
        )


def test_markup_in_names_stays_text_and_nothing_overflows_a_phone(opened, report):
    with opened(report, width=360) as page:
        assert page.locator("[onerror]").count() == 0
        assert page.inner_text("article .reason") == NASTY
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("canvas").bounding_box()["width"] > 300
        assert drawn(page)[..., 3].any()
