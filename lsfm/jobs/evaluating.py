"""Evaluating models, and writing the numbers and figures."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lsfm.analysis.batches import Meshes, corresponding, each_mesh, shape_vectors, usable
from lsfm.analysis.demographics import LEAST_EMBEDDED, embed_vectors
from lsfm.analysis.splits import stratified_split
from lsfm.analysis.study import evaluate, training_size_study
from lsfm.figures.canvas import png_bytes
from lsfm.figures.curves import plot_embedding, plot_evaluation
from lsfm.figures.faces import PARTS, plot_atoms, plot_modes
from lsfm.io.files import PathLike
from lsfm.io.meshes import MeshFolder
from lsfm.landmark.shared import ATTEMPTS, SharedLandmarks
from lsfm.mesh import Mesh
from lsfm.model.bespoke import BespokeBuilder
from lsfm.model.builders import ModelBuilder
from lsfm.model.cohort import Cohort
from lsfm.model.extension import meshes_of
from lsfm.model.facts import fact, warn_of
from lsfm.model.morphable import MorphableModel
from lsfm.pipeline.run_folder import RunFolder

NUMBERS, FIGURES = "evaluation.json", "figures"
TEST_SHARE, MOST_TESTED = 0.2, 400  # Booth et al. test on 400
COLOURED_BY = ("age", "sex", "ethnicity", "ancestry", "expression")


def evaluate_models(
    models: Mapping[str, MorphableModel], test: Meshes | None, out: PathLike, **options: Any
) -> Path:
    """Write the numbers and figures of `evaluate`, and return the path of the numbers."""
    meshes = None if test is None else list(_usable(test))
    results = evaluate(models, meshes, **options)
    figures = plot_evaluation(results) | _portraits(models)
    if meshes and (name := next((n for n in models if results[n]["n_test"]), None)):
        figures |= _embedding(models[name], each_mesh(meshes, models[name].cropped, {}), options)
    return _write(out, {"models": results}, figures)


def evaluate_cohort(
    meshes: MeshFolder,
    out: PathLike,
    builder: ModelBuilder,
    test_size: float | int | None = None,
    sizes: Sequence[int] | None = None,
    **options: Any,
) -> Path:
    """Split registered meshes, and evaluate models of the one part on the other.

    Raw `scans` among the `options` of `evaluate` are cut down to those of the test set. With no
    `sizes` the training-size study takes its own, and with an empty list it is left out.
    """
    alike = corresponding(_usable(meshes))
    first = list(islice(alike, ATTEMPTS))
    marked = SharedLandmarks.found_in([f for f in meshes.files if f.id in {m.id for m in first}])
    cohort = Cohort.gather(map(marked, chain(first, alike)))
    test_size = test_size or min(TEST_SHARE, MOST_TESTED / max(len(cohort), 1))
    seed = options.get("seed", 0)
    parts = stratified_split(cohort.members, test_size, by=options.get("by"), seed=seed)
    train, test = (
        replace(cohort, members=parts[0]),
        list(meshes_of(replace(cohort, members=parts[1]))),
    )
    ids = [mesh.id for mesh in test]
    if (scans := options.get("scans")) is not None:
        facts = {mesh.id: mesh.metadata for mesh in test}
        chosen = MeshFolder([file for file in scans.files if file.id in facts])
        warn_of(sorted(map(str, facts.keys() - {f.id for f in chosen.files})), "have no raw scan")
        options["scans"] = [scan.replace(metadata=facts[scan.id]) for scan in _usable(chosen)]
    models = {"global": builder.build(train)}
    numbers: dict[str, Any] = {
        "test": ids,
        "models": evaluate(models, test, train=train, **options),
    }
    figures = plot_evaluation(numbers["models"]) | _portraits(models)
    figures |= _embedding(models["global"], meshes_of(cohort), options)
    if sizes is None or sizes:
        plain = builder.inner if isinstance(builder, BespokeBuilder) else builder
        numbers["training_sizes"] = training_size_study(
            train, test, sizes, builder=plain, **options
        )
        for name, figure in plot_evaluation(numbers["training_sizes"]).items():
            figures[f"training_size_{name}"] = figure
    return _write(out, numbers, figures)


def _usable(meshes: Meshes) -> Iterator[Mesh]:
    """Yield the meshes that can be read, but for those that a run kept out of its model."""
    return (mesh for mesh in usable(meshes) if not mesh.measures.get("reason"))


def _portraits(models: Mapping[str, MorphableModel]) -> dict[str, Figure]:
    figures = {}
    for name, whole in models.items():
        groups = {f"{name}-{g}": member for g, member in getattr(whole, "groups", {}).items()}
        for title, model in ({name: whole} | groups).items() if len(whole.triangles) else ():
            safe = "".join(c if c.isalnum() or c in "-+" else "_" for c in title)
            for part in PARTS:
                if getattr(model if part == "shape" else getattr(model, part), "n_components", 0):
                    figures[f"{part}_modes_{safe}"] = plot_modes(model, part)
            if model.covariance is not None:
                figures[f"atoms_{safe}"] = plot_atoms(model)
    return figures


def _embedding(model: MorphableModel, meshes: Meshes, options: dict) -> dict[str, Figure]:
    vectors, facts = shape_vectors(model, meshes)
    by = options.get("by")
    wanted = dict.fromkeys([*COLOURED_BY, *(by if isinstance(by, list | tuple) else ())])
    columns = [c for c in wanted if len({fact(row, c) for row in facts} - {None}) > 1]
    if not columns or len(vectors) < LEAST_EMBEDDED:
        return {}
    return {"tsne": plot_embedding(embed_vectors(vectors, options.get("seed", 0)), facts, columns)}


def _write(out: PathLike, numbers: Mapping[str, Any], figures: Mapping[str, Figure]) -> Path:
    folder = RunFolder(out)
    with folder.opened():
        folder.write(folder.path / NUMBERS, json.dumps(numbers).encode())
        for old in list((folder.path / FIGURES).glob("*.png")):
            folder.remove(old)
        for name, figure in figures.items():
            folder.write(folder.path / FIGURES / f"{name}.png", png_bytes(figure))
    return Path(out, NUMBERS)
