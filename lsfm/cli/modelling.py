"""Options that describe a model, for the commands that build or use one."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from lsfm.options import BUILDERS, REGIONS

REGION_HELP = f"{', '.join(REGIONS)}, or a file of vertex indices from 0"
INDEX = re.compile(r"\d{1,12}(\.0)?|\d(\.\d+)?[eE]\+?0?\d")  # also as NumPy and MATLAB save them


def builder_options(parser: ArgumentParser) -> None:
    """Add the choice of builder."""
    add = parser.add_argument
    text = "a count, or a share of the variance (default: 0.997)"
    add("--components", type=count_or_share, metavar="N", help=text)
    add("--builder", choices=BUILDERS, default="pca", help="default: pca")
    text = "add bespoke models; with no column, for the groups of Booth et al."
    add("--group-by", nargs="*", type=column, metavar="COLUMN", help=text)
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


def column(text: str) -> str:
    """Read a column's name as `read_metadata` does, so that gender is sex."""
    from lsfm.io.metadata import SAME_COLUMN

    return SAME_COLUMN.get(name := text.strip().lower(), name)


def assignment(text: str) -> tuple[str, str]:
    """Read ``COLUMN=VALUE`` as it stands in the user's table."""
    from lsfm.io.metadata import SEXES

    name, _, value = (part.strip() for part in text.partition("="))
    if not (name := column(name)) or not value:
        raise ArgumentTypeError(f"write COLUMN=VALUE, such as sex=female, and not {text}")
    return name, SEXES.get(value.lower().rstrip("."), value) if name == "sex" else value


def region(text: str) -> str | list[int]:
    """Read the name of a region, or the vertex indices in a file."""
    if text.lower() in REGIONS:
        return text.lower()
    try:
        lines = re.sub('[,;"]', " ", Path(text).read_text("utf-8-sig")).splitlines()
    except (OSError, UnicodeDecodeError):
        raise ArgumentTypeError(f"{text} is no UTF-8 file; give {REGION_HELP}") from None
    words = " ".join(lines).split()
    if strange := [word for word in words if not INDEX.fullmatch(word) or float(word) % 1]:
        raise ArgumentTypeError(f"{text} should hold only vertex indices, but has {strange[0]!r}")
    # A table's other column, or the 1 of 1,200, would pass for an index.
    if not words or sum(bool(line.split()) for line in lines) not in (1, len(words)):
        raise ArgumentTypeError(f"{text} should hold vertex indices in one row or one column")
    return [int(float(word)) for word in words]
