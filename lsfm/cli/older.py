"""The command line of the older lsfm tool, which had options and no commands."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

INIT_ANSWER = """\
Nothing needs setting up: lsfm has a template of its own, with other vertices than Basel's.
For Basel's vertices, add to each run: --template {}"""


def is_older_command(arguments: Sequence[str]) -> bool:
    """Return whether the arguments are the older tool's."""
    return bool(arguments) and arguments[0].startswith(
        ("-i", "-o", "-j", "-v", "--verb", "--templ", "init")
    )


def parse_older_command(arguments: Sequence[str]) -> Namespace:
    """Return the options, with `run` as the other commands have it."""
    if arguments[0] == "init":
        parser = ArgumentParser(prog="lsfm init")
        parser.add_argument("model")
        parser.set_defaults(run=lambda options: print(INIT_ANSWER.format(options.model)))
        return parser.parse_args(arguments[1:])
    parser = ArgumentParser(prog="lsfm", description=_run.__doc__)
    add = parser.add_argument
    add("-i", dest="scans", type=Path, metavar="IN", help="scans (default: as in the last run)")
    add("-o", dest="out", type=Path, metavar="OUT", required=True)
    add("-j", dest="jobs", type=int, default=-1, metavar="N", help="workers (default: all cores)")
    add("-v", "--verbose", action="store_true", help="list what became of each scan")
    add("--template", metavar="MESH", help="a mesh or a model (default: as in the last run)")
    parser.set_defaults(run=_run)
    return parser.parse_args(arguments)


def _run(options: Namespace) -> None:
    """Build a model, and also write it as OUT/shape_model.mat."""
    from lsfm.jobs.older import MATLAB_MODEL, build_as_older_tool

    outcomes = build_as_older_tool(options.scans, options.out, options.template, options.jobs)
    for outcome in outcomes if options.verbose else ():
        print(outcome.id, outcome.status, outcome.reason or "")
    print(f"{sum(outcome.status == 'ok' for outcome in outcomes)} of {len(outcomes)} scans used")
    print(f"Model: {options.out / MATLAB_MODEL}\nReport: {options.out / 'report.html'}")
