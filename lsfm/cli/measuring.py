"""The commands that give numbers and maps for single faces."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command, metadata_option
from lsfm.cli.modelling import REGION_HELP, region


def add_commands(commands: Any) -> None:
    """Declare ``measure``, ``asymmetry`` and ``change``."""
    measure = add_command(commands, _measure, "MODEL MESHES", _out_options, metadata_option)
    measure.add_argument("--maps", action="store_true", help="also write each z-score map")
    add_command(commands, _asymmetry, "SCAN", _out_options)
    change = add_command(commands, _change, "BEFORE AFTER", _out_options)
    change.add_argument("--stable", type=region, metavar="REGION", help=f"align by {REGION_HELP}")


def _out_options(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--out", type=Path, required=True, help="a folder")
    parser.add_argument("--unit", help="mm, cm, m, inch or um (default: told from the face)")


def _measure(options: Namespace) -> None:
    """Write scores, size and distances of registered meshes: a run folder, any folder, or one."""
    from lsfm.jobs.measuring import write_measurements

    meshes = lsfm.read_registered(options.meshes, options.metadata, unit=options.unit)
    print(write_measurements(lsfm.load_model(options.model), meshes, options.out, options.maps))


def _asymmetry(options: Namespace) -> None:
    """Map how a face differs from its mirror image."""
    from lsfm.jobs.measuring import write_difference

    scan = lsfm.Landmarker()(_read(options.scan, options.unit))
    print(write_difference(options.out, "asymmetry", scan.id, scan, lsfm.asymmetry(scan)))


def _change(options: Namespace) -> None:
    """Map how a face changed between two scans."""
    from lsfm.analysis.maps import with_any_landmarks
    from lsfm.jobs.measuring import write_difference

    before, after = (
        with_any_landmarks(_read(path, options.unit)) for path in (options.before, options.after)
    )
    values = lsfm.change(before, after, stable=options.stable)
    print(write_difference(options.out, "change", f"{before.id}_to_{after.id}", after, values))


def _read(path: Path, unit: str | None) -> Any:
    from lsfm.units import check_unit

    return lsfm.read_mesh(path).replace(unit=check_unit(unit))
