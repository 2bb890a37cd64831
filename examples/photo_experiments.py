"""The experiments of Ferrari et al., on simulated faces and, if given, on real photos.

python examples/photo_experiments.py OUT             a small trial
python examples/photo_experiments.py OUT --full --neutral DIR --smiling DIR

The two folders hold a photo of each person, named alike. Tables go to OUT/results.md.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lsfm
from lsfm.figures.canvas import panels
from lsfm.geometry.procrustes import procrustes
from lsfm.photo.detection import with_landmarks
from lsfm.photo.listing import matched
from lsfm.photo.points import PAPER_POINTS
from lsfm.render.camera import turn
from lsfm.simulate.faces import random_expression, random_face
from lsfm.simulate.head import EMOTIONS

NOISE_MM = 1.0
FACE_RADIUS_MM = 75.0  # from the nose's tip: errors count from brow to chin
TASKS = {"3D-2D front": 0, "3D-2D side": 45, "3D-3D": None}  # yaw in degrees
BUILDERS = {"PCA": lsfm.PCABuilder, "DL": lsfm.DictionaryBuilder}


class Plan(NamedTuple):
    n_trained: int
    n_tested: int
    n_photographed: int
    components: tuple[int, ...]
    strengths: tuple[float, ...]  # λ; the views have one pixel per millimetre


TRIAL = Plan(8, 1, 4, (8, 24), (0.1, 3, 100))
FULL = Plan(100, 15, 80, (25, 50, 100, 200), (0.01, 0.1, 1, 3, 10, 100, 1000))


def faces(subjects, emotions=tuple(EMOTIONS)):
    """Return each subject in each emotion, in correspondence."""
    return [
        random_face(
            np.random.default_rng((1, subject)),
            "low",
            random_expression(np.random.default_rng((2, subject, index)), emotion),
        )
        for subject in subjects
        for index, emotion in enumerate(emotions)
    ]


def fit_in_3d(model, fields, points, strength):
    """The same closed form on the 49 landmarks in 3D, with a similarity for the camera."""
    shape = mean = model.landmarks[PAPER_POINTS]
    solver = np.linalg.solve(fields @ fields.T + strength * np.eye(len(fields)), fields)
    for _ in range(3):
        coefficients = solver @ (procrustes(points, shape)(points) - mean).ravel()
        shape = mean + (coefficients @ fields).reshape(-1, 3)
    return coefficients


def error(model, tests, yaw, strength):
    """Return the mean distance in mm between fitted and true vertices, after alignment."""
    rng, errors = np.random.default_rng(3), []
    fields = model.at_landmarks(model.components)[:, PAPER_POINTS].reshape(model.n_components, -1)
    fields = fields * np.sqrt(model.variances)[:, None]
    fitter = lsfm.PhotoFitter(model, method="affine", regularisation=strength)
    for face in tests:
        points = face.landmarks + rng.normal(0, NOISE_MM, (68, 3))
        if yaw is None:
            coefficients = fit_in_3d(model, fields, points[PAPER_POINTS], strength)
        else:
            coefficients = fitter(points @ turn(yaw)[:2].T * [1, -1]).coefficients
        errors.append(distance(model.decode(coefficients), face.vertices))
    return np.mean(errors)


def distance(vertices, truth):
    template = lsfm.face_template("low")
    on_face = np.linalg.norm(template.vertices - template.landmarks[30], axis=1) < FACE_RADIUS_MM
    vertices, truth = vertices[on_face], truth[on_face]
    return np.linalg.norm(procrustes(vertices, truth)(vertices) - truth, axis=1).mean()


def table(title, header, rows):
    lines = [
        "| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]
    ]
    print(text := "\n".join([f"## {title}", "", *lines, ""]), flush=True)
    return text + "\n"


def reconstruction(models, tests, plan, out):
    """Dictionary against PCA, over λ and the number of components."""
    figure, axes = panels(1, len(TASKS), 3.3, 3.2)
    by_count, by_strength = [], []
    for panel, (task, yaw) in zip(axes[0], TASKS.items()):
        for kind, colour in zip(BUILDERS, ("C0", "C1")):
            errors = np.array(
                [
                    [error(models[kind, k], tests, yaw, strength) for strength in plan.strengths]
                    for k in plan.components
                ]
            )
            for k, row, shade in zip(plan.components, errors, np.linspace(0.3, 1, len(errors))):
                panel.semilogx(plan.strengths, row, color=colour, alpha=shade, label=f"{kind} {k}")
            by_count.append([task, kind, *(f"{e:.2f}" for e in errors.min(axis=1))])
            by_strength.append([task, kind, *(f"{e:.2f}" for e in errors.min(axis=0))])
        mean = models["PCA", plan.components[0]].mean
        baseline = np.mean([distance(mean, face.vertices) for face in tests])
        panel.axhline(baseline, color="grey", linestyle=":", label="mean face")
        panel.set(title=task, xlabel="λ, mm²", ylabel="error, mm", ylim=(0, 2 * baseline))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", fontsize=8)
    figure.savefig(out / "photo_errors.png", dpi=90)
    title = f"Error in mm by components, at the best lambda; the mean face has {baseline:.2f}"
    return table(title, ["fit", "model", *plan.components], by_count) + table(
        "Error in mm by lambda, at the best count", ["fit", "model", *plan.strengths], by_strength
    )


def expressive_scans(models, tests, plan):
    """Models of equally many scans, with and without expressions, on frontal views."""
    k, rows = plan.components[-2], []
    neutral = faces(range(1000, 1000 + len(EMOTIONS) * plan.n_trained), ("neutral",))
    groups = tests[:: len(EMOTIONS)], [t for i, t in enumerate(tests) if i % len(EMOTIONS)]
    for kind, builder in BUILDERS.items():
        for name, model in (("neutral", builder(k).build(neutral)), ("all", models[kind, k])):
            best = (min(error(model, group, 0, s) for s in plan.strengths) for group in groups)
            rows.append([kind, name, *(f"{value:.2f}" for value in best)])
    header = ["model", "training scans", "neutral faces", "expressive faces"]
    return table(f"Error in mm with {k} components, at the best lambda", header, rows)


def six_descriptors(models, k, photos):
    """Return the paper's six columns, each as a function from these photos to their vectors."""
    columns = {"DeGr": lsfm.GridLBP(), "LM": lsfm.LandmarkLBP()}
    for view, frontal in (("O", False), ("F", True)):
        for kind in BUILDERS:
            fitter = lsfm.PhotoFitter(models[kind, k], method="affine")
            columns[f"{kind}-({view})"] = lsfm.VertexLBP(fitter, frontal=frontal)
    vectors = {name: {} for name in columns}
    for photo in photos:  # each is read and searched once, for all columns and tasks
        photo = with_landmarks(photo, None)
        for name, descriptor in columns.items():
            vectors[name][photo.id] = descriptor(photo)
    return {name: lambda photo, known=known: known[photo.id] for name, known in vectors.items()}


