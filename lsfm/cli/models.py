"""The commands that make faces from a model."""

from argparse import Namespace
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command, refuse_existing
from lsfm.cli.modelling import REGION_HELP, assignment, region
from lsfm.errors import LsfmError


def add_commands(commands: Any) -> None:
    """Declare ``sample``, ``expected`` and ``complete``."""
    sample = add_command(commands, _sample, "MODEL OUT")
    sample.add_argument("-n", type=int, default=10, help="how many (default: %(default)s)")
    sample.add_argument("--seed", type=int, help="for the same faces each time")
    expected = add_command(commands, _expected, "MODEL RESULT")
    expected.add_argument("facts", nargs="*", type=assignment, metavar="COLUMN=VALUE")
    complete = add_command(commands, _complete, "MODEL SOURCE RESULT")
    text = f"also replace {REGION_HELP}"
    complete.add_argument("--missing", type=region, metavar="REGION", help=text)


def _sample(options: Namespace) -> None:
    """Write random faces of a model as PLY files."""
    model = lsfm.load_model(options.model)
    paths = [options.out / f"sample_{index:04d}.ply" for index in range(options.n)]
    refuse_existing(*paths)
    for path, mesh in zip(paths, model.sample(options.n, seed=options.seed)):
        lsfm.write_mesh(path, mesh)


def _expected(options: Namespace) -> None:
    """Write the expected face for facts such as age=9 sex=female, at its true size."""
    refuse_existing(options.result)
    if (norm := lsfm.load_model(options.model).norm) is None:
        raise LsfmError(f"{options.model} has no norm; build it with --metadata and --regress")
    lsfm.write_mesh(options.result, norm.expected(**dict(options.facts)))


def _complete(options: Namespace) -> None:
    """Complete a registered mesh's missing parts, or predict a face from a landmark file."""
    import numpy as np

    from lsfm.io.files import write_whole
    from lsfm.io.landmarks import landmark_suffix
    from lsfm.io.tables import text_rows

    doubt = options.result.with_name(f"{options.result.stem}_uncertainty.csv")
    refuse_existing(options.result, doubt)
    model = lsfm.load_model(options.model)
    if landmark_suffix(options.source):
        found = lsfm.posterior(model, lsfm.read_landmarks(options.source))
        mesh, uncertainty = found.instance(), found.uncertainty
    else:
        mesh = lsfm.complete(model, lsfm.read_mesh(options.source), options.missing)
        uncertainty = np.where(mesh.observed, 0, lsfm.posterior(model, mesh).uncertainty)
    lsfm.write_mesh(options.result, mesh)
    write_whole(doubt, b"uncertainty\n" + text_rows("%.4g", uncertainty[:, None]))
