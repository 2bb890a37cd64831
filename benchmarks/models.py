"""Fitting a model to scans, and dictionary learning beside scikit-learn's.

python benchmarks/models.py WORK [fitting] [dictionary]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from common import TOOLS, make_cohort, print_table
from sklearn.decomposition import MiniBatchDictionaryLearning
from threadpoolctl import threadpool_limits

import lsfm
from lsfm.geometry.measure import lengths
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


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fitting, dictionary)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.parts:
            parts[name](options.work)
