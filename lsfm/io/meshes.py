"""Reading and writing meshes, one file or a folder at a time."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

from lsfm.errors import LsfmError, ReadError
from lsfm.geometry.colour import vertex_colours
from lsfm.io.files import PathLike, write_whole
from lsfm.io.glb_writer import glb_bytes
from lsfm.io.limits import MAX_MESH_BYTES, other_kind, reading
from lsfm.io.obj import read_obj
from lsfm.io.obj_writer import obj_bytes, obj_files
from lsfm.io.objects import from_foreign_mesh, is_foreign_mesh
from lsfm.io.off import read_off, read_xyz
from lsfm.io.ply import ply_bytes, read_ply
from lsfm.io.textures import Companions
from lsfm.io.via_trimesh import exported_bytes, read_gltf, read_stl
from lsfm.io.vrml import read_vrml
from lsfm.io.vtk import read_vtk
from lsfm.io.vtp import read_vtp
from lsfm.mesh import Mesh

READERS: dict[str, Callable[[Path, Companions], Mesh]] = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    ".off": read_off,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".wrl": read_vrml,
    ".wrz": read_vrml,
    ".vtk": read_vtk,
    ".vtp": read_vtp,
    ".xyz": read_xyz,
}
WRITTEN_KINDS = ("ply", "obj", "glb", "stl", "off")
RUN_FOLDER_MARK = ".lsfm"  # a folder that holds this is lsfm's own output
RESULT_FOLDERS = ("registered", "fitted", "frontal", "transferred")


@dataclass(frozen=True)
class MeshFile:
    """A mesh that has not been read yet, and the folder that its textures must lie in."""

    path: Path
    id: str
    root: Path | None = None

    def read(self, companions: Companions | None = None) -> Mesh:
        """Read it; `companions` then lists the other files that were used."""
        suffix = self.path.suffix.lower()
        kind = "VRML" if suffix in (".wrl", ".wrz") else suffix[1:].upper()
        with reading(self.path, kind, MAX_MESH_BYTES):
            if suffix not in READERS:
                raise ReadError(f"lsfm reads meshes that end in {', '.join(READERS)}")
            if kind != "STL" and other_kind(self.path, kind):  # binary STL may start with anything
                raise ReadError(f"it is not {kind}")
            mesh = READERS[suffix](self.path, companions or Companions(self.path, self.root))
            if not len(mesh.vertices):
                raise ReadError(f"it holds no vertices in {kind} format")
        return mesh.replace(id=self.id)


class MeshFolder(Sequence[Mesh]):
    """The meshes below a folder, each read when it is asked for. See `read_meshes`.

    Attributes
    ----------
    files : list of MeshFile
    """

    def __init__(self, files: list[MeshFile]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    @overload
    def __getitem__(self, index: int) -> Mesh: ...
    @overload
    def __getitem__(self, index: slice) -> MeshFolder: ...
    def __getitem__(self, index: int | slice) -> Mesh | MeshFolder:
        return (
            MeshFolder(self.files[index]) if isinstance(index, slice) else self.files[index].read()
        )

    def __repr__(self) -> str:
        return f"MeshFolder({len(self)} meshes)"


def read_mesh(path: PathLike) -> Mesh:
    """Read a mesh or a point cloud, keeping the count and order of its vertices.

    The suffix tells the format: OBJ, PLY, STL, OFF, GLB, glTF, VRML (``.wrl``), VTK, VTP or XYZ.

    Returns
    -------
    Mesh
        Its `id` is the file's name without the suffix. If a texture could not be used,
        ``measures["note"]`` says why.

    Raises
    ------
    ReadError
        With the file's name and the cause.
    """
    return MeshFile(Path(path), Path(path).stem).read()


def as_mesh(mesh: Any) -> Mesh:
    """Return what a user passed for a mesh as a `Mesh`: a path, or a mesh of trimesh or menpo."""
    if isinstance(mesh, Mesh):
        return mesh
    if isinstance(mesh, str | os.PathLike):
        return read_mesh(mesh)
    if is_foreign_mesh(mesh):
        return from_foreign_mesh(mesh)
    raise LsfmError(
        f"give a Mesh, a trimesh or menpo mesh, or a path, and not a {type(mesh).__name__}"
    )


def read_meshes(folder: PathLike) -> MeshFolder:
    """List the meshes in a folder and the folders below it, without reading any yet.

    Other files, hidden files and lsfm's own run folders are passed over.

    Returns
    -------
    MeshFolder
        A sequence of meshes in order of `id`, which is the path below `folder` without its
        suffix. Files that differ only in their suffix keep it.
    """
    root = Path(folder)
    if not root.is_dir():
        raise ReadError(f"{root} is not a folder")
    return MeshFolder([MeshFile(path, id, root) for id, path in list_files(root, READERS)])


def list_files(root: Path, suffixes: Collection[str]) -> list[tuple[str, Path]]:
    """Return the ID and path of each file with such a suffix, by the rules of `read_meshes`."""
    paths = sorted(_paths_below(root, suffixes))
    stems = [path.relative_to(root).with_suffix("").as_posix() for path in paths]
    uses = Counter(stem.casefold() for stem in stems)
    ids = [s if uses[s.casefold()] == 1 else s + path.suffix for s, path in zip(stems, paths)]
    return sorted(zip(ids, paths))


def _paths_below(root: Path, suffixes: Collection[str]) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(root, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited or (RUN_FOLDER_MARK in folders and here != root):
            folders.clear()
            continue
        visited.add(here.resolve())
        own = RESULT_FOLDERS if RUN_FOLDER_MARK in folders else ()
        folders[:] = sorted(
            f for f in folders if not f.startswith((".", "__MACOSX")) and f not in own
        )
        for name in names:
            if not name.startswith(".") and Path(name).suffix.lower() in suffixes:
                yield here / name


def write_mesh(path: PathLike, mesh: Mesh) -> None:
    """Write a mesh as PLY, OBJ, GLB, STL or OFF, by the suffix of `path`.

    GLB holds a texture itself. OBJ puts it beside itself, as ``NAME.mtl`` and ``NAME_texture.png``,
    with a number added if another file has that name. PLY turns it into colours per vertex, and
    is alone in holding `observed`. STL and OFF hold no colour.

    Parameters
    ----------
    path : path
    mesh : Mesh
        Its vertices are written as they are, in their own unit.
    """
    for file, content in mesh_files(path, mesh).items():
        write_whole(file, content)


def mesh_files(path: PathLike, mesh: Mesh) -> dict[Path, bytes]:
    """Return the files that `write_mesh` would write, with their content."""
    path, kind = Path(path), Path(path).suffix[1:].lower()
    if kind not in WRITTEN_KINDS:
        raise LsfmError(f"cannot write {path.name}: use .{', .'.join(WRITTEN_KINDS)}")
    mesh = as_mesh(mesh)
    return obj_files(path, mesh) if kind == "obj" else {path: mesh_bytes(mesh, kind)}


def mesh_bytes(mesh: Mesh, kind: str) -> bytes:
    """Return a mesh as one file. Only GLB keeps a texture; elsewhere it colours the vertices."""
    if kind == "glb":
        return glb_bytes(mesh)
    if kind in ("stl", "off"):
        return exported_bytes(mesh, kind)
    mesh = mesh.replace(colours=vertex_colours(mesh), texture=None)
    return ply_bytes(mesh) if kind == "ply" else obj_bytes(mesh)
