"""The commands that build on a fit to a photo."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from lsfm.cli.arguments import add_command, landmarks_option, running_options
from lsfm.cli.photo_arguments import (
    fitter_of,
    fitter_options,
    inputs_and_out,
    photos_of,
    report_count,
    running_arguments,
)
from lsfm.errors import LsfmError

DESCRIPTORS = ("frontal", "original", "grid", "landmarks")


def add_commands(commands: Any) -> None:
    """Declare ``frontalise``, ``transfer``, ``describe``, ``verify`` and ``recognise``."""
    groups = inputs_and_out, running_options, landmarks_option, fitter_options
    add = add_command(commands, _frontalise, "MODEL", *groups).add_argument
    add("--size", type=int, default=256, metavar="PIXELS", help="(default: %(default)s)")
    add("--fill", action="store_true", help="take hidden parts from the other side of the face")

    add = add_command(commands, _transfer, "MODEL", *groups).add_argument
    for kind in ("neutral", "expressive"):
        add(f"--{kind}", type=Path, required=True, metavar="DIR", help=f"{kind} examples")
        add(f"--{kind}-landmarks", type=Path, metavar="DIR", help="as --landmarks, for those")
    add("--median", action="store_true", help="of the examples, in place of their mean")
    add("--strength", type=float, default=1.0, metavar="X", help="(default: %(default)s)")

    add_command(commands, _describe, "MODEL", *groups, _descriptor_option)

    add = add_command(commands, _verify, "MODEL", *groups, _descriptor_option).add_argument
    add("--pairs", type=Path, metavar="FILE", help="in LFW's format (default: drawn by subject)")
    text = "then say whether these two show one person"
    add("--compare", type=Path, nargs=2, action="append", default=[], metavar="PHOTO", help=text)

    add = add_command(commands, _recognise, "MODEL", *groups, _descriptor_option).add_argument
    add("--label", default="emotion", metavar="COLUMN", help="to learn (default: %(default)s)")
    add("--action-units", action="store_true", help="learn the columns au1, au2, ... instead")
    add("--folds", type=int, default=5, metavar="N", help="(default: %(default)s)")
    add("--predict", type=Path, nargs="+", default=[], metavar="INPUT", help="then label these")


def _descriptor_option(parser: ArgumentParser) -> None:
    text = "at the vertices in the frontal (default) or the original picture, or a baseline"
    parser.add_argument("--descriptor", choices=DESCRIPTORS, default=DESCRIPTORS[0], help=text)


def _descriptor_of(options: Namespace) -> Any:
    from lsfm.photo.descriptors import GridLBP, LandmarkLBP, VertexLBP

    if baseline := {"grid": GridLBP, "landmarks": LandmarkLBP}.get(options.descriptor):
        return baseline(predictor=options.predictor)
    return VertexLBP(fitter_of(options), frontal=options.descriptor == "frontal")


def _frontalise(options: Namespace) -> None:
    """Show the face in each photo from the front."""
    from lsfm.jobs.photos import frontalise_photos

    photos, running = photos_of(options), running_arguments(options)
    view = options.size, options.fill
    count = frontalise_photos(fitter_of(options), photos, options.out, *view, **running)
    report_count(count, "frontalised", options.out / "frontal.csv")


def _transfer(options: Namespace) -> None:
    """Learn an expression from examples, and give it to neutral photos."""
    from lsfm.jobs.photos import transfer_expression
    from lsfm.photo.listing import matched, read_photos
    from lsfm.photo.transfer import ExpressionTransfer

    photos, running, fitter = photos_of(options), running_arguments(options), fitter_of(options)
    fitter.check_inputs(photos)
    examples = matched(
        read_photos(options.neutral, landmarks=options.neutral_landmarks),
        read_photos(options.expressive, landmarks=options.expressive_landmarks),
    )
    transfer = ExpressionTransfer(fitter, statistic="median" if options.median else "mean")
    transfer.fit(*examples)
    count = transfer_expression(transfer, photos, options.out, options.strength, **running)
    report_count(count, "transferred", options.out / "transferred.csv")


def _describe(options: Namespace) -> None:
    """Write a descriptor of local binary patterns for each photo."""
    from lsfm.jobs.recognising import describe_photos

    photos, running = photos_of(options), running_arguments(options)
    count = describe_photos(_descriptor_of(options), photos, options.out, **running)
    report_count(count, "described", options.out / "descriptors.npz")


def _verify(options: Namespace) -> None:
    """Train and score face verification on labelled photos."""
    from lsfm.jobs.recognising import verify_pairs
    from lsfm.photo.pairs import make_pairs, read_pairs

    if options.pairs is None:
        pairs = make_pairs(photos_of(options))
    elif len(options.inputs) == 1:
        pairs = read_pairs(options.pairs, options.inputs[0], options.landmarks)
    else:
        raise LsfmError("with --pairs, give the one folder that holds the photos")
    questions = [tuple(_further(options, *files)) for files in options.compare]
    if any(len(question) != 2 for question in questions):
        raise LsfmError("--compare takes two photos")
    running = running_arguments(options)
    print(verify_pairs(_descriptor_of(options), pairs, options.out, questions, **running))
    print(f"results: {options.out}")


def _recognise(options: Namespace) -> None:
    """Train and score recognition of emotions or action units on labelled photos."""
    from lsfm.jobs.recognising import recognise_labels

    if options.metadata is None:
        raise LsfmError("give --metadata: a table with the columns id, subject and the labels")
    photos, running = photos_of(options), running_arguments(options)
    column = None if options.action_units else options.label.lower()
    task = column, _further(options, *options.predict), options.folds
    print(recognise_labels(_descriptor_of(options), photos, options.out, *task, **running))
    print(f"results: {options.out}")


def _further(options: Namespace, *places: Path) -> Any:
    from lsfm.photo.listing import read_photos

    return read_photos(*places, landmarks=options.landmarks)
