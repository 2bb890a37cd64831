"""Writing OBJ, with a material file and images if there is a texture."""

import hashlib
import itertools
import re
from pathlib import Path

import numpy as np

from lsfm.io.tables import text_rows
from lsfm.io.textures import png_bytes
from lsfm.mesh import Mesh

# An OBJ starts with the digests of its companions, so that the next write knows them for its own.
COMPANION_LINE = "# lsfm companion {}\n"


def obj_files(path: Path, mesh: Mesh) -> dict[Path, bytes]:
    """Return the content of an OBJ file and of its companions, the OBJ last.

    A companion never takes the name of another file, unless that belongs, unedited, to the OBJ
    which is being replaced.
    """
    if mesh.texture is None:
        return {path: obj_bytes(mesh)}
    stem, files, materials = re.sub(r"[\s#\\]", "_", path.stem), {}, []
    for index, image in enumerate(mesh.texture.images):
        picture = _free_path(path, f"{stem}_texture{index or ''}", ".png")
        files[picture] = png_bytes(image)
        materials.append(f"newmtl image{index}\nKd 1 1 1\nKs 0 0 0\nmap_Kd {picture.name}\n")
    if (mesh.texture.image_index < 0).any():
        materials.append("newmtl bare\nKd 0.5 0.5 0.5\n")
    library = _free_path(path, stem, ".mtl")
    files[library] = "\n".join(materials).encode(errors="surrogateescape")
    header = "".join(map(_companion_line, files.values())) + f"mtllib {library.name}\n"
    return files | {path: header.encode(errors="surrogateescape") + obj_bytes(mesh)}


def obj_bytes(mesh: Mesh) -> bytes:
    """Return the vertices, UVs and faces as OBJ text, all in the mesh's own order."""
    if mesh.colours is None:
        text = [text_rows("v %.9g %.9g %.9g", mesh.vertices)]
    else:
        rows = np.hstack([mesh.vertices, mesh.colours])
        text = [text_rows("v %.9g %.9g %.9g %.4f %.4f %.4f", rows)]
    if mesh.texture is None:
        return b"".join([*text, text_rows("f %d %d %d", mesh.triangles + 1)])
    uv = np.nan_to_num(mesh.texture.uv).astype(np.float32, order="C")
    distinct, uv_index = np.unique(uv.view(np.uint64).ravel(), return_inverse=True)
    text.append(text_rows("vt %.7g %.7g", distinct.view(np.float32).reshape(-1, 2)))
    corners = np.dstack([mesh.triangles, uv_index.reshape(-1, 3)]).reshape(-1, 6) + 1
    image_index = mesh.texture.image_index
    starts = np.flatnonzero(np.diff(image_index, prepend=-2))
    for index, run in zip(image_index[starts], np.split(corners, starts[1:])):
        text.append(b"usemtl bare\n" if index < 0 else b"usemtl image%d\n" % index)
        text.append(text_rows("f %d/%d %d/%d %d/%d", run))
    return b"".join(text)


def _companion_line(content: bytes) -> str:
    return COMPANION_LINE.format(hashlib.sha256(content).hexdigest())


def _free_path(obj: Path, stem: str, suffix: str) -> Path:
    header = b""
    if obj.is_file():
        with obj.open("rb") as file:
            header = file.read(1 << 16)
    names = (f"{stem}-{copy}" if copy > 1 else stem for copy in itertools.count(1))
    return next(
        path
        for path in (obj.with_name(name + suffix) for name in names)
        if not path.exists()
        or (path.is_file() and _companion_line(path.read_bytes()).encode() in header)
    )
