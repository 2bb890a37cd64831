"""Joining the parts of a scene into one mesh."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from lsfm.io.limits import check_counts
from lsfm.mesh import Mesh


class Part(NamedTuple):
    """Triangles with one material. Parts with the same `key` have the same vertices."""

    key: Hashable
    vertices: np.ndarray
    triangles: np.ndarray
    colours: np.ndarray | None = None  # NaN where this part gives none
    uv: np.ndarray | None = None  # per corner
    image_index: int = -1


def joined(parts: Sequence[Part]) -> tuple[Mesh, np.ndarray | None, np.ndarray]:
    """Return the mesh with each vertex once, its UVs per corner, and each triangle's image."""
    blocks = {part.key: part.vertices for part in parts}
    starts = dict(zip(blocks, np.cumsum([0, *map(len, blocks.values())]).tolist()))
    n_vertices = sum(map(len, blocks.values()))
    check_counts(n_vertices, sum(len(part.triangles) for part in parts))
    colours, uv = None, None
    if any(part.colours is not None for part in parts):
        colours = np.full((n_vertices, 3), 0.5)
        for part in parts:
            if part.colours is not None:
                block = colours[starts[part.key] :][: len(part.vertices)]
                np.copyto(block, part.colours, where=np.isfinite(part.colours))
    if any(part.uv is not None for part in parts):
        uv = np.vstack(
            [np.full((len(p.triangles), 3, 2), np.nan) if p.uv is None else p.uv for p in parts]
        )
    triangles = np.vstack([part.triangles + starts[part.key] for part in parts])
    image_index = np.hstack([np.full(len(part.triangles), part.image_index) for part in parts])
    return Mesh(np.vstack(list(blocks.values())), triangles, colours), uv, image_index
