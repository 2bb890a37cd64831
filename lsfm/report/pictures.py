"""Small pictures of scans, registrations and models."""

import io

import numpy as np
from PIL import Image, ImageDraw

from lsfm import scheme
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths
from lsfm.geometry.surface import Surface
from lsfm.landmark.framing import FACE_CENTRE
from lsfm.landmark.search import bounds
from lsfm.mesh import Mesh
from lsfm.render.camera import Camera, turn
from lsfm.render.view import View
from lsfm.template import face_frame

PIXELS = 224
SHEET_COLUMNS, SHEET_SIZE = 8, 48
BACKGROUND, CLAY, FILLED = (0.14, 0.14, 0.16), (0.88, 0.84, 0.8), (0.35, 0.6, 0.95)
TRUSTED, DOUBTFUL = (0, 150, 60), (230, 30, 30)
LIGHT = np.array([0.3, 0.45, 0.84])


def camera_on(mesh: Mesh, yaw: float = 0, pixels: int = PIXELS) -> Camera:
    """Return a camera on the face if the mesh has its 68 landmarks, or else on the whole mesh."""
    if (frame := face_frame(mesh.landmarks)) is not None:
        return Camera(
            turn(yaw) @ frame.rotation.T,
            frame(FACE_CENTRE + np.array([0, 12, -25])),
            205 * frame.scale,
            pixels,
        )
    centre, radius, normal = bounds(clean(mesh))
    x, y, z = normal if lengths(normal) > 0.15 else (0, 0, 1)
    facing = turn(yaw + np.degrees(np.arctan2(x, z)), np.degrees(np.arctan2(y, np.hypot(x, z))))
    return Camera(facing, centre, 2.1 * radius, pixels)


def lit(view: View, colours: np.ndarray | None = None, relief: float = 0.8) -> np.ndarray:
    """Return a view as RGB of uint8, in clay wherever the image `colours` has none."""
    paint = np.array(CLAY) if colours is None else np.where(np.isnan(colours), CLAY, colours)
    light = 1 - relief + relief * np.maximum(view.normals @ LIGHT, 0)
    image = np.where((view.places.triangle >= 0)[..., None], paint * light[..., None], BACKGROUND)
    return (255 * np.clip(image, 0, 1)).astype(np.uint8)


def mesh_picture(
    mesh: Mesh, camera: Camera, colours: np.ndarray | None = None, relief: float = 0.8
) -> np.ndarray:
    """Return a picture of a well-formed mesh, in clay or in the given colours per vertex."""
    view = View(Surface(mesh.vertices, mesh.triangles), camera)
    return lit(view, None if colours is None else view.surface.at(view.places, colours), relief)


def landmark_picture(mesh: Mesh, pixels: int = PIXELS) -> np.ndarray:
    """Return a scan with its landmarks: green where they are trusted, red where not."""
    assert mesh.landmarks is not None
    scan, camera = clean(mesh), camera_on(mesh, pixels=pixels)
    view = View(scan.surface, camera)
    image = Image.fromarray(
        lit(view, scan.colours_at(view.places), 0.5) if mesh.has_colour else lit(view)
    )
    draw = ImageDraw.Draw(image)
    for number, (x, y, _) in enumerate(camera.project(mesh.landmarks)):
        is_outline = len(mesh.landmarks) == scheme.N_LANDMARKS and number in scheme.JAW
        is_sure = mesh.confidence is None or mesh.confidence[number] > (0.1 if is_outline else 0.4)
        if np.isfinite(x + y):
            draw.ellipse(
                [x - 0.9, y - 0.9, x + 1.9, y + 1.9], fill=TRUSTED if is_sure else DOUBTFUL
            )
    return np.asarray(image)


def registration_picture(mesh: Mesh, pixels: int = PIXELS) -> np.ndarray:
    """Return a registered mesh from the front and the side, blue where it was filled in."""
    scan = clean(mesh)
    colours = None if mesh.observed is None else np.where(mesh.observed[:, None], CLAY, FILLED)
    views = [View(scan.surface, camera_on(mesh, yaw, pixels)) for yaw in (0, -60)]
    return np.hstack(
        [lit(v, None if colours is None else v.surface.at(v.places, colours)) for v in views]
    )


def contact_sheet(tiles: list[tuple[str, bytes]]) -> np.ndarray:
    """Return encoded pictures in a grid, each over its caption."""
    height, columns = PIXELS + 18, min(len(tiles), SHEET_COLUMNS)
    sheet = Image.new("RGB", (PIXELS * columns, height * -(-len(tiles) // columns)), "white")
    for index, (caption, content) in enumerate(tiles):
        left, top = PIXELS * (index % columns), height * (index // columns)
        tile = Image.open(io.BytesIO(content))
        tile.thumbnail((PIXELS, PIXELS))
        sheet.paste(tile, (left, top))
        text = caption[-32:].encode(errors="replace").decode()
        ImageDraw.Draw(sheet).text((left + 4, top + PIXELS + 1), text, "black", font_size=12)
    return np.asarray(sheet)


def jpeg_bytes(image: np.ndarray) -> bytes:
    """Return a picture as JPEG."""
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=85, subsampling=0)
    return file.getvalue()
