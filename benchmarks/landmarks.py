"""The landmarker: detectors side by side, errors by group, and how often the face is found.

python benchmarks/landmarks.py WORK [detectors] [groups] [finding]

`detectors` needs the menpo extra and Debian's libdlib-data.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import KINDS, SHARED, TOOLS, make_cohort, print_table
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

import lsfm
from lsfm.geometry.measure import lengths
from lsfm.geometry.topology import compact
from lsfm.scheme import INNER
from lsfm.simulate.cohort import simulate_scan
from lsfm.units import MILLIMETRES

REAL = SHARED / "data/real"
SEED = 200


def real_scans():
    """Yield the real scans that come with landmarks, those points, and the millimetres per unit."""
    points = lsfm.read_landmarks(REAL / "james/james.ljson")
    yield (
        lsfm.read_mesh(REAL / "james/james.obj"),
        points[np.r_[0:17, 29:34, 43:48, 34:43, 17:29, 48:68]],
        1,
    )
    mesh, points = lsfm.read_mesh(REAL / "lps-obj/head_triangulated.obj"), np.full((68, 3), np.nan)
    picked = np.loadtxt(REAL / "lps-obj/head_triangulated_landmarks_8.txt", int)
    points[[36, 39, 42, 45, 27, 30, 48, 54]] = mesh.vertices[picked]
    yield mesh, points, 1000


def detectors(work, n):
    sys.path.append(str(TOOLS))
    from cohort import score_landmarks

    cohorts = [make_cohort(work / f"pose_{k}", n, SEED, "--any-pose", "--kind", k) for k in KINDS]
    training = (simulate_scan((SEED, index))[0] for index in range(100))
    rows = []
    for name, detector, in_colour in [
        ("bundled", None, True),
        ("bundled, scans without colour", None, False),
        ("bundled dlib predictor alone", lsfm.DlibDetector(), True),
        ("HOG appearance models, from 100 demo scans", lsfm.train_aam(training), True),
        ("dlib's photo-trained predictor", lsfm.DlibDetector.photo_trained(), True),
    ]:
        landmarker, scores, seconds = lsfm.Landmarker(detector), [], []

        def detect(mesh, landmarker=landmarker, in_colour=in_colour, seconds=seconds):
            start = time.perf_counter()
            found = landmarker(mesh if in_colour else mesh.replace(colours=None, texture=None))
            seconds.append(time.perf_counter() - start)
            return found.landmarks

        for cohort in cohorts:
            scores.append(
                score_landmarks(
                    cohort, {m.id: detect(m) for m in lsfm.read_meshes(cohort / "scans")}
                )
            )
        timing = f"{np.mean(seconds[1:]):.2f}"
        real = [
            np.nanmean(lengths(detect(mesh) - points)[INNER]) * mm
            for mesh, points, mm in real_scans()
        ]
        cells = [[score[key] for score in scores] for key in ("spread_mm", "error_mm")] + [real]
        rows.append([name, *(" / ".join(f"{x:.2f}" for x in cell) for cell in cells), timing])
    print_table(["detector", "spread, mm", "error, mm", "real scans, mm", "s per scan"], rows)


def groups(work, n):
    errors = defaultdict(list)
    for index in range(6 * n):
        scan = simulate_scan((0, index))[0]
        error = lengths(lsfm.Landmarker()(scan.replace(landmarks=None)).landmarks - scan.landmarks)[
            INNER
        ].mean()
        band = int(np.searchsorted([7, 18, 50], scan.metadata["age"], side="right"))
        errors[band, ["under 7", "7 to 18", "18 to 50", "over 50"][band]].append(error)
        errors[4, scan.metadata["ancestry"]].append(error)
    print_table(
        ["group", "scans", "error, mm"],
        [[name, len(e), f"{np.mean(e):.2f}"] for (_, name), e in sorted(errors.items())],
    )


def cropped(mesh, landmarks, reach):
    near = lengths(mesh.vertices - landmarks[29]) < reach * lengths(landmarks[36] - landmarks[45])
    used, triangles = compact(mesh.triangles[near[mesh.triangles].all(axis=1)])
    return lsfm.Mesh(mesh.vertices[used], triangles)


def finding(work, n):
    rng, landmarker, results = np.random.default_rng(SEED), lsfm.Landmarker(), defaultdict(list)
    sources = [
        lsfm.read_mesh(REAL / name) for name in ("james/james.obj", "lps-obj/head_triangulated.obj")
    ]
    sources += lsfm.read_meshes(REAL / "facefuns")[::4]
    heads = (simulate_scan((SEED, index))[1] for index in range(22))
    for source in sources + [lsfm.Mesh(head.vertices, head.triangles) for head in heads]:
        whole = landmarker(source)
        to_mm = MILLIMETRES[whole.unit]
        for extent, reach in (("face only", 0.95), ("head", 2.2), ("all, up to a bust", np.inf)):
            mesh = cropped(source, whole.landmarks, reach)
            expected = landmarker(mesh).landmarks * to_mm
            for unit in ("mm", "cm", "m", "inch", "arbitrary"):
                size = MILLIMETRES.get(unit, 10 ** rng.uniform(-3, 3))
                rotation, shift = (
                    Rotation.random(random_state=rng).as_matrix(),
                    rng.normal(0, 500, 3),
                )
                posed = mesh.replace(vertices=(mesh.vertices * to_mm @ rotation.T + shift) / size)
                start = time.perf_counter()
                try:
                    found = landmarker(posed)
                    change = lengths((found.landmarks * size - shift) @ rotation - expected)
                    is_right = change[INNER].mean() < 3 and unit in (found.unit, "arbitrary")
                except lsfm.NoFaceError:
                    change, is_right = np.full(68, np.nan), False
                results[extent].append(
                    [is_right, time.perf_counter() - start, change.mean(), np.mean(change < 0.5)]
                )
    rows = []
    for extent, trials in results.items():
        right, seconds, change, steady = np.array(trials).T
        rows.append(
            [
                extent,
                f"{right.sum():.0f} of {len(right)}",
                f"{np.nanmean(change):.2f}",
                f"{steady.mean():.1%}",
                f"{seconds.mean():.2f}",
            ]
        )
    print_table(
        [
            "extent",
            "found, with the right unit",
            "mean change, mm",
            "points within 0.5 mm",
            "s per scan",
        ],
        rows,
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (detectors, groups, finding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("-n", type=int, default=24)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.parts:
            parts[name](options.work, options.n)
