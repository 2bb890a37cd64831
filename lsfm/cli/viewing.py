"""The commands that describe and show a model."""

from argparse import Namespace
from typing import Any

import lsfm
from lsfm.cli.arguments import add_command


def add_commands(commands: Any) -> None:
    """Declare ``info``."""
    add_command(commands, _info, "MODEL")


def _info(options: Namespace) -> None:
    """Describe a model."""
    model = lsfm.load_model(options.model)
    share = (
        f" ({model.variances.sum() / model.total_variance:.1%} of the variance)"
        if model.total_variance and model.covariance is None
        else ""
    )
    print(f"mesh:   {len(model.mean):,} vertices, {len(model.triangles):,} triangles")
    print(
        f"shape:  {model.n_components} components{share} from {model.n_samples} meshes\n"
        f"size:   {'kept' if model.keeps_size else 'removed'}, unit {model.unit}"
    )
    print("colour:", "none" if model.colour is None else f"{model.colour.n_components} components")
    for name, group in getattr(model, "groups", {}).items():
        print(f"group:  {name}, {group.n_components} components from {group.n_samples} meshes")
