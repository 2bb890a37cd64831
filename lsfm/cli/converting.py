"""The command that converts files."""

from argparse import Namespace
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command, refuse_existing


def add_commands(commands: Any) -> None:
    """Declare ``convert``."""
    add_command(commands, _convert, "SOURCE RESULT")


def _convert(options: Namespace) -> None:
    """Convert a mesh or a landmark file to another format."""
    from lsfm.io.landmarks import landmark_suffix

    refuse_existing(options.result)
    if landmark_suffix(options.source):
        lsfm.write_landmarks(options.result, lsfm.read_landmarks(options.source))
    else:
        lsfm.write_mesh(options.result, lsfm.read_mesh(options.source))
