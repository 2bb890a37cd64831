"""The formats that trimesh reads well: STL and glTF. What it takes on trust is checked first."""

import io
import json
import re
import urllib.parse
from pathlib import Path, PureWindowsPath
from typing import Any

from lsfm.errors import LsfmError, ReadError
from lsfm.geometry.topology import compact, first_at_same_place
from lsfm.io.limits import check_counts
from lsfm.io.objects import from_trimesh
from lsfm.io.textures import Companions
from lsfm.mesh import Mesh

STL_HEADER_BYTES, STL_FACE_BYTES = 84, 50
COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def read_stl(path: Path, companions: Companions) -> Mesh:
    """Read STL. Its triangles share no vertices, so equal corners are joined as they come."""
    soup = _loaded(_whole_stl(path.read_bytes()), "stl")
    used, triangles = compact(first_at_same_place(soup.vertices)[soup.triangles])
    return Mesh(soup.vertices[used], triangles)


def _whole_stl(content: bytes) -> bytes:
    n_faces = int.from_bytes(content[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
    end = STL_HEADER_BYTES + STL_FACE_BYTES * n_faces
    if b"\0" not in content[:400] and len(content) != end:
        if not re.match(rb"(\xef\xbb\xbf)?\s*solid", content[:400], re.IGNORECASE):
            raise ReadError("it has no STL header")
        if b"endsolid" not in content[-1000:].lower():
            raise ReadError('it is cut short: it does not end in "endsolid"')
        # Only the solid's name can be other than ASCII.
        return content.decode("ascii", "ignore").encode()
    check_counts(0, n_faces)
    if len(content) < end:
        raise ReadError(
            f"it is cut short, or no STL: the header promises {n_faces:,} triangles and "
            f"{max(len(content) - STL_HEADER_BYTES, 0) // STL_FACE_BYTES:,} follow"
        )
    return content[:end]  # some exporters pad the file


def read_gltf(path: Path, companions: Companions) -> Mesh:
    """Read every mesh of a GLB or glTF file into one, each where its node puts it."""
    from trimesh.resolvers import FilePathResolver

    class Resolver(FilePathResolver):
        def get(self, name: str) -> bytes:
            if found := companions.find(urllib.parse.unquote(name)):
                return found.read_bytes()
            raise FileNotFoundError(name)

    content, kind = path.read_bytes(), path.suffix[1:].lower()
    tree = _glb_tree(content) if kind == "glb" else json.loads(content)
    if packed := COMPRESSIONS.intersection(tree.get("extensionsRequired", [])):
        raise ReadError(f"it is compressed by {min(packed)}; export it without compression")
    _check_accessors(tree)
    if lost := _lost(tree.get("buffers", []), companions):
        raise ReadError(f"its data file {lost[0]} was not found")
    mesh = _loaded(content, kind, Resolver(str(path)))
    for name in [] if mesh.texture else _lost(tree.get("images", []), companions):
        mesh = mesh.with_note(f"texture {name} was not found")
    return mesh


def _glb_tree(content: bytes) -> Any:
    if not content.startswith(b"glTF"):
        raise ReadError("it has no GLB header")
    size, tree_size = (int.from_bytes(content[at : at + 4], "little") for at in (8, 12))
    if len(content) < size:
        raise ReadError(
            f"it is cut short: the header promises {size:,} bytes and {len(content):,} follow"
        )
    return json.loads(content[20 : 20 + tree_size])


def _check_accessors(tree: Any) -> None:
    accessors = tree.get("accessors", [])
    # An accessor without a buffer stands for zeros, and trimesh would make them all.
    check_counts(sum(entry["count"] for entry in accessors if "bufferView" not in entry))
    for entry in accessors:
        check_counts(
            *((0, entry["count"] // 3) if entry["type"] == "SCALAR" else (entry["count"], 0))
        )


def _lost(entries: list[dict[str, Any]], companions: Companions) -> list[str]:
    uris = (entry["uri"] for entry in entries if not entry.get("uri", "data:").startswith("data:"))
    names = map(urllib.parse.unquote, uris)
    return [PureWindowsPath(name).name for name in names if not companions.find(name)]


def _loaded(content: bytes, kind: str, resolver: Any = None) -> Mesh:
    import trimesh

    try:
        scene = trimesh.load_scene(io.BytesIO(content), kind, resolver, process=False)
    except MemoryError:
        raise
    except Exception as error:  # trimesh raises whatever its parser tripped over
        raise ReadError(f"it is not a whole {kind.upper()} file ({error!r})") from None
    return from_trimesh(scene)


def exported_bytes(mesh: Mesh, kind: str) -> bytes:
    """Return the mesh's shape as a file of the given kind."""
    import trimesh

    if kind == "stl" and not len(mesh.triangles):
        raise LsfmError("STL cannot hold a point cloud; use .ply")
    file = io.BytesIO()
    trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False).export(file, kind)
    return file.getvalue()
