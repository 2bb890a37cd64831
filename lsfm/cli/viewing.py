"""The commands that describe and show a model."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command


def add_commands(commands: Any) -> None:
    """Declare ``view`` and ``info``."""
    add = add_command(commands, _view, "MODEL").add_argument
    add("-o", "--out", type=Path, metavar="FILE", help="the page (default: MODEL, as .html)")
    add("--components", type=int, metavar="N", help="sliders for shape (default: up to 24)")
    add("--no-open", action="store_true", help="do not open a browser")
    add_command(commands, _info, "MODEL")


def _view(options: Namespace) -> None:
    """Show a model in 3D, in a page that holds no scan and works offline."""
    import webbrowser

    model = lsfm.load_model(options.model)
    path = options.out or options.model.with_suffix(".html")
    lsfm.view(model, path, n_components=options.components)
    print(f"View: {path}")
    if sys.stdout.isatty() and not options.no_open:
        webbrowser.open(path.resolve().as_uri())


def _info(options: Namespace) -> None:
    """Describe a model."""
    from lsfm.report.facts import model_facts

    for name, text in model_facts(lsfm.load_model(options.model)):
        print(f"{name + ':':11} {text}")
