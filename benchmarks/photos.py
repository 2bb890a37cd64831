"""Accuracy and speed of fitting to photos.

python benchmarks/photos.py accuracy [FACES]    on faces from ICT-FaceKit
python benchmarks/photos.py real                on renders of real scans, and on real photos
python benchmarks/photos.py speed

The peer eos joins in if it is installed: pip install eos-py
"""

import sys
import time
from dataclasses import replace

import numpy as np
from common import SHARED, print_table
from threadpoolctl import threadpool_limits

import lsfm
from lsfm.geometry.colour import colours_at
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import procrustes
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import compact
from lsfm.photo.detection import detect
from lsfm.render.camera import Camera, turn
from lsfm.render.view import View
from lsfm.simulate.studio import cheek_bands, on_outline
from lsfm.template import face_frame

REAL = SHARED / "data/real"
YAWS, NOISE_MM, PIXELS_PER_MM = (0, 30, 60), 1.0, 2.0
STRENGTHS = PIXELS_PER_MM**2 * np.array([0.1, 0.3, 1, 3, 10, 30, 100])


def ict_faces(n, seed):
    """Return random faces of ICT-FaceKit, from ear to ear and with their landmarks."""
    with np.load(SHARED / "data/ict/ict_face.npz") as ict:
        on_face = (ict["part"][ict["triangles"]] <= 1).all(axis=1)
        used, triangles = compact(ict["triangles"][on_face].astype(int))
        mean, basis = ict["mean"][used].astype(float), ict["identity"][:, used].astype("f4")
        marks = np.searchsorted(used, ict["landmarks"])
    codes = np.random.default_rng(seed).standard_normal((n, len(basis))).astype("f4")
    shapes = mean + np.tensordot(codes, basis, 1)
    return [lsfm.Mesh(v, triangles, landmarks=v[marks], unit="mm") for v in shapes]


def error(vertices, face):
    return lengths(procrustes(vertices, face.vertices)(vertices) - face.vertices).mean()


def views_of(face, distance, follows_outline, rng):
    for yaw in YAWS:
        camera = Camera(turn(yaw), face.landmarks.mean(axis=0), 500 / PIXELS_PER_MM, 500, distance)
        points = camera.project(face.landmarks)[:, :2]
        if follows_outline:
            bands = cheek_bands(face.vertices, face.landmarks, 1.5)
            points[:17] = on_outline(camera.project(face.vertices), bands, points)
        yield points + rng.normal(0, NOISE_MM * PIXELS_PER_MM, points.shape)


def eos_fitter(model):
    """Return eos's linear fit as a function from 68 points and its λ to coefficients."""
    try:
        import eos
    except ImportError:
        return None
    models = eos.morphablemodel
    shape = models.PcaModel(
        model.mean.ravel(), model.basis.T, model.variances, model.triangles.tolist()
    )
    still = [models.Blendshape("none", np.zeros(model.mean.size))]
    peer, mapper = models.MorphableModel(shape, still, models.PcaModel()), eos.core.LandmarkMapper()
    names = [str(lengths(model.mean - mark).argmin()) for mark in model.landmarks]

    def fit(points, strength=30.0):
        marks = [eos.core.Landmark(name, point) for name, point in zip(names, points)]
        return eos.fitting.fit_shape_and_pose(
            peer, marks, mapper, 500, 500, lambda_identity=strength
        )[2]

    return fit


def accuracy(n=100):
    training, tests, rows = ict_faces(400, 100), ict_faces(int(n), 101), []
    builders = {"PCA": lsfm.PCABuilder(), "dictionary": lsfm.DictionaryBuilder(150)}
    for name, builder in builders.items():
        model = builder.build(training)
        baseline = np.mean([error(model.mean, face) for face in tests])

        def share(landmarks, model=model, baseline=baseline, **options):
            fits = (lsfm.fit_photo(model, landmarks=points, **options) for points in landmarks)
            return np.mean([error(f.shape.vertices, t) for f, t in zip(fits, tests)]) / baseline

        for scene, distance, outline in (
            ("far, fixed jaw", np.inf, False),
            ("60 cm, jaw on the outline", 600, True),
        ):
            rng = np.random.default_rng(102)
            seen = np.array([list(views_of(face, distance, outline, rng)) for face in tests])
            single = seen.transpose(1, 0, 2, 3)
            paper = [
                min(share(view, method="affine", regularisation=s) for s in STRENGTHS)
                for view in single
            ]
            ours = [*map(share, single), share(seen)]
            rows.append([name, scene, "default", *(f"{value:.2f}" for value in ours)])
            rows.append([name, scene, "affine, best λ", *(f"{value:.2f}" for value in paper), ""])
            if model.covariance is None and (peer := eos_fitter(model)):
                theirs = [
                    min(
                        np.mean([error(model.decode(peer(p, s)), t) for p, t in zip(view, tests)])
                        for s in STRENGTHS[1:5]
                    )
                    for view in single
                ]
                rows.append(
                    [name, scene, "eos, best λ", *(f"{v / baseline:.2f}" for v in theirs), ""]
                )
    print(f"The mean face's error is {baseline:.2f} mm.\n")
    print_table(["model", "camera", "method", *(f"yaw {y}°" for y in YAWS), "all three"], rows)


