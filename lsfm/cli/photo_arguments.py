"""What the commands on photos share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import lsfm
from lsfm.cli.arguments import pipeline_arguments
from lsfm.errors import LsfmError

SIMULATED = "simulated"  # in place of a model's path
FITTER_OPTIONS = ("regularisation", "focal_length", "jaw", "predictor")


def inputs_and_out(parser: ArgumentParser) -> None:
    """Add the files to work on, and the folder for the results."""
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="files, or folders")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the folder for the results")
    parser.epilog = f"For MODEL, the word {SIMULATED} means the bundled model of simulated faces."


def fitter_options(parser: ArgumentParser) -> None:
    """Add the options of `PhotoFitter`."""
    add = parser.add_argument_group("fitting photos").add_argument
    add("--affine", action="store_true", help="the method of Ferrari et al.")
    add("--regularisation", type=float, metavar="X", help="a factor on the prior; affine: lambda")
    add("--focal-length", type=float, metavar="PIXELS", help="(default: estimated)")
    add("--jaw", choices=("auto", "outline", "fixed"), help="where the jaw points were placed")
    add("--predictor", type=Path, metavar="FILE", help="dlib's 68-point predictor")


def model_of(options: Namespace) -> Any:
    """Return the model in the file, or the bundled one."""
    if str(options.model) == SIMULATED and not options.model.is_file():
        from lsfm.photo.simulated import simulated_model

        return simulated_model()
    return lsfm.load_model(options.model)


def fitter_of(options: Namespace) -> Any:
    """Return the `PhotoFitter` that `fitter_options` describe."""
    from lsfm.photo.fitting import PhotoFitter

    given = {name: v for name in FITTER_OPTIONS if (v := getattr(options, name)) is not None}
    if options.affine:
        given["method"] = "affine"
    return PhotoFitter(model_of(options), **given)


def photos_of(options: Namespace) -> Any:
    """Return the inputs as photos, with their landmarks and metadata."""
    from lsfm.photo.listing import read_photos

    photos = read_photos(*options.inputs, landmarks=options.landmarks, metadata=options.metadata)
    if not photos:
        raise LsfmError(f"no photos were found in {', '.join(map(str, options.inputs))}")
    return photos


def running_arguments(options: Namespace) -> dict[str, Any]:
    """Return the keywords of `Pipeline`, but for those that `photos_of` has used."""
    if options.unit is not None:
        raise LsfmError("--unit is for scans; a photo does not tell a face's size")
    return pipeline_arguments(options) | {"landmarks": None, "metadata": None}


def report_count(count: int, what: str, table: Path) -> None:
    """Say how many results were written, or raise if there are none."""
    if not count:
        raise LsfmError(f"nothing could be {what}; see {table}")
    print(f"{count} {what}: {table}")
