"""The commands that put a model to work on registered meshes."""

from argparse import Namespace
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command, refuse_existing


def add_commands(commands: Any) -> None:
    """Declare ``sample``."""
    sample = add_command(commands, _sample, "MODEL OUT")
    sample.add_argument("-n", type=int, default=10, help="how many (default: %(default)s)")
    sample.add_argument("--seed", type=int, help="for the same faces each time")


def _sample(options: Namespace) -> None:
    """Write random faces of a model as PLY files."""
    model = lsfm.load_model(options.model)
    paths = [options.out / f"sample_{index:04d}.ply" for index in range(options.n)]
    refuse_existing(*paths)
    for path, mesh in zip(paths, model.sample(options.n, seed=options.seed)):
        lsfm.write_mesh(path, mesh)
