import pickle

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import lsfm
from lsfm.geometry.procrustes import procrustes
from lsfm.photo.crops import cut_out, matching_window
from lsfm.photo.detection import DEBIAN_PHOTO_PREDICTOR
from lsfm.photo.points import PAPER_POINTS
from lsfm.simulate.faces import random_face

needs_predictor = pytest.mark.skipif(
    not DEBIAN_PHOTO_PREDICTOR.exists(), reason="needs dlib's file"
)


@pytest.fixture(scope="module")
def faces():
    rng = np.random.default_rng(5)
    return [random_face(rng, "low") for _ in range(90)]


@pytest.fixture(scope="module")
def model(faces):
    return lsfm.PCABuilder(40).build(faces[10:])


def pinhole(points, yaw=0, pitch=0, roll=0, distance=700.0, focal=1400.0):
    """An independent camera, whose axis meets a picture of 601 pixels in the middle."""
    rotation = Rotation.from_euler("yxz", [-yaw, pitch, roll], degrees=True)
    x, y, z = rotation.apply(points - points.mean(axis=0)).T
    return 300 + focal * np.column_stack([x, -y]) / (distance - z)[:, None]


def error(vertices, face):
    return np.linalg.norm(
        procrustes(vertices, face.vertices)(vertices) - face.vertices, axis=1
    ).mean()


@pytest.mark.parametrize("builder", [lsfm.PCABuilder(40), lsfm.DictionaryBuilder(30)], ids=repr)
@pytest.mark.parametrize("missing", [[], [0, 20, 48]])
def test_the_affine_method_is_the_papers_closed_form(builder, missing, faces):
    model, points = builder.build(faces[10:]), pinhole(faces[0].landmarks, 25, 10)
    points[missing] = np.nan
    used = np.setdiff1d(PAPER_POINTS, missing)
    atoms, mean, seen = (
        model.at_landmarks(model.components)[:, used],
        model.landmarks[used],
        points[used],
    )
    shape = mean
    for _ in range(3):
        camera = (seen - seen.mean(0)).T @ np.linalg.pinv((shape - shape.mean(0)).T)
        shift = seen.mean(0) - camera @ shape.mean(0)
        y = (atoms @ camera.T).reshape(len(atoms), -1).T
        x = (seen - mean @ camera.T - shift).ravel()
        alpha = np.linalg.solve(y.T @ y + 5 * np.diag(1 / model.variances), y.T @ x)
        shape = mean + np.tensordot(alpha, atoms, 1)
    fit = lsfm.fit_photo(model, landmarks=points, method="affine", regularisation=5)
    assert fit.coefficients == pytest.approx(alpha / np.sqrt(model.variances), abs=1e-4)


@pytest.mark.parametrize("angles", [(0, 0, 0), (40, -15, 10), (-75, 10, -120)])
def test_pose_and_focal_length_are_recovered(model, angles):
    face = model.instance(model.draw(1, 1)[0])
    points = pinhole(face.landmarks, *angles, distance=400, focal=800)
    fit = lsfm.fit_photo(model, landmarks=points)
    assert [fit.yaw, fit.pitch, fit.roll] == pytest.approx(angles, abs=3)
    assert fit.camera.focal_length == pytest.approx(800, rel=0.25)
    assert fit.camera.rotation @ fit.camera.rotation.T == pytest.approx(np.eye(3))
    assert np.abs(fit.camera.project(fit.mesh.landmarks)[:, :2] - points).max() < 1
    given = lsfm.fit_photo(model, np.zeros((601, 601), np.uint8), points, focal_length=800)
    assert given.camera.focal_length == pytest.approx(800)
    assert error(given.mesh.vertices, face) < 0.3 * error(model.mean, face)


def test_the_size_and_place_of_the_picture_change_nothing(model, faces, rng):
    points = pinhole(faces[0].landmarks, 20) + rng.normal(0, 2, (68, 2))
    small, large = (lsfm.fit_photo(model, landmarks=p) for p in (points / 7, 9 * points + 4000))
    assert small.coefficients == pytest.approx(large.coefficients, abs=1e-6)


def test_missing_and_stray_points_do_little_harm(model, faces):
    points = pinhole(faces[1].landmarks, 20)
    clean = lsfm.fit_photo(model, landmarks=points).mesh
    points[::4], points[[19, 55]] = np.nan, points[[19, 55]] + [40, -30]
    fit = lsfm.fit_photo(model, landmarks=points)
    assert error(fit.mesh.vertices, clean) < 0.5 * error(model.mean, clean)


