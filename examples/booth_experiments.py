"""The experiments of Booth et al. on the simulated cohort; docs/evaluation.md has the results.

python examples/booth_experiments.py OUT [-n 600] [-j N]
"""

import argparse
import json
from pathlib import Path

import lsfm

METHODS = {"UV-TPS": lsfm.UVThinPlateSpline, "UV-OF": lsfm.UVOpticalFlow}
AS_IN_THE_PAPER = {"African": "Black", "Asian": "Chinese", "European": "White"}


def register(scans, method, options):
    steps = [lsfm.Landmarker(), method(options.template)]
    return list(lsfm.Pipeline(steps, n_jobs=options.jobs).transform(scans))


def simulated(n):
    for scan in lsfm.demo_cohort(n, seed=1, n_vertices=20_000):
        ethnicity = AS_IN_THE_PAPER[scan.metadata["ancestry"]]
        yield scan.replace(metadata={**scan.metadata, "ethnicity": ethnicity})


def correspondence(scans, by_nicp, options):
    """Section 7.6: each method makes its own model, and its own test meshes of the same people."""
    cohorts = {"NICP": by_nicp} | {name: register(scans, m, options) for name, m in METHODS.items()}
    shared = set.intersection(*({mesh.id for mesh in meshes} for meshes in cohorts.values()))
    results = {}
    for name, meshes in cohorts.items():
        train, test = lsfm.stratified_split([mesh for mesh in meshes if mesh.id in shared])
        raw = [scan for scan in scans if scan.id in {mesh.id for mesh in test}]
        model = lsfm.PCABuilder().build(mesh.replace(colours=None) for mesh in train)
        results |= lsfm.evaluate({name: model}, test, scans=raw, n_samples=options.samples)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("-n", type=int, default=600, help="people; a third get all three methods")
    parser.add_argument("-j", "--jobs", type=int, default=-1)
    parser.add_argument("--template", default="medium")
    parser.add_argument("--samples", type=int, default=10_000)
    options = parser.parse_args()

    scans = list(
        lsfm.Pipeline([lsfm.Landmarker()], n_jobs=options.jobs).transform(simulated(options.n))
    )
    registered = register(scans, lsfm.NICP, options)
    train, test = lsfm.stratified_split(registered)
    tested = {mesh.id for mesh in test}
    given = {"scans": [scan for scan in scans if scan.id in tested], "n_samples": options.samples}
    model = lsfm.BespokeBuilder().build(train)
    results = {
        "methods": correspondence(scans[: options.n // 3], registered, options),
        "bespoke": lsfm.evaluate({"global": model}, test, train=train, **given),
        "sizes": lsfm.training_size_study(train, test, **given),
    }

    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "results.json").write_text(json.dumps(results))
    for experiment, result in results.items():
        for name, figure in lsfm.plot_evaluation(result).items():
            figure.savefig(options.out / f"{experiment}_{name}.png")
    for part in ("shape", "colour"):
        lsfm.plot_modes(model, part).savefig(options.out / f"{part}_modes.png")
    points, facts = lsfm.embed(model, train), [mesh.metadata for mesh in train]
    lsfm.plot_embedding(points, facts, ["age", "ancestry"]).savefig(options.out / "tsne.png")


if __name__ == "__main__":
    main()
