"""Options that describe a model, for the commands that build or use one."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from lsfm.options import BUILDERS, REGIONS

REGION_HELP = f"{', '.join(REGIONS)}, or a file of vertex indices from 0"


def builder_options(parser: ArgumentParser) -> None:
    """Add the choice of builder."""
    add = parser.add_argument
    text = "a count, or a share of the variance (default: 0.997)"
    add("--components", type=count_or_share, metavar="N", help=text)
    add("--builder", choices=BUILDERS, default="pca", help="default: pca")
    text = "add bespoke models; with no column, for the groups of Booth et al."
    add("--group-by", nargs="*", metavar="COLUMN", help=text)
    add("--keep-size", action="store_true", help="leave size in the model")


def builder_arguments(options: Namespace) -> dict[str, Any]:
    """Return the keywords of `model_steps` for `builder_options`."""
    same = {name: getattr(options, name) for name in ("builder", "group_by", "keep_size")}
    return same | {"n_components": options.components}


def count_or_share(text: str) -> int | float:
    """Read a count such as 50, or a share such as 0.99."""
    value = int(text) if text.isdigit() else float(text)
    if not (value >= 1 if isinstance(value, int) else 0 < value <= 1):
        raise ArgumentTypeError("give a count such as 50, or a share such as 0.99")
    return value


def assignment(text: str) -> tuple[str, str]:
    """Read ``COLUMN=VALUE``."""
    column, _, value = (part.strip() for part in text.partition("="))
    if not column or not value:
        raise ArgumentTypeError(f"write COLUMN=VALUE, such as sex=female, and not {text}")
    return column.lower(), value


def region(text: str) -> str | list[int]:
    """Read the name of a region, or the vertex indices in a file."""
    if text.lower() in REGIONS:
        return text.lower()
    try:
        words = Path(text).read_text("utf-8-sig").replace(",", " ").replace(";", " ").split()
    except (OSError, UnicodeDecodeError):
        raise ArgumentTypeError(f"{text} is no UTF-8 file; give {REGION_HELP}") from None
    if strange := [word for word in words if not word.strip('"').isdecimal()]:
        raise ArgumentTypeError(f"{text} should hold only vertex indices, but has {strange[0]!r}")
    return [int(word.strip('"')) for word in words]