def surface_error(mesh, scan, landmarks):
    """Return the mean distance from the face within 80 mm of the nose to a scan, once aligned."""
    points = procrustes(mesh.landmarks[17:], landmarks[17:])(mesh.vertices[::10])
    points = points[lengths(points - landmarks[30]) < 80]
    for _ in range(8):
        points = procrustes(points, scan.at(scan.nearest(points)))(points)
    return lengths(points - scan.at(scan.nearest(points))).mean()


def real():
    model, results = lsfm.simulated_model(), []
    for name in ("james/james.obj", "lps-obj/head_triangulated.obj"):
        mesh = lsfm.Landmarker()(lsfm.read_mesh(REAL / name))
        upright = face_frame(mesh.landmarks).inverse()
        scan, marks = Surface(upright(mesh.vertices), mesh.triangles), upright(mesh.landmarks)
        for yaw in (-25, -10, 5, 20):
            view = View(scan, Camera(turn(yaw), marks[30], 300, 500, 900))
            points = detect(
                (255 * np.nan_to_num(colours_at(mesh, view.places), nan=0.8)).astype("u1")
            )
            fits = [
                lsfm.fit_photo(model, None, points, method=m) for m in ("perspective", "affine")
            ]
            shapes = [model.instance(), *(fit.shape for fit in fits)]
            errors = [surface_error(shape, scan, marks) for shape in shapes]
            results.append(errors + [abs(fit.yaw - yaw) for fit in fits])
    mean, default, affine, *yaws = np.mean(results, axis=0)
    print_table(
        ["", "mean face", "default", "affine"],
        [
            ["surface error, mm", *(f"{value:.2f}" for value in (mean, default, affine))],
            ["yaw error, degrees", "", *(f"{value:.1f}" for value in yaws)],
        ],
    )
    neutral, smiling = (
        np.array([detect(photo.pixels()) for photo in lsfm.read_photos(REAL / "london" / folder)])
        for folder in ("neutral_front", "smiling_front")
    )
    transfer = lsfm.ExpressionTransfer(model).fit(neutral[::2], smiling[::2])
    made = [transfer.apply(points).landmarks for points in neutral[1::2]]
    rows = [
        [name, *(f"{v:.1f}" for v in mouth_measures(after) - mouth_measures(neutral[1::2]))]
        for name, after in (("real smile", smiling[1::2]), ("transferred smile", made))
    ]
    print_table(["change, mm", "mouth width", "gap between lips", "lift of the corners"], rows)


def mouth_measures(faces):
    x, y = np.transpose(faces)
    scale = 63 / (x[42:48].mean(axis=0) - x[36:42].mean(axis=0))  # mm between the pupils
    return (scale * [x[54] - x[48], y[66] - y[62], y[33] - y[[48, 54]].mean(axis=0)]).mean(axis=1)


def milliseconds(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{1000 * np.median(times):.2f}"


def timings(model, photo):
    fit, points = lsfm.fit_photo(model, photo), photo.landmarks
    transfer = lsfm.ExpressionTransfer(model).fit([points], [points])
    jobs = {
        "coefficients, affine": (lambda: lsfm.fit_photo(model, None, points, method="affine"), 300),
        "coefficients, default": (lambda: lsfm.fit_photo(model, None, points), 20),
        # A copy has no mesh yet, so these include making it.
        "frontal view, 256 px": (lambda: replace(fit).frontalise(), 20),
        "the same, filled": (lambda: replace(fit).frontalise(fill=True), 20),
        "textured mesh": (lambda: replace(fit).mesh, 5),
        "`VertexLBP`, with its fit": (lambda: lsfm.VertexLBP(model)(photo), 10),
        "expression into the photo": (lambda: transfer.apply(fit), 5),
        "landmarks by dlib": (lambda: detect(photo.source), 5),
    }
    if peer := eos_fitter(model):
        jobs["eos: coefficients and mesh, no expression"] = (lambda: peer(points), 5)
    return {name: milliseconds(*job) for name, job in jobs.items()}


def speed():
    photo = lsfm.read_photo(REAL / "london/neutral_front/006_03.jpg")
    photo = replace(photo, landmarks=detect(photo.source))
    models = [lsfm.simulated_model(resolution) for resolution in ("medium", "high")]
    columns = [timings(model, photo) for model in models]
    print_table(
        ["ms, one thread", *(f"{len(model.mean):,} vertices" for model in models)],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        {"accuracy": accuracy, "real": real, "speed": speed}[sys.argv[1]](*sys.argv[2:])
