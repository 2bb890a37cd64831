"""The ``lsfm`` command. Everything heavy is imported only once the arguments are known."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lsfm
from lsfm.errors import LsfmError
from lsfm.options import BUILDERS, DEMO_SCANS, METHODS


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    try:
        options.run(options)
    except (LsfmError, OSError) as error:
        print(f"lsfm: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lsfm: stopped; run the same command to go on", file=sys.stderr)
        return 130
    return 0


def _count_or_share(text: str) -> int | float:
    value = int(text) if text.isdigit() else float(text)
    if not (value >= 1 if isinstance(value, int) else 0 < value <= 1):
        raise argparse.ArgumentTypeError("give a count such as 50, or a share such as 0.99")
    return value


def _parser() -> argparse.ArgumentParser:
    running, given, finding, registering, modelling = (
        argparse.ArgumentParser(add_help=False) for _ in range(5)
    )
    running.add_argument(
        "-j",
        "--jobs",
        type=int,
        default=-1,
        metavar="N",
        help="worker processes (default: all cores)",
    )
    running.add_argument(
        "--unit", help="mm, cm, m, inch, um or unknown (default: told from the size of each face)"
    )
    running.add_argument("--metadata", type=Path, metavar="TABLE", help="CSV or xlsx, by id")
    given.add_argument(
        "--landmarks", type=Path, metavar="DIR", help="DIR/ID.ext replaces detection for that scan"
    )
    finding.add_argument(
        "--predictor",
        type=Path,
        metavar="FILE",
        help="detect with a dlib predictor from train_predictor",
    )
    finding.add_argument(
        "--photo-predictor",
        type=Path,
        metavar="FILE",
        help="detect with a dlib predictor trained on photos",
    )
    registering.add_argument(
        "--template",
        default="high",
        metavar="MESH",
        help="one's own, or the bundled high (default), medium or low",
    )
    registering.add_argument(
        "--template-landmarks",
        type=Path,
        metavar="FILE",
        help="the template's points, in the order of --landmarks",
    )
    registering.add_argument(
        "--method", choices=METHODS, default="nicp", help="how to register (default: nicp)"
    )
    modelling.add_argument(
        "--components",
        type=_count_or_share,
        metavar="N",
        help="a count, or a share of the variance (default: 0.997)",
    )
    modelling.add_argument("--builder", choices=BUILDERS, default="pca", help="default: pca")
    modelling.add_argument(
        "--group-by",
        nargs="*",
        metavar="COLUMN",
        help="add bespoke models; with no column, for the groups of Booth et al.",
    )
    modelling.add_argument("--keep-size", action="store_true", help="leave size in the model")
    modelling.add_argument(
        "--no-prune", action="store_true", help="keep every scan that registered"
    )

    parser = argparse.ArgumentParser(
        prog="lsfm", description="From raw 3D face scans to a morphable model."
    )
    parser.add_argument("--version", action="version", version=f"lsfm {lsfm.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        run: Any, places: str, *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            run.__name__.lstrip("_"), help=run.__doc__, description=run.__doc__, parents=parents
        )
        for place in places.split():
            sub.add_argument(place.lower(), type=Path, metavar=place)
        sub.set_defaults(run=run)
        return sub

    demo = command(_demo, "OUT", running, registering, modelling)
    demo.add_argument(
        "-n", type=int, default=DEMO_SCANS, help="how many people (default: %(default)s)"
    )
    command(_build, "SCANS OUT", running, given, finding, registering, modelling)
    command(_landmark, "SCANS OUT", running, given, finding)
    command(_register, "SCANS OUT", running, given, finding, registering)
    command(_model, "MESHES OUT", running, modelling)
    fit = command(_fit, "MODEL", running, given)
    fit.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="scans, or folders")
    fit.add_argument("-o", "--out", type=Path, required=True)
    fit.add_argument("--simple", action="store_true", help="the baseline of Booth et al.")
    sample = command(_sample, "MODEL OUT")
    sample.add_argument("-n", type=int, default=10, help="how many (default: %(default)s)")
    sample.add_argument("--seed", type=int, help="for the same faces each time")
    command(_info, "MODEL")
    command(_convert, "SOURCE RESULT")
    return parser


def _demo(options: argparse.Namespace) -> None:
    """Simulate a cohort and build its model."""
    from lsfm.jobs import write_demo_scans

    options.scans = options.out / "scans"
    write_demo_scans(options.scans, options.n)
    options.metadata = options.metadata or options.scans / "metadata.csv"
    _build(options)


def _build(options: argparse.Namespace) -> None:
    """Landmark, register, prune and model a folder of scans."""
    _run(
        options,
        lsfm.read_meshes(options.scans),
        _registration_steps(options) + _model_steps(options),
    )


def _landmark(options: argparse.Namespace) -> None:
    """Find the landmarks of each scan, and draw contact sheets."""
    _run(options, lsfm.read_meshes(options.scans), [lsfm.Landmarker(_detector(options))])


def _register(options: argparse.Namespace) -> None:
    """Landmark and register each scan."""
    _run(options, lsfm.read_meshes(options.scans), _registration_steps(options))


def _model(options: argparse.Namespace) -> None:
    """Build a model from meshes that already correspond."""
    from lsfm.landmark.shared import SharedLandmarks

    if options.meshes.resolve().is_relative_to((options.out / "registered").resolve()):
        raise LsfmError(f"{options.out} holds the run that made these meshes; choose another OUT")
    meshes = lsfm.read_meshes(options.meshes)
    _run(options, meshes, [SharedLandmarks.found_in(meshes.files), *_model_steps(options)])


def _fit(options: argparse.Namespace) -> None:
    """Fit a model to raw scans."""
    from lsfm.jobs import fit_scans

    model, method = lsfm.load_model(options.model), "simple" if options.simple else "robust"
    running = {"n_jobs": options.jobs, "unit": options.unit, "landmarks": options.landmarks}
    running["metadata"] = options.metadata
    if not (n_fitted := fit_scans(model, options.inputs, options.out, method, **running)):
        raise LsfmError("no scan could be fitted")
    print(f"{n_fitted} fitted: {options.out / 'fits.csv'}")


def _sample(options: argparse.Namespace) -> None:
    """Write random faces of a model as PLY files."""
    model = lsfm.load_model(options.model)
    paths = [options.out / f"sample_{index:04d}.ply" for index in range(options.n)]
    _refuse_existing(*paths)
    for path, mesh in zip(paths, model.sample(options.n, seed=options.seed)):
        lsfm.write_mesh(path, mesh)


def _info(options: argparse.Namespace) -> None:
    """Describe a model."""
    model = lsfm.load_model(options.model)
    share = (
        f" ({model.variances.sum() / model.total_variance:.1%} of the variance)"
        if model.total_variance and model.covariance is None
        else ""
    )
    print(f"mesh:   {len(model.mean):,} vertices, {len(model.triangles):,} triangles")
    print(
        f"shape:  {model.n_components} components{share} from {model.n_samples} meshes\n"
        f"size:   {'kept' if model.keeps_size else 'removed'}, unit {model.unit}"
    )
    print("colour:", "none" if model.colour is None else f"{model.colour.n_components} components")
    for name, group in getattr(model, "groups", {}).items():
        print(f"group:  {name}, {group.n_components} components from {group.n_samples} meshes")


def _convert(options: argparse.Namespace) -> None:
    """Convert a mesh or a landmark file to another format."""
    from lsfm.io.landmarks import landmark_suffix

    _refuse_existing(options.result)
    if landmark_suffix(options.source):
        lsfm.write_landmarks(options.result, lsfm.read_landmarks(options.source))
    else:
        lsfm.write_mesh(options.result, lsfm.read_mesh(options.source))


def _refuse_existing(*paths: Path) -> None:
    if existing := [path for path in paths if path.exists()]:
        raise LsfmError(f"{existing[0]} exists already; remove it, or choose another place")


def _detector(options: argparse.Namespace) -> Any:
    own, photo = getattr(options, "predictor", None), getattr(options, "photo_predictor", None)
    if own and photo:
        raise LsfmError("give --predictor or --photo-predictor, not both")
    return lsfm.DlibDetector(own or photo, uses_colour=bool(photo)) if own or photo else None


def _registration_steps(options: argparse.Namespace) -> list[Any]:
    from lsfm.jobs import registration_steps

    return registration_steps(
        options.template, options.template_landmarks, options.method, _detector(options)
    )


def _model_steps(options: argparse.Namespace) -> list[Any]:
    from lsfm.jobs import model_steps

    return model_steps(
        options.components,
        options.keep_size,
        not options.no_prune,
        options.builder,
        options.group_by,
    )


def _run(options: argparse.Namespace, meshes: Any, steps: list[Any]) -> None:
    given = getattr(options, "landmarks", None)
    pipeline = lsfm.Pipeline(
        steps,
        n_jobs=options.jobs,
        workdir=options.out,
        landmarks=given,
        metadata=options.metadata,
        unit=options.unit,
    )
    model = pipeline.fit(meshes)
    counts = Counter(outcome.status for outcome in pipeline.outcomes_)
    print(f"{counts['ok']} ok, {counts['pruned']} pruned, {counts['failed']} failed")
    if model is not None:
        print(f"Model with {model.n_components} components: {options.out / 'model.h5'}")
    print(f"Report: {options.out / 'report.html'}")