def test_the_default_beats_the_paper_and_more_views_beat_one(model, faces, rng):
    errors = []
    for face in faces[:6]:
        views = [pinhole(face.landmarks, y) + rng.normal(0, 2, (68, 2)) for y in (0, 30, 60)]
        fits = [
            lsfm.fit_photo(model, landmarks=views),
            lsfm.fit_photo(model, landmarks=views[0]),
            lsfm.fit_photo(model, landmarks=views[0], method="affine"),
        ]
        assert [view.yaw for view in fits[0].views] == pytest.approx([0, 30, 60], abs=4)
        errors.append([error(fit.mesh.vertices, face) for fit in fits])
    assert (np.diff(np.mean(errors, axis=0)) > 0).all()


def test_jaw_points_on_the_outline_are_understood(model):
    photos = lsfm.demo_photos(1, ("neutral",) * 8, most_yaw=55, size=32, noise=0)
    photo = max(photos, key=lambda photo: abs(photo.metadata["yaw"]))
    auto, fixed = (lsfm.fit_photo(model, photo, jaw=jaw) for jaw in ("auto", "fixed"))
    assert abs(fixed.yaw - photo.metadata["yaw"]) > 8
    assert auto.yaw == pytest.approx(photo.metadata["yaw"], abs=3)


def test_a_models_own_landmarks_and_any_frame_will_do(model, faces):
    turn, own = Rotation.from_euler("xyz", [80, 30, -50], degrees=True), np.arange(0, 68, 3)
    foreign = lsfm.MorphableModel(
        mean=turn.apply(model.mean.copy()) / 1000,
        components=model.components @ turn.as_matrix().T,
        variances=model.variances / 1e6,
        triangles=model.triangles[:, ::-1],
        landmarks=turn.apply(model.landmarks[own]) / 1000,
    )
    points = pinhole(faces[2].landmarks, 30)
    fit = lsfm.fit_photo(foreign, landmarks=points[own])
    assert error(fit.mesh.vertices, faces[2]) < 0.7 * error(model.mean, faces[2])
    assert lsfm.fit_photo(foreign, landmarks=points).yaw == pytest.approx(30, abs=5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: np.where(np.arange(68)[:, None] < 63, np.nan, p), "too few landmarks"),
        (lambda p: p[:30], "there are 30 landmarks"),
        (lambda p: p * [1, -1], "mirror image"),
        (lambda p: p[:, ::-1], "mirror image"),
        (lambda p: 0 * p, "on one line"),
        (lambda p: np.random.default_rng(0).permutation(p), "not those of a face"),
        (lambda p: np.c_[p, p[:, 0]], "rows of x and y"),
        (lambda p: None, "give a picture"),
    ],
)
@pytest.mark.parametrize("method", ["perspective", "affine"])
def test_unusable_landmarks_name_the_cause(model, spoil, message, method):
    with pytest.raises(lsfm.LsfmError, match=message):
        lsfm.fit_photo(model, landmarks=spoil(pinhole(model.landmarks)), method=method)


def test_a_focal_length_in_millimetres_is_refused(model):
    with pytest.raises(lsfm.LsfmError, match="in pixels"):
        lsfm.fit_photo(model, landmarks=pinhole(model.landmarks), focal_length=50)


