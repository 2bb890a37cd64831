"""The command that evaluates models."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command, metadata_option
from lsfm.cli.modelling import builder_arguments, builder_options, count_or_share
from lsfm.errors import LsfmError


def add_commands(commands: Any) -> None:
    """Declare ``evaluate``."""
    add = add_command(commands, _evaluate, "", metadata_option, builder_options).add_argument
    text = "model files, and a folder of registered meshes to test them on; or that folder alone"
    add("inputs", type=Path, nargs="+", metavar="INPUT", help=text)
    add("-o", "--out", type=Path, required=True)
    add("--scans", type=Path, metavar="DIR", help="the raw scans, for the fitting experiment")
    add("--train", type=Path, metavar="DIR", help="registered meshes, to train the age classifier")
    text = "for a folder alone: a share, or a count per group (default: 0.2, and at most 400)"
    add("--test-size", type=count_or_share, metavar="N", help=text)
    add("--sizes", type=int, nargs="*", metavar="N", help="for a folder alone: of training sets")
    add("--samples", type=int, dest="n_samples", metavar="N", help="for specificity (10,000)")
    add("--radius", type=float, metavar="MM", help="around the nose tip, for fitting (60)")
    add("--seed", type=int, default=0)


def _evaluate(options: Namespace) -> None:
    """Evaluate models on test meshes, or split a cohort and run the whole study on it."""
    from lsfm.jobs.building import model_steps
    from lsfm.jobs.evaluating import evaluate_cohort, evaluate_models

    folders = [path for path in options.inputs if path.is_dir()]
    files = [path for path in options.inputs if not path.is_dir()]
    if len(folders) > 1:
        raise LsfmError(f"give one folder of meshes, and not {folders[0]} and {folders[1]}")
    for name in ("test_size", "sizes", "components") if files else ("train",):
        if getattr(options, name) is not None:
            use = "a folder alone" if files else "model files"
            raise LsfmError(f"--{name.replace('_', '-')} is for {use}")
    meshes, scans, train = (
        None if path is None else lsfm.read_registered(path, options.metadata)
        for path in (next(iter(folders), None), options.scans, options.train)
    )
    given = {name: getattr(options, name) for name in ("n_samples", "radius", "seed")}
    given = {name: value for name, value in given.items() if value is not None}
    given |= {"scans": scans, "by": options.group_by or None}
    if files:
        is_clear = len({path.stem for path in files}) == len(files)
        models = {path.stem if is_clear else str(path): lsfm.load_model(path) for path in files}
        result = evaluate_models(models, meshes, options.out, train=train, **given)
    else:
        assert meshes is not None
        builder = model_steps(**builder_arguments(options), regress=())[-1]
        result = evaluate_cohort(
            meshes, options.out, builder, options.test_size, options.sizes, **given
        )
    print(f"Numbers, with the figures beside them: {result}")
