"""Finding and decoding the files that a mesh names."""

import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from lsfm.io.limits import DAMAGE
from lsfm.mesh import Mesh, Texture

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".tga", ".webp")
# A file's name is bytes, and an old exporter spells an accent as one byte of Latin-1.
LATIN_LETTERS = {0xDC00 + byte: byte for byte in range(0xA0, 0x100)}


@dataclass(frozen=True, eq=False)
class Inline:
    """An image that the mesh file holds itself: uint8 of shape (height, width, 3)."""

    pixels: np.ndarray


class Companions:
    """The files that belong to a mesh. None is ever taken from outside the folder being read.

    Attributes
    ----------
    consulted : list of Path
        Every file that was handed out or looked for in vain.
    """

    def __init__(self, mesh_path: Path, root: Path | None = None) -> None:
        self.mesh_path = mesh_path
        self.root = (root or mesh_path.parent).resolve()
        self.consulted: list[Path] = []

    def find(self, name: str, beside: Path | None = None) -> Path | None:
        """Return the file that a name from another computer means: as written, or lying beside."""
        folder = (beside or self.mesh_path).parent
        written = PureWindowsPath(name.strip().strip('"'))  # splits at both kinds of slash
        for parts in ([] if written.anchor else [written.parts]) + [(written.name,)]:
            path = self._descend(folder, parts)
            if path and path.is_file() and path.resolve().is_relative_to(self.root):
                self.consulted.append(path)
                return path
        self.consulted.append(folder / written.name)
        if not written.anchor and len(written.parts) > 1 and ".." not in written.parts:
            self.consulted.append(folder.joinpath(*written.parts))
        return None

    def namesake_image(self) -> Path | None:
        """Return the image that has the mesh's own name."""
        for suffix in (*IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES)):
            if self.mesh_path.with_suffix(suffix).is_file():
                return self.find(self.mesh_path.stem + suffix)
        self.consulted += map(self.mesh_path.with_suffix, IMAGE_SUFFIXES)
        return None

    @staticmethod
    def _descend(path: Path, parts: tuple[str, ...]) -> Path | None:
        for part in parts:
            try:
                if not (path / part).exists():
                    part = next(p.name for p in path.iterdir() if _folded(p.name) == _folded(part))
            except (OSError, StopIteration, ValueError):
                return None
            path = path / part
        return path


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.translate(LATIN_LETTERS)).casefold()


def rgb_pixels(image: object) -> np.ndarray:
    """Return a Pillow image of any mode as uint8 of shape (height, width, 3)."""
    from PIL import Image

    assert isinstance(image, Image.Image)
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale
        return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def png_bytes(image: np.ndarray) -> bytes:
    """Return uint8 of shape (height, width, 3) as PNG."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", compress_level=2)  # the default is thrice as slow
    return file.getvalue()


def textured(
    mesh: Mesh,
    uv: np.ndarray | None,
    images: Sequence[str | Path | Inline | None],
    image_index: np.ndarray,
    companions: Companions,
) -> Mesh:
    """Return the mesh with its texture, or with a note that says why it has none.

    Parameters
    ----------
    uv : ndarray, shape (n_triangles, 3, 2), or None
        NaN for a corner that has none.
    images : list
        An image that was found, as a path or `Inline`; the name of one that was not; or None.
    image_index : ndarray of int, shape (n_triangles,)
        Into `images`.
    """
    from PIL import Image

    if not any(images) and (namesake := companions.namesake_image()):
        images, image_index = [namesake], np.zeros_like(image_index)
    if not any(images):
        return mesh
    has_uv = False if uv is None else np.isfinite(uv.reshape(-1, 6) @ np.ones(6))
    if uv is None or not np.any(has_uv):
        return mesh if mesh.has_colour else mesh.with_note("no UVs, so the image was not used")
    decoded: dict[Path | Inline, np.ndarray] = {}
    for image in dict.fromkeys(images):
        if isinstance(image, str):
            mesh = mesh.with_note(f"texture {PureWindowsPath(image).name} was not found")
        elif isinstance(image, Inline):
            decoded[image] = image.pixels
        elif image is not None:
            try:
                with Image.open(image) as opened:
                    decoded[image] = rgb_pixels(opened)
            except Image.DecompressionBombError:
                mesh = mesh.with_note(f"texture {image.name} has too many pixels")
            except (OSError, *DAMAGE):
                mesh = mesh.with_note(f"texture {image.name} cannot be decoded")
    if not decoded:
        return mesh
    slot: dict[object, int] = {image: index for index, image in enumerate(decoded)}
    slots = np.array([slot.get(image, -1) for image in images] + [-1])
    named = has_uv & (image_index >= 0) & (image_index < len(images))
    return mesh.replace(
        texture=Texture(tuple(decoded.values()), uv, slots[np.where(named, image_index, -1)])
    )
