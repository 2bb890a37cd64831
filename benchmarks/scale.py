"""Large cohorts: throughput, memory, reruns, and the model of 10,000 faces.

python benchmarks/scale.py WORK [scans] [model] [peers]

scans   `lsfm build` on 100 and 1,000 scans, on one and two workers, and again unchanged
model   Procrustes, pruning, and shape and colour models of 10,000 faces that come as a stream
peers   PCA of 1,000 faces beside scikit-learn and menpo, each against an exact decomposition

WORK needs 9 GB. `--shrink 10` divides all sizes by ten, for a trial.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from common import LSFM, ONE_THREAD, TOOLS, last_json, make_cohort, print_table, run

SEED, COHORT_SEED, N_PEOPLE = 200, 100, 42  # the cohort is the one that registration.py times
N_MODES, BATCH, NOISE_MM = 400, 50, 0.05
N_COMPARED = 200


def threads(count):
    return dict.fromkeys(ONE_THREAD, str(count))


def waves(points, rng, frequency):
    """Return a smooth random displacement of at most 1 along each axis."""
    return np.sin(points @ rng.normal(0, frequency, (3, 3)) + rng.uniform(0, 2 * np.pi, 3))


def write_scans(cohort, folder, n):
    """Write different scans, as smooth bends of about 2 mm of a few simulated people."""
    import lsfm

    people = list(lsfm.read_meshes(cohort / "scans"))
    for index in range(n):
        scan, rng = people[index % len(people)], np.random.default_rng(index)
        bent = scan.vertices + 2 * waves(scan.vertices, rng, 0.012)
        lsfm.write_mesh(folder / f"{index:04d}.ply", scan.replace(vertices=bent))


def watched_build(scans, out, n_workers):
    """Return the seconds, and peak MB: of a worker, of the main process meanwhile, and of all."""
    import psutil

    start, command = time.perf_counter(), [*LSFM, "build", scans, out, "-j", str(n_workers)]
    process = psutil.Popen(command, env=os.environ | threads(n_workers), stdout=subprocess.DEVNULL)
    worker = main = overall = 0
    while process.poll() is None:
        with suppress(psutil.Error, StopIteration, OSError):
            own, workers = peak_mb(process), [peak_mb(child) for child in process.children()]
            worker, overall = max([worker, *workers]), max(overall, own)
            main = own if workers else main
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit("lsfm build failed")
    return time.perf_counter() - start, worker, main, max(overall, worker)


def peak_mb(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith("VmHWM")).split()[1]) / 1024


def scans(options):
    work, few, many = options.work / "scale", 100 // options.shrink, 1000 // options.shrink
    cohort = make_cohort(options.work / "many", N_PEOPLE, COHORT_SEED)
    shutil.rmtree(work, ignore_errors=True)
    write_scans(cohort, work / str(many), many)
    for n in (2, few):
        (work / str(n)).mkdir()
        for path in sorted((work / str(many)).iterdir())[:n]:
            os.link(path, work / str(n) / path.name)
    watched_build(work / "2", work / "first", 1)  # compiles, and fills the caches
    rows, seconds = [], {}
    for n, n_workers in [(2, 1), (2, 2), (few, 1), (few, 2), (many, 1), (many, 2)]:
        out = work / f"out_{n}_{n_workers}"
        seconds[n, n_workers], *peaks = watched_build(work / str(n), out, n_workers)
        took, n_done = seconds[n, n_workers], len(list(out.glob("registered/*.ply")))
        row = [n_done, n_workers, f"{took:.1f}", f"{took * n_workers / n:.2f}"]
        rows.append(row + [f"{peak:.0f}" for peak in peaks])
    header = ["scans", "workers", "s", "s per scan per core", "peak MB of a worker"]
    print_table([*header, "of the main process meanwhile", "with the model"], rows)

    one, two = ((seconds[few, j] - seconds[2, j]) / (few - 2) for j in (1, 2))
    again = run(*LSFM, "build", work / str(many), out, **threads(2)).seconds
    rows = [
        ["each added scan, on one worker and on two", f"{one:.2f} s, {two:.2f} s"],
        ["two workers against one, for each added scan", f"{one / two:.2f} times"],
        *(
            [f"the same for all of {n:,} scans", f"{seconds[n, 1] / seconds[n, 2]:.2f} times"]
            for n in (few, many)
        ),
        [f"{many:,} scans again, unchanged", f"{again:.1f} s"],
    ]
    if options.menpo3d_python:
        peer = [options.menpo3d_python, TOOLS / "peers.py", "menpo3d", cohort, work / "peer"]
        theirs = last_json(run(*peer, "-n", 1))["seconds_per_scan"]
        ratio = theirs / (2 * seconds[many, 2] / many)
        rows.append(["menpo3d's registration of one scan", f"{theirs:.0f} s: {ratio:.0f} times"])
    print_table(["", "cost"], rows)
    shutil.rmtree(work)


def faces(n, with_colour):
    """Yield faces in any pose: the template, smooth modes of variance 1 / rank², and noise."""
    from scipy.spatial.transform import Rotation

    import lsfm

    template, rng = lsfm.face_template(), np.random.default_rng(SEED)
    points, width = template.vertices, template.vertices.size
    modes = np.empty((N_MODES, width), np.float32)
    for rank in range(1, N_MODES + 1):
        modes[rank - 1] = 2 * waves(points, rng, 0.01 * rank**0.4).ravel() / rank
    noise = NOISE_MM * rng.standard_normal(100 * width, np.float32)

    def fields():
        while True:
            for field in rng.standard_normal((BATCH, N_MODES), np.float32) @ modes:
                start = rng.integers(99 * width)
                yield (field + noise[start : start + width]).reshape(-1, 3)

    stream = fields()
    for index in range(n):
        turn = Rotation.random(random_state=rng).as_matrix()
        yield template.replace(
            vertices=(points + next(stream)) @ turn,
            colours=np.clip(0.5 + 0.05 * next(stream), 0, 1) if with_colour else None,
            landmarks=template.landmarks @ turn,
            id=f"{index:05d}",
        )


def build_streamed(n, work):
    import lsfm

    making = 0.0

    def clocked(stream):
        nonlocal making
        while True:
            start, face = time.perf_counter(), next(stream, None)
            making += time.perf_counter() - start
            if face is None:
                return
            yield face

    pipeline = lsfm.Pipeline([lsfm.ChiSquarePruner(), lsfm.PCABuilder()])
    model = pipeline.fit(clocked(faces(int(n), with_colour=True)))
    model.save(Path(work, "model.h5"))
    sizes = [len(model.mean), model.n_samples, model.n_components, model.colour.n_components]
    return [*sizes, f"{making:.0f}"]


def model(options):
    (work := options.work / "streamed").mkdir(parents=True, exist_ok=True)
    n = 10_000 // options.shrink
    done = run(*inside(build_streamed, n, work), **threads(2), TMPDIR=str(work))
    header = ["faces", "vertices", "kept", "shape components", "colour components"]
    row = [n, *last_json(done), f"{done.seconds:.0f}", f"{done.peak_mb:.0f}"]
    print_table([*header, "s making the faces", "s in all", "peak MB"], [row])
    shutil.rmtree(work)


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def menpo_pca(path, count):
    from menpo.model import PCAModel
    from menpo.shape import PointCloud

    shapes = [PointCloud(row.reshape(-1, 3), copy=False) for row in np.load(path)]
    found, seconds = timed(lambda: PCAModel(shapes, max_n_components=int(count)))
    return found.eigenvalues.tolist(), seconds


def peers(options):
    from sklearn.decomposition import PCA
    from threadpoolctl import threadpool_limits

    import lsfm
    from lsfm.model.cohort import Cohort
    from lsfm.model.deviations import ShapeDeviations
    from lsfm.model.pca import principal_components

    n, count = 1000 // options.shrink, N_COMPARED // options.shrink
    meshes, path = list(faces(n, with_colour=False)), options.work / "aligned.npy"
    lsfm.PCABuilder().build(meshes[:3])  # compiles
    cohort = Cohort.gather(meshes)
    data = np.array(ShapeDeviations(cohort, *cohort.aligned()[:2]).matrix())
    exact = np.linalg.eigvalsh((double := data.astype(float)) @ double.T)[::-1][:count] / (n - 1)
    del double
    rows = []

    def compare(name, variances, seconds):
        error = np.abs(np.asarray(variances) / exact - 1).max()
        rows.append([name, f"{seconds:.1f}", f"{100 * error:.2g}"])

    with threadpool_limits(1):
        builder = lsfm.PCABuilder(count)
        compare("lsfm, with Procrustes", *timed(lambda: builder.build(meshes).variances))
        compare("lsfm, PCA alone", *timed(lambda: principal_components(data, count)[1]))
        # By default it takes its randomised solver, which needs more samples to be accurate.
        randomised = {"n_oversamples": count, "power_iteration_normalizer": "LU"}
        exact_solvers = ["arpack", "full"] if options.all_solvers else []
        for settings in [
            {},
            *(randomised | {"iterated_power": rounds} for rounds in (1, 2)),
            *({"svd_solver": name} for name in exact_solvers),
        ]:
            solver = PCA(count, random_state=0, **settings)
            fitted, seconds = timed(lambda solver=solver: solver.fit(data))
            compare(f"scikit-learn, {settings or 'defaults'}", fitted.explained_variance_, seconds)
    for dtype in (np.float32, np.float64) if options.menpo_python else ():
        np.save(path, data.astype(dtype))
        done = run(options.menpo_python, *inside(menpo_pca, path, count)[1:])
        compare(f"menpo, {dtype.__name__}", *last_json(done))
        path.unlink()
    print_table([f"{count} components of {n:,} faces, one thread", "s", "worst variance, %"], rows)


def inside(function, *arguments):
    """Return the command that runs a function of this file, and prints its result."""
    return [sys.executable, __file__, "--inside", function.__name__, *arguments]


if __name__ == "__main__" and sys.argv[1:2] == ["--inside"]:
    print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
elif __name__ == "__main__":
    parts = {part.__name__: part for part in (scans, model, peers)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--menpo-python", help="the Python of an environment with menpo")
    parser.add_argument("--menpo3d-python", help="that of one with menpo3d")
    parser.add_argument("--all-solvers", action="store_true", help="scikit-learn's slow ones too")
    parser.add_argument("--shrink", type=int, default=1)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        parts[name](options)
