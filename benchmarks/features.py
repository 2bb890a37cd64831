"""Every public feature, through Python and through the command, on a small and a large input.

python benchmarks/features.py WORK [--only WORD...] [--sizes small large]

It needs nothing from ../shared. A baseline is a peer where a quick one exists, or else a floor:
what another library needs just to read the same input. registration.py has the slow peers.
"""

import argparse
import logging
import shutil
import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import trimesh
from common import LSFM, print_table, run
from feature_inputs import SIZES, Inputs
from PIL import Image
from scipy.spatial import procrustes
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import lsfm
from lsfm.options import METHODS

REPEAT_BELOW = 2.0  # seconds: a quicker call is timed again, and the better time counts


class Feature(NamedTuple):
    name: str
    python: Callable
    command: str  # with {fields} of Inputs, and {out} for a new path
    baseline: str


def trimesh_reads(paths):
    return [trimesh.load(path, process=False) for path in paths]


def scipy_and_sklearn(given):
    first, *others = (mesh.vertices for mesh in trimesh_reads(given.meshes.glob("*.ply")))
    rows = np.array([procrustes(first, shape)[1].ravel() for shape in [first, *others]])
    return PCA(0.997).fit(rows)


def h5py_reads(given):
    with h5py.File(given.model_file) as file:
        return [file[f"{part}/components"][()] for part in ("shape", "colour")]


