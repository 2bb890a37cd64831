"""The commands that take scans towards a model."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command, landmarks_option, pipeline_arguments, running_options
from lsfm.cli.modelling import (
    REGION_HELP,
    assignment,
    builder_arguments,
    builder_options,
    column,
    region,
)
from lsfm.errors import LsfmError
from lsfm.options import DEMO_SCANS, METHODS


def add_commands(commands: Any) -> None:
    """Declare ``demo``, ``build``, ``landmark``, ``register`` and ``model``."""
    finding = (running_options, landmarks_option, _detector_options)
    demo = add_command(commands, _demo, "OUT", running_options, _template_options, _model_options)
    demo.add_argument("-n", type=int, default=DEMO_SCANS, help="people (default: %(default)s)")
    add_command(commands, _build, "SCANS OUT", *finding, _template_options, _model_options)
    add_command(commands, _landmark, "SCANS OUT", *finding)
    add_command(commands, _register, "SCANS OUT", *finding, _template_options)
    add_command(commands, _model, "MESHES OUT", running_options, _model_options)


def _detector_options(parser: ArgumentParser) -> None:
    for name, source in (("predictor", "from train_predictor"), ("photo-predictor", "for photos")):
        text = f"detect with a dlib predictor {source}"
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=text)


def _template_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    text = "a mesh or a model of one's own, or the bundled high (default), medium or low"
    add("--template", default="high", metavar="MESH", help=text)
    text = "the template's points, in the order of --landmarks"
    add("--template-landmarks", type=Path, metavar="FILE", help=text)
    add("--method", choices=METHODS, default="nicp", help="how to register (default: nicp)")


def _model_options(parser: ArgumentParser) -> None:
    builder_options(parser)
    add = parser.add_argument
    add("--no-prune", action="store_true", help="keep every scan that registered")
    for name in ("keep", "drop"):
        text = f"{name} these scans, whatever pruning says"
        add(f"--{name}", nargs="+", action="extend", default=[], metavar="ID", help=text)
    text = "build from these scans alone, and score all against them"
    add("--reference", nargs="+", type=assignment, metavar="COLUMN=VALUE", help=text)
    text = "the facts that the expected face depends on (default: age and sex, if known)"
    add("--regress", nargs="*", type=column, metavar="COLUMN", help=text)
    text = "model identity and expression apart, by the columns subject and expression"
    add("--expressions", action="store_true", help=text)
    add("--region", type=region, metavar="REGION", help=f"model only a part: {REGION_HELP}")


def _demo(options: Namespace) -> None:
    """Simulate a cohort and build its model."""
    from lsfm.jobs.building import write_demo_scans

    options.scans = options.out / "scans"
    write_demo_scans(options.scans, options.n)
    options.metadata = options.metadata or options.scans / "metadata.csv"
    _build(options)


def _build(options: Namespace) -> None:
    """Landmark, register, prune and model a folder of scans."""
    _run(
        options,
        lsfm.read_meshes(options.scans),
        _registration_steps(options) + _model_steps(options),
    )


def _landmark(options: Namespace) -> None:
    """Find the landmarks of each scan, and draw contact sheets."""
    _run(options, lsfm.read_meshes(options.scans), [lsfm.Landmarker(_detector(options))])


def _register(options: Namespace) -> None:
    """Landmark and register each scan."""
    _run(options, lsfm.read_meshes(options.scans), _registration_steps(options))


def _model(options: Namespace) -> None:
    """Build a model from meshes that already correspond."""
    from lsfm.io.registered import run_around
    from lsfm.landmark.shared import SharedLandmarks

    run = run_around(options.meshes)
    if run and (options.out / "registered").is_dir() and run.samefile(options.out):
        raise LsfmError(f"{options.out} holds the run that made these meshes; choose another OUT")
    meshes = lsfm.read_registered(options.meshes)
    _run(options, meshes, [SharedLandmarks.found_in(meshes.files), *_model_steps(options)])


def _detector(options: Namespace) -> Any:
    own, photo = getattr(options, "predictor", None), getattr(options, "photo_predictor", None)
    if own and photo:
        raise LsfmError("give --predictor or --photo-predictor, not both")
    return lsfm.DlibDetector(own or photo, uses_colour=bool(photo)) if own or photo else None


def _registration_steps(options: Namespace) -> list[Any]:
    from lsfm.jobs.building import registration_steps

    return registration_steps(
        options.template, options.template_landmarks, options.method, _detector(options)
    )


def _model_steps(options: Namespace) -> list[Any]:
    from lsfm.jobs.building import model_steps

    reference: dict[str, list[str]] = {}
    for name, value in options.reference or ():
        reference.setdefault(name, []).append(value)
    same = ("keep", "drop", "regress", "expressions", "region")
    return model_steps(
        **builder_arguments(options),
        **{name: getattr(options, name) for name in same},
        prune=not options.no_prune,
        reference=reference,
    )


def _run(options: Namespace, meshes: Any, steps: list[Any]) -> None:
    from lsfm.jobs.building import run

    model, outcomes = run(steps, meshes, options.out, **pipeline_arguments(options))
    counts = Counter(outcome.status for outcome in outcomes)
    print(f"{counts['ok']} ok, {counts['pruned']} pruned, {counts['failed']} failed")
    if model is not None:
        print(f"Model with {model.n_components} components: {options.out / 'model.h5'}")
    if getattr(options, "reference", None):
        print(f"Scores: {options.out / 'measurements.csv'}")
    print(f"Report: {options.out / 'report.html'}")
