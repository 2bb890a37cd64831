"""The command that fits a model, to scans or to photos."""

from argparse import Namespace
from typing import Any

from lsfm.cli import photos
from lsfm.cli.arguments import add_command, landmarks_option, pipeline_arguments, running_options
from lsfm.cli.photo_arguments import (
    FITTER_OPTIONS,
    fitter_of,
    fitter_options,
    inputs_and_out,
    model_of,
    photos_of,
    report_count,
    running_arguments,
)
from lsfm.errors import LsfmError

PHOTO_OPTIONS = (*FITTER_OPTIONS, "affine", "neutral", "one_person", "format")


def add_commands(commands: Any) -> None:
    """Declare ``fit``, and the commands that build on a fit to a photo."""
    groups = inputs_and_out, running_options, landmarks_option, fitter_options
    add = add_command(commands, _fit, "MODEL", *groups).add_argument
    add("--simple", action="store_true", help="scans: the baseline of Booth et al.")
    add("--neutral", action="store_true", help="photos: fit no expression")
    add("--one-person", action="store_true", help="photos: fit one shape to them all")
    add("--format", choices=("glb", "obj", "ply"), help="photos: of the meshes (default: glb)")
    photos.add_commands(commands)


def _fit(options: Namespace) -> None:
    """Fit a model to raw scans, or to photos."""
    from lsfm.jobs.fitting import are_photos

    count = _fit_photos(options) if are_photos(options.inputs) else _fit_scans(options)
    report_count(count, "fitted", options.out / "fits.csv")


def _fit_scans(options: Namespace) -> int:
    from lsfm.jobs.fitting import fit_scans

    if stray := [name for name in PHOTO_OPTIONS if getattr(options, name) not in (None, False)]:
        raise LsfmError(f"--{stray[0].replace('_', '-')} is for photos, and these are scans")
    model, method = model_of(options), "simple" if options.simple else "robust"
    return fit_scans(model, options.inputs, options.out, method, **pipeline_arguments(options))


def _fit_photos(options: Namespace) -> int:
    from lsfm.jobs.photos import fit_one_person, fit_photos

    if options.simple:
        raise LsfmError("--simple is for scans; for photos, the paper's method is --affine")
    found, running = photos_of(options), running_arguments(options)
    fitter, kind = fitter_of(options).set_params(neutral=options.neutral), options.format or "glb"
    if options.one_person:
        return fit_one_person(fitter, found, options.out, kind)
    return fit_photos(fitter, found, options.out, kind, **running)