def test_every_kind_of_picture_reads_alike(tmp_path, rng):
    rgb = rng.integers(0, 256, (6, 9, 3), np.uint8)
    grey, exif = rgb[..., 0], Image.Exif()
    exif[0x0112] = 6  # a viewer turns it clockwise
    Image.fromarray(np.rot90(rgb)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(np.dstack([rgb, np.full_like(grey, 255)])).save(tmp_path / "alpha.png")
    Image.fromarray(grey).save(tmp_path / "grey.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.tif")
    for source in (
        tmp_path / "turned.png",
        tmp_path / "alpha.png",
        rgb / 255,
        rgb * np.uint16(257),
    ):
        assert np.array_equal(lsfm.Photo(source).pixels(), rgb)
    for name in ("grey.png", "deep.png", "deep.tif"):
        assert np.array_equal(lsfm.read_photo(tmp_path / name).pixels(), np.dstack([grey] * 3))
    assert (lsfm.Photo(np.dstack([rgb, 0 * grey])).pixels() == 128).all()


@pytest.mark.parametrize("fill", [False, True])
def test_a_frontal_view_shows_the_colour_of_each_point(model, fill):
    # The photo's colour tells its own column and row, so each pixel's source can be read off.
    rows, columns = np.indices((256, 256), np.uint8)
    image = np.dstack([columns, rows, np.full_like(rows, 255)])
    fit = lsfm.fit_photo(model, image, pinhole(model.landmarks, 40, 5, 20) / 2.4)
    view = fit.frontalise(200, fill=fill)
    column, row = np.round(view.vertices).astype(int).T
    ahead = model.mean[:, 2] > model.landmarks[36, 2]
    near = ahead & (model.mean[:, 0] > 25) & view.mask[row, column]
    gaps = view.image[row, column, :2][near] - fit.projected[near, :2]
    assert np.percentile(np.abs(gaps), 90) < 1.5
    left, right = (half.sum() / view.mask.sum() for half in np.hsplit(view.occluded, 2))
    assert left > 0.1 and right < 0.01
    assert (view.image[view.mask & ~view.occluded, 2] == 255).all()
    assert (view.image[view.occluded, 2] == (255 if fill else 128)).all()


def test_an_open_mouth_leaves_no_hole_and_a_turned_face_looks_frontal():
    model = lsfm.simulated_model("low")
    photos = lsfm.demo_photos(1, ("surprised",) * 4, most_yaw=40, seed=2)
    fits = sorted((lsfm.fit_photo(model, photo) for photo in photos), key=lambda f: abs(f.yaw))
    views = [fit.frontalise(96, fill=True) for fit in (fits[0], fits[-1])]
    for view in views:
        middle = view.mask[:, 48].nonzero()[0]
        assert len(middle) == np.ptp(middle) + 1 and view.image[middle, 48].any(axis=1).all()
    usual = np.array([[32, 26], [64, 26], [48, 62.0]])
    crops = [
        cut_out(f.photo.source, matching_window(usual, f.landmarks[[36, 45, 51]], 96))
        for f in (fits[0], fits[-1])
    ]

    def likeness(pictures):
        return np.corrcoef([p[20:75, 28:68].mean(axis=2).ravel() for p in pictures])[0, 1]

    assert likeness([view.image for view in views]) > likeness(crops)


@pytest.mark.parametrize("suffix", ["obj", "glb"])
def test_the_exported_mesh_wears_the_face_and_nothing_else_of_the_photo(model, suffix, tmp_path):
    import trimesh

    points, image = pinhole(model.landmarks), np.full((601, 1200, 3), 200, np.uint8)
    x, y = points[30].astype(int)
    image[y - 12 : y + 12, x - 12 : x + 12], image[:, 700:] = (255, 0, 0), (0, 0, 255)
    fit = pickle.loads(pickle.dumps(lsfm.fit_photo(model, image, points)))
    lsfm.write_mesh(tmp_path / f"me.{suffix}", fit.mesh)
    read = trimesh.load(tmp_path / f"me.{suffix}", force="mesh")
    colours = read.visual.to_color().vertex_colors
    assert list(colours[read.vertices[:, 2].argmax(), :3]) == [255, 0, 0]
    assert fit.mesh.texture.images[0].shape[1] < 400


def test_a_pipeline_fits_photos_and_goes_past_bad_ones(model, tmp_path):
    for name, yaw in (("a", 30), ("b", 0), ("c", -20)):
        Image.new("L", (601, 601)).save(tmp_path / f"{name}.png")
        np.savetxt(tmp_path / f"{name}.txt", pinhole(model.landmarks, yaw))
    (tmp_path / "b.png").write_text("no picture")
    pipeline = lsfm.Pipeline([lsfm.PhotoFitter(model)], n_jobs=1, landmarks=tmp_path)
    fits = {fit.mesh.id: round(fit.yaw) for fit in pipeline.transform(tmp_path)}
    assert fits == pytest.approx({"a": 30, "c": -20}, abs=1)
    assert "cannot read b.png" in pipeline.outcomes_[1].reason
    without = lsfm.Pipeline([lsfm.PhotoFitter(model, predictor=tmp_path / "none.dat")], n_jobs=1)
    with pytest.raises(lsfm.LsfmError, match="libdlib-data"):
        list(without.transform(tmp_path))


@needs_predictor
def test_detection_agrees_with_the_photographers_points(model, shared):
    path = shared / "data/real/london/neutral_front/019_03.jpg"
    found, given = (
        lsfm.fit_photo(model, path),
        lsfm.fit_photo(model, path, path.with_suffix(".tem")),
    )
    assert np.linalg.norm(found.landmarks - given.landmarks, axis=1)[27:].mean() < 9
    assert abs(found.yaw) < 6
    on_its_side = lsfm.fit_photo(model, np.rot90(found.photo.source[::3, ::3]))
    assert on_its_side.roll == pytest.approx(found.roll + 90, abs=2)
    with pytest.raises(lsfm.NoFaceError, match="no face"):
        lsfm.fit_photo(model, np.zeros((50, 60), np.uint8))


@pytest.mark.slow
def test_the_accuracy_on_faces_of_real_people(shared, monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "benchmarks")
    from photos import error, ict_faces, views_of

    model, rng, errors = lsfm.PCABuilder().build(ict_faces(300, 7)), np.random.default_rng(8), []
    for face in ict_faces(40, 9):
        views = list(views_of(face, 800, True, rng))
        shapes = [lsfm.fit_photo(model, landmarks=v).mesh.vertices for v in (*views, views)]
        errors.append([error(shape, face) for shape in (model.mean, *shapes)])
    baseline, *fitted = np.mean(errors, axis=0)
    assert (fitted / baseline <= [0.7, 0.7, 0.7, 0.5]).all()
