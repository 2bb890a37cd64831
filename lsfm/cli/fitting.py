"""The command that fits a model."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command, landmarks_option, pipeline_arguments, running_options
from lsfm.errors import LsfmError


def add_commands(commands: Any) -> None:
    """Declare ``fit``."""
    fit = add_command(commands, _fit, "MODEL", running_options, landmarks_option)
    fit.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="scans, or folders")
    fit.add_argument("-o", "--out", type=Path, required=True)
    fit.add_argument("--simple", action="store_true", help="the baseline of Booth et al.")


def _fit(options: Namespace) -> None:
    """Fit a model to raw scans."""
    from lsfm.jobs.fitting import fit_scans

    model, method = lsfm.load_model(options.model), "simple" if options.simple else "robust"
    n_fitted = fit_scans(model, options.inputs, options.out, method, **pipeline_arguments(options))
    if not n_fitted:
        raise LsfmError("no scan could be fitted")
    print(f"{n_fitted} fitted: {options.out / 'fits.csv'}")
