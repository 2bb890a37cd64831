"""What the commands share: how one is declared, and the options of a pipeline."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lsfm.errors import LsfmError


def add_command(
    commands: Any,
    run: Callable[[Namespace], None],
    places: str,
    *option_groups: Callable[[ArgumentParser], None],
) -> ArgumentParser:
    """Declare a command that is named and described by its function, with paths as `places`."""
    name = run.__name__.lstrip("_").replace("_", "-")
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    for place in places.split():
        parser.add_argument(place.lower(), type=Path, metavar=place)
    for add_options in option_groups:
        add_options(parser)
    parser.set_defaults(run=run)
    return parser


def metadata_option(parser: ArgumentParser) -> None:
    """Add the table of facts about the subjects."""
    parser.add_argument("--metadata", type=Path, metavar="TABLE", help="CSV or xlsx, by id")


def running_options(parser: ArgumentParser) -> None:
    """Add the options of any pipeline."""
    add = parser.add_argument
    add("-j", "--jobs", type=int, default=-1, metavar="N", help="workers (default: all cores)")
    add("--cluster", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    text = "give up on a scan after so long (default: 900)"
    add("--timeout", type=float, default=SUPPRESS, metavar="SECONDS", help=text)
    add("--in-process", action="store_true", help="use no worker process, for debugging")
    add("--unit", help="mm, cm, m, inch, um or unknown (default: told from the size of each face)")
    metadata_option(parser)


def landmarks_option(parser: ArgumentParser) -> None:
    """Add the folder of given landmarks."""
    parser.add_argument(
        "--landmarks", type=Path, metavar="DIR", help="DIR/ID.ext replaces detection for that input"
    )


def pipeline_arguments(options: Namespace) -> dict[str, Any]:
    """Return the keywords of `Pipeline` for `running_options` and `landmarks_option`."""
    return {
        "n_jobs": options.jobs,
        "isolation": "none" if options.in_process else "fork",
        "cluster": options.cluster,
        "unit": options.unit,
        "metadata": options.metadata,
        "landmarks": getattr(options, "landmarks", None),
    } | ({"timeout": options.timeout} if "timeout" in options else {})


def refuse_existing(*paths: Path) -> None:
    """Raise if a command would overwrite a file."""
    if existing := [path for path in paths if path.exists()]:
        raise LsfmError(f"{existing[0]} exists already; remove it, or choose another place")
