"""Filling in the templates. All text is escaped, and a page may run only its own scripts."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

import lsfm
from lsfm.report.pictures import jpeg_bytes
from lsfm.report.ramp import css_colours
from lsfm.report.words import counted, written

HERE = Path(__file__).parent


def render(template: str, **values: Any) -> str:
    """Return a file of ``templates/`` filled in."""
    text = _environment().get_template(f"{template}.html.jinja").render(values)
    return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        jpeg=_jpeg_address, asset=_asset, script_hash=_script_hash, written=written, counted=counted
    )
    environment.globals.update(version=lsfm.__version__, ramp=css_colours(np.linspace(0, 1, 5)))
    return environment


def _jpeg_address(picture: bytes | np.ndarray) -> Markup:
    content = picture if isinstance(picture, bytes) else jpeg_bytes(picture)
    return Markup("data:image/jpeg;base64," + base64.b64encode(content).decode())


def _asset(name: str) -> Markup:
    return Markup((HERE / "assets" / name).read_text("utf-8"))


def _script_hash(name: str) -> Markup:
    digest = hashlib.sha256(_asset(name).encode()).digest()
    return Markup(f"'sha256-{base64.b64encode(digest).decode()}'")