def trimesh_mirrors(given):
    mesh = trimesh_reads([given.scan])[0]
    mirrored = mesh.vertices[:: len(mesh.vertices) // 4000] * [-1, 1, 1]
    pose = trimesh.registration.icp(mirrored, mesh.vertices, reflection=False, scale=False)[0]
    return mesh.kdtree.query(trimesh.transform_points(mesh.vertices * [-1, 1, 1], pose))


def pillow_reads(paths):
    return [np.asarray(Image.open(path)) for path in paths]


BASELINES = {
    "trimesh converts": lambda g: trimesh_reads([g.scan])[0].export(g.out(".obj")),
    "trimesh reads the scan": lambda g: trimesh_reads([g.scan]),
    "trimesh reads the scans": lambda g: trimesh_reads(g.scans.glob("*.ply")),
    "trimesh reads the meshes": lambda g: trimesh_reads(g.meshes.glob("*.ply")),
    "trimesh's ICP and nearest vertices": trimesh_mirrors,
    "trimesh, scipy and scikit-learn, shape only": scipy_and_sklearn,
    "h5py reads the model": h5py_reads,
    "Pillow reads the photo": lambda g: pillow_reads([g.photo]),
    "Pillow reads the photos": lambda g: pillow_reads(g.photos.glob("*.jpg")),
}


def on_scan(step):
    return lambda g: step(g)(lsfm.read_mesh(g.scan))


def building(builder):
    return lambda g: builder.build(lsfm.read_registered(g.meshes, g.table))


def features():
    scan, meshes, model = (
        "trimesh reads the scan",
        "trimesh reads the meshes",
        "h5py reads the model",
    )
    pca, mirror = (
        "trimesh, scipy and scikit-learn, shape only",
        "trimesh's ICP and nearest vertices",
    )
    photo, photos = "Pillow reads the photo", "Pillow reads the photos"
    modelling = "model {meshes} {out} --metadata {table} --no-prune --regress"
    on_photo = "simulated {photo} --landmarks {points} -o {out}"
    on_photos = "simulated {photos} --landmarks {points} --metadata {labels} -o {out}"
    simulated = lsfm.simulated_model()
    descriptor = lsfm.VertexLBP(simulated)
    yield from map(Feature._make, [
        ("convert a scan", lambda g: lsfm.write_mesh(g.out(".obj"), lsfm.read_mesh(g.scan)),
         "convert {scan} {out}.obj", "trimesh converts"),
        ("landmarks", on_scan(lambda g: lsfm.Landmarker()), "landmark {one_scan} {out}", scan),
        *((f"register, {method}", on_scan(lambda g, name=name: getattr(lsfm, name)(g.template)),
           f"register {{one_scan}} {{out}} --template {{template}} --method {method}", scan)
          for method, name in METHODS.items()),
        ("build", lambda g: lsfm.build(g.scans, g.out(), template=g.template, n_jobs=1),
         "build {scans} {out} --template {template} -j 1", "trimesh reads the scans"),
        ("PCA", building(lsfm.PCABuilder()), f"{modelling} -j 1", pca),
        ("dictionary", building(lsfm.DictionaryBuilder()), f"{modelling} --builder dictionary",
         pca),
        ("bespoke", building(lsfm.BespokeBuilder("sex")), f"{modelling} --group-by sex", pca),
        ("norm", building(lsfm.NormBuilder()), f"{modelling} age sex", pca),
        ("region", building(lsfm.RegionBuilder(range(2000))), f"{modelling} --region nose", pca),
        ("expressions", building(lsfm.ExpressionBuilder()), f"{modelling} --expressions", pca),
        ("pruning", lambda g: lsfm.ChiSquarePruner().prune(lsfm.read_meshes(g.meshes)),
         "model {meshes} {out}", meshes),
        ("export a cohort", lambda g: lsfm.export_cohort(g.out(".tps"), g.meshes, 1000),
         "convert {meshes} {out}.tps --points 1000", meshes),
        ("load", lambda g: lsfm.load_model(g.model_file), "info {model_file}", model),
        ("sample 10", lambda g: g.model.sample(10), "sample {model_file} {out}", model),
        ("export a model", lambda g: g.model.save(g.out(".mat")),
         "convert {model_file} {out}.mat", model),
        ("3D view", lambda g: lsfm.view(g.model, g.out(".html")),
         "view {model_file} -o {out}.html", model),
        ("fit a scan", on_scan(lambda g: lsfm.ScanFitter(g.model)),
         "fit {model_file} {scan} -o {out}", scan),
        ("expected face", lambda g: g.model.norm.expected(age=30),
         "expected {model_file} {out}.ply age=30", model),
        ("measure", lambda g: list(lsfm.measure(g.model, lsfm.read_registered(g.meshes, g.table))),
         "measure {model_file} {meshes} --metadata {table} -o {out}", meshes),
        ("complete", lambda g: lsfm.complete(g.model, g.mesh, "nose"),
         "complete {model_file} {mesh} {out}.ply --missing nose", model),
        ("asymmetry", lambda g: lsfm.asymmetry(g.scan), "asymmetry {scan} -o {out}", mirror),
        ("change", lambda g: lsfm.change(g.mesh, g.scan), "change {mesh} {scan} -o {out}", mirror),
        ("evaluate", lambda g: lsfm.evaluate(g.model, g.tests),
         "evaluate {model_file} {tests} -o {out}", meshes),
        ("fit a photo", lambda g: lsfm.fit_photo(simulated, g.photo, g.marks).mesh,
         f"fit {on_photo}", photo),
        ("frontalise", lambda g: lsfm.fit_photo(simulated, g.photo, g.marks).frontalise(),
         f"frontalise {on_photo}", photo),
        ("describe", lambda g: descriptor.transform(g.album), f"describe {on_photos}", photos),
        ("verify", lambda g: lsfm.FaceVerifier(descriptor).cross_validate(lsfm.make_pairs(g.album)),
         f"verify {on_photos}", photos),
        ("recognise", lambda g: lsfm.EmotionRecogniser(descriptor).cross_validate(g.album),
         f"recognise {on_photos}", photos),
        ("transfer",
         lambda g: lsfm.ExpressionTransfer(simulated).fit(g.album[::2], g.album[1::2]).transform(
             g.album[:1]),
         f"transfer {on_photo} --neutral {{neutral}} --neutral-landmarks {{neutral}} "
         "--expressive {happy} --expressive-landmarks {happy}", photos),
    ])  # fmt: skip


def seconds(call):
    times = []
    while len(times) < 2 and sum(times) < REPEAT_BELOW:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="features with any of these words")
    parser.add_argument("--sizes", nargs="+", default=list(SIZES), choices=list(SIZES))
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    results, numbers = options.work / "feature_results", count()
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir(parents=True)

    def out(suffix=""):
        return results / f"{next(numbers)}{suffix}"

    sizes = [Inputs(options.work / f"features_{size}", SIZES[size], out) for size in options.sizes]
    rows, floors = [], {}
    for feature in features():
        if not any(word in feature.name for word in options.only):
            continue

        def command(given, feature=feature):
            run(
                *LSFM,
                *(word.format(**vars(given) | {"out": out()}) for word in feature.command.split()),
            )

        feature.python(sizes[0])  # compiles, here and for the command
        if feature.baseline not in floors:
            baseline = BASELINES[feature.baseline]
            floors[feature.baseline] = [seconds(lambda g=g, b=baseline: b(g)) for g in sizes]
        cells = [
            [seconds(lambda g=g, call=call: call(g)) for g in sizes]
            for call in (feature.python, command)
        ]
        texts = [
            " / ".join(f"{s:.2g}" for s in cell) for cell in [*cells, floors[feature.baseline]]
        ]
        rows.append([feature.name, *texts, feature.baseline])
        print(*rows[-1], sep="; ", file=sys.stderr, flush=True)
        shutil.rmtree(results)
        results.mkdir()
    print_table(["feature", "Python, s", "command, s", "baseline, s", "baseline"], rows)
    starts = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "import lsfm": [sys.executable, "-c", "import lsfm"],
        "lsfm --help": [*LSFM, "--help"],
    }
    rows = [[f"`{name}`", f"{seconds(lambda c=c: run(*c)):.2f}"] for name, c in starts.items()]
    print_table(["start-up", "s"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