def percent(values):
    return [f"{100 * value:.1f}" for value in values]


def label_rows(scores, measure):
    rows = zip(*(score.rows() for score in scores))
    return [[row[0]["label"], *percent(cell[measure] for cell in row)] for row in rows]


def verification_rows(columns, photos):
    pairs = lsfm.make_pairs(photos)
    scores = [lsfm.FaceVerifier(column).cross_validate(pairs) for column in columns.values()]
    return [
        [f"verification accuracy, {len(pairs)} pairs", *percent(s.accuracy for s in scores)],
        ["verification AUC", *percent(s.auc for s in scores)],
    ]


def rendered_photos(models, plan):
    photos = lsfm.demo_photos(plan.n_photographed, most_yaw=45, noise=NOISE_MM, seed=4)
    columns = six_descriptors(models, plan.components[-2], photos)
    units, emotions = (
        [kind(column).cross_validate(photos) for column in columns.values()]
        for kind in (lsfm.ActionUnitDetector, lsfm.EmotionRecogniser)
    )
    overall = [["emotion accuracy", *percent(s.accuracy for s in emotions)]]
    return (
        table("Action units, F1", ["unit", *columns], label_rows(units, "f1"))
        + table("Action units, AUC", ["unit", *columns], label_rows(units, "auc"))
        + table("Emotions, AUC", ["emotion", *columns], label_rows(emotions, "auc"))
        + table("Rendered photos", ["", *columns], overall + verification_rows(columns, photos))
    )


def real_photos(models, plan, neutral, smiling):
    groups = matched(lsfm.read_photos(neutral), lsfm.read_photos(smiling))
    photos = [
        replace(photo, id=f"{emotion}/{photo.id}", metadata={"subject": n, "emotion": emotion})
        for emotion, group in zip(("neutral", "smiling"), groups)
        for n, photo in enumerate(group)
    ]
    columns = six_descriptors(models, plan.components[-2], photos)
    smiles = [lsfm.EmotionRecogniser(column).cross_validate(photos) for column in columns.values()]
    rows = [
        [f"smile accuracy, {len(photos)} photos", *percent(s.accuracy for s in smiles)],
        ["smile AUC", *percent(s.auc["smiling"] for s in smiles)],
    ]
    return table("Real photos", ["", *columns], verification_rows(columns, photos) + rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--neutral", type=Path)
    parser.add_argument("--smiling", type=Path)
    options = parser.parse_args()
    if (options.neutral is None) != (options.smiling is None):
        parser.error("give both --neutral and --smiling, or neither")
    plan = FULL if options.full else TRIAL
    options.out.mkdir(parents=True, exist_ok=True)
    training = faces(range(plan.n_trained))
    tests = faces(range(plan.n_trained, plan.n_trained + plan.n_tested))
    models = {
        (kind, k): builder(k).build(training)
        for kind, builder in BUILDERS.items()
        for k in plan.components
    }
    text = reconstruction(models, tests, plan, options.out) + expressive_scans(models, tests, plan)
    text += rendered_photos(models, plan)
    if options.neutral:
        text += real_photos(models, plan, options.neutral, options.smiling)
    (options.out / "results.md").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
