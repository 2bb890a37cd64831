"""The mesh and its texture."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lsfm.display import Displayed
from lsfm.errors import LsfmError


def frozen(values: ArrayLike, dtype: DTypeLike) -> np.ndarray:
    """Return the values as a read-only array that no other reference can write to."""
    if (
        isinstance(values, np.ndarray)
        and values.dtype == dtype
        and values.flags.owndata
        and values.flags.c_contiguous
        and not values.flags.writeable
    ):
        return values
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


_NO_TRIANGLES = frozen(np.empty((0, 3)), np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class Texture:
    """Images wrapped on a mesh.

    Attributes
    ----------
    images : tuple of ndarray of uint8, each of shape (height, width, 3)
    uv : ndarray, shape (n_triangles, 3, 2)
        Where each corner lies in its image, from 0 to 1, with the origin at the bottom left.
    image_index : ndarray of int, shape (n_triangles,)
        Each triangle's image, or -1 if it has none.
    """

    images: tuple[np.ndarray, ...]
    uv: np.ndarray
    image_index: np.ndarray

    def __repr__(self) -> str:
        sizes = ", ".join(f"{image.shape[1]}x{image.shape[0]}" for image in self.images)
        return f"Texture({sizes})"


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Mesh(Displayed):
    """An immutable triangle mesh or point cloud, with what is known about it.

    Parameters
    ----------
    vertices : array_like, shape (n_vertices, 3)
    triangles : array_like of int, shape (n_triangles, 3), optional
        Vertex indices from 0. Leave them out for a point cloud.
    colours : array_like, shape (n_vertices, 3), optional
        Red, green and blue from 0 to 1.
    texture : Texture, optional
    landmarks : array_like, shape (n_landmarks, 3), optional
        In the frame and unit of the vertices. A missing point is a row of NaN.
    confidence : array_like, shape (n_landmarks,), optional
        How far to trust each landmark, from 0 to 1. Without it, all are trusted fully.
    observed : array_like of bool, shape (n_vertices,), optional
        After registration: False where the scan had no surface and the vertex was filled in.
    unit : str, optional
        ``"mm"``, ``"cm"``, ``"m"``, ``"inch"``, ``"um"``, or ``"unknown"`` for an arbitrary scale.
        None means that nobody has looked yet.
    id : str, optional
    metadata : mapping, optional
        Anything about the subject, such as age.
    measures : mapping, optional
        What steps found out, such as ``surface_mm``. Each entry is a column of ``scans.csv``.
    """

    vertices: np.ndarray
    triangles: np.ndarray
    colours: np.ndarray | None
    texture: Texture | None
    landmarks: np.ndarray | None
    confidence: np.ndarray | None
    observed: np.ndarray | None
    unit: str | None
    id: str | None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    measures: Mapping[str, Any] = field(default_factory=dict)

    def __init__(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike | None = None,
        colours: ArrayLike | None = None,
        *,
        texture: Texture | None = None,
        landmarks: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        observed: ArrayLike | None = None,
        unit: str | None = None,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        measures: Mapping[str, Any] | None = None,
    ) -> None:
        points = _shaped("vertices", vertices, np.float64, (None, 3))
        assert points is not None
        corners = np.asarray([] if triangles is None else triangles)
        if corners.size == 0:
            corners = _NO_TRIANGLES
        elif corners.min() < 0 or corners.max() >= len(points):
            bad = corners.min() if corners.min() < 0 else corners.max()
            raise LsfmError(f"a triangle uses vertex {bad}, but there are {len(points)} vertices")
        marks = _shaped("landmarks", landmarks, np.float64, (None, 3))
        tints = _shaped("colours", colours, np.float32, (len(points), 3))
        if tints is not None and tints.size and tints.max() > 1.001:
            raise LsfmError(f"colours run from 0 to 1, but one is {tints.max():g}")
        if texture is not None and len(texture.uv) != len(corners):
            raise LsfmError(f"the texture covers {len(texture.uv)} triangles, not {len(corners)}")
        self.__dict__.update(
            vertices=points,
            triangles=_shaped("triangles", corners, np.int32, (None, 3)),
            colours=tints,
            texture=texture,
            landmarks=marks,
            confidence=None
            if marks is None
            else _shaped("confidence", confidence, np.float64, (len(marks),)),
            observed=_shaped("observed", observed, np.bool_, (len(points),)),
            unit=unit,
            id=id,
            metadata=dict(metadata or {}),
            measures=dict(measures or {}),
        )

    def replace(self, **changes: Any) -> Mesh:
        """Return a copy with the named fields changed. New landmarks drop the old confidence."""
        if "landmarks" in changes:
            changes.setdefault("confidence", None)
        return dataclasses.replace(self, **changes)

    def with_measures(self, **measures: Any) -> Mesh:
        """Return a copy with more `measures`."""
        return self.replace(measures={**self.measures, **measures})

    def with_note(self, note: str) -> Mesh:
        """Return a copy with a remark for the user added to ``measures["note"]``."""
        return self.with_measures(note="; ".join(filter(None, [self.measures.get("note"), note])))

    @property
    def has_colour(self) -> bool:
        """Whether there are colours per vertex or a texture."""
        return self.colours is not None or self.texture is not None

    def __setstate__(self, state: dict[str, Any]) -> None:
        Mesh.__init__(self, **state)  # arrays come back from another process writable

    def __repr__(self) -> str:
        facts = [repr(self.id)] if self.id else []
        facts += [f"{len(self.vertices):,} vertices", f"{len(self.triangles):,} triangles"]
        facts += ["colour"] if self.has_colour else []
        facts += [] if self.landmarks is None else [f"{len(self.landmarks)} landmarks"]
        return f"Mesh({', '.join(facts)})"


def _shaped(
    name: str, values: ArrayLike | None, dtype: DTypeLike, shape: tuple[int | None, ...]
) -> np.ndarray | None:
    if values is None:
        return None
    array = frozen(values, dtype)
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape)):
        wanted = ", ".join("n" if n is None else str(n) for n in shape)
        raise LsfmError(f"{name} must have shape ({wanted}), not {array.shape}")
    return array
