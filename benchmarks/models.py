"""Fitting to scans, dictionary learning beside scikit-learn's, and specificity.

python benchmarks/models.py WORK [fitting] [dictionary] [large_dictionary] [specificity]
"""

import argparse
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
from common import TOOLS, make_cohort, print_table
from sklearn.decomposition import MiniBatchDictionaryLearning
from threadpoolctl import threadpool_limits

import lsfm
from lsfm.geometry.measure import lengths
from lsfm.model.cohort import Cohort
from lsfm.model.dictionary import encode

sys.path.append(str(TOOLS))
import cohort

SEED, ATOMS, L1 = 200, 100, 30.0


def true_faces(folder, n):
    """Yield random faces in exact correspondence with a cohort's template."""
    places, rng = dict(np.load(folder / "truth/template.npz")), np.random.default_rng(1)
    return (cohort.interpolate(cohort.draw_face(rng), **places) for _ in range(n))


def fitting(work):
    folder = make_cohort(work / "pose_rough", 24, SEED, "--any-pose", "--kind", "rough")
    template, places = (
        lsfm.read_mesh(folder / "template.ply"),
        dict(np.load(folder / "truth/template.npz")),
    )
    model = lsfm.PCABuilder().build(
        lsfm.Mesh(v, template.triangles) for v in true_faces(folder, 400)
    )
    scans, rows = [lsfm.Landmarker()(scan) for scan in lsfm.read_meshes(folder / "scans")], []
    for method in ("robust", "simple"):
        errors, seconds = [], []
        for scan in scans:
            start = time.perf_counter()
            fit = lsfm.fit_scan(model, scan, method=method)
            seconds.append(time.perf_counter() - start)
            truth = cohort.interpolate(np.load(folder / f"truth/{scan.id}.npy"), **places)
            errors.append(lengths(fit.mesh.vertices - truth).mean())
        rows.append([method, f"{np.mean(errors):.2f}", f"{np.median(seconds):.2f}"])
    print_table(["fit", "mm to the true face, per vertex", "s after landmarks"], rows)


def dictionary(work):
    folder = make_cohort(work / "sparse", 1, SEED, "--template-vertices", 6700)
    data = np.array([face.ravel() for face in true_faces(folder, 2500)], np.float32)
    data -= data.mean(axis=0)
    theirs = MiniBatchDictionaryLearning(
        ATOMS, alpha=L1 / 2, random_state=0
    )  # it halves the squares
    learners = {
        "lsfm": lsfm.DictionaryBuilder(ATOMS, l1=L1, l2=0).learn_basis,
        "scikit-learn": lambda x: theirs.fit(x).components_,
    }
    learners["lsfm"](data[:ATOMS])  # compiles
    rows = []
    for name, learn in learners.items():
        start = time.perf_counter()
        atoms = learn(data).astype(float)
        seconds = time.perf_counter() - start
        codes = encode(
            atoms @ atoms.T, data @ atoms.T, np.zeros((len(data), len(atoms))), L1, 0.0, 1000
        )
        objective = (((data - codes @ atoms) ** 2).sum() + L1 * np.abs(codes).sum()) / len(data)
        rows.append([name, f"{seconds:.1f}", f"{objective:.0f}"])
    print_table(["learner", "s", "objective"], rows)


def dense_faces(work, n):
    folder = make_cohort(work / "pose_rough", 24, SEED, "--any-pose", "--kind", "rough")
    triangles = lsfm.read_mesh(folder / "template.ply").triangles
    return (lsfm.Mesh(vertices, triangles, unit="mm") for vertices in true_faces(folder, n))


def large_dictionary(work):
    faces = Cohort.gather(dense_faces(work, 2500))
    start = time.perf_counter()
    model = lsfm.DictionaryBuilder(ATOMS).build(faces)
    print_table(["2,500 faces", "s"], [[model, f"{time.perf_counter() - start:.0f}"]])


def specificity(work):
    faces = dense_faces(work, 800)
    test, model = list(islice(faces, 400)), lsfm.PCABuilder().build(faces)
    lsfm.specificity(model, test[:2], n_samples=2)  # compiles
    rows, all_components = [], [model.n_components]
    for name, options in {
        "default, a curve": {},
        "default, one count": {"counts": all_components},
        "default, 500 samples": {"counts": all_components, "n_samples": 500},
        "exact, 500 samples": {"counts": all_components, "n_samples": 500, "tolerance": 0},
    }.items():
        start = time.perf_counter()
        found = lsfm.specificity(model, test, **options)
        seconds = time.perf_counter() - start
        rows.append([name, f"{seconds:.1f}", f"{found.mean[-1]:.4f}", f"{found.bound[-1]:.4f}"])
    print_table(["specificity", "s", "mm", "bound, mm"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fitting, dictionary, large_dictionary, specificity)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.parts:
            parts[name](options.work)
