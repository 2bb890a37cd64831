"""The command that converts files."""

from argparse import Namespace
from typing import Any

from lsfm.cli.arguments import add_command, refuse_existing


def add_commands(commands: Any) -> None:
    """Declare ``convert``."""
    add = add_command(commands, _convert, "SOURCE RESULT").add_argument
    text = "of a model (default: by the suffix .h5, .statismo.h5, .mat or .glb)"
    add("--format", choices=("lsfm", "statismo", "mat", "glb"), help=text)
    add("--components", type=int, metavar="N", help="keep only a model's first components")
    add("--points", type=int, metavar="N", help="export only so many evenly spread vertices")


def _convert(options: Namespace) -> None:
    """Convert a mesh, landmarks or a model; export a registered cohort as TPS or CSV."""
    from lsfm.jobs.converting import convert

    refuse_existing(options.result)
    convert(
        options.source,
        options.result,
        format=options.format,
        n_components=options.components,
        n_points=options.points,
    )
