"""The ``lsfm`` command. Everything heavy is imported only once the arguments are known."""

import argparse
import logging
import sys
from collections.abc import Sequence

import lsfm
from lsfm.cli import building, converting, evaluating, fitting, measuring, models, older, viewing
from lsfm.errors import LsfmError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="lsfm",
        description="From raw 3D face scans to a morphable model.",
        epilog="The older tool's `lsfm -i IN -o OUT -j N` works too.",
    )
    parser.add_argument("--version", action="version", version=f"lsfm {lsfm.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (building, fitting, measuring, models, evaluating, viewing, converting):
        module.add_commands(commands)
    logging.basicConfig(format="%(message)s")
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        is_older = older.is_older_command(arguments)
        options = (older.parse_older_command if is_older else parser.parse_args)(arguments)
        options.run(options)
    except (LsfmError, OSError) as error:
        print(f"lsfm: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lsfm: stopped; run the same command to go on", file=sys.stderr)
        return 130
    return 0
