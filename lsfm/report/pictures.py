"""Small pictures of scans, registrations and models."""

import io

import numpy as np
from PIL import Image, ImageDraw

from lsfm import scheme
from lsfm.errors import LsfmError
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import centroid_size
from lsfm.geometry.surface import Surface
from lsfm.landmark.framing import FACE_CENTRE
from lsfm.landmark.search import OPEN, RADII_IN_VIEW, bulk_of
from lsfm.mesh import Mesh
from lsfm.render.camera import Camera, turn
from lsfm.render.view import View
from lsfm.report.ramp import ramp
from lsfm.template import face_frame
from lsfm.units import millimetres

PIXELS = 208
SHEET_COLUMNS, SHEET_SIZE = 8, 48
BACKGROUND, CLAY, FILLED = (32, 34, 40), (0.88, 0.84, 0.8), (0.35, 0.6, 0.95)
TRUSTED, DOUBTFUL = (0, 150, 60), (230, 30, 30)
LIGHT = np.array([0.3, 0.45, 0.84])
SOFT = 0.55  # the relief under a colour, which full shading would hide
FAR = 0.012  # of a mesh's size, where the colours of a distance end: 1 mm on a face
ROUND_MM = np.outer(10.0 ** np.arange(-4, 4), [1, 2, 5]).ravel()


def camera_on(mesh: Mesh, yaw: float = 0, pixels: int = PIXELS, zoom: float = 1) -> Camera:
    """Return a camera on the face if the mesh has its 68 landmarks, or else on the whole mesh."""
    if (frame := face_frame(mesh.landmarks)) is not None:
        return Camera(
            turn(yaw) @ frame.rotation.T,
            frame(FACE_CENTRE + np.array([0, 12, -25])),
            205 * frame.scale / zoom,
            pixels,
        )
    try:
        centre, radius, normal, _ = bulk_of(clean(mesh))
    except LsfmError:  # a few bare points
        centre, normal = mesh.vertices.mean(axis=0), np.zeros(3)
        radius = float(lengths(mesh.vertices - centre).max()) or 1.0
    x, y, z = normal if lengths(normal) > OPEN else (0, 0, 1)
    facing = turn(yaw + np.degrees(np.arctan2(x, z)), np.degrees(np.arctan2(y, np.hypot(x, z))))
    return Camera(facing, centre, RADII_IN_VIEW * radius / zoom, pixels)


def lit(view: View, colours: np.ndarray | None = None, relief: float = 0.8) -> np.ndarray:
    """Return a view as RGB of uint8, in clay wherever the image `colours` has none."""
    seen = np.flatnonzero(view.places.triangle >= 0)
    paint = np.array(CLAY) if colours is None else colours.reshape(-1, 3).take(seen, axis=0)
    light = 255 * (1 - relief + relief * np.maximum(view.normals.reshape(-1, 3) @ LIGHT, 0)[seen])
    image = np.tile(np.array(BACKGROUND, np.uint8), (view.places.triangle.size, 1))
    image[seen] = (np.where(np.isnan(paint), CLAY, paint) * light[:, None]).clip(0, 255)
    return image.reshape(view.normals.shape)


def painted(view: View, colours: np.ndarray | None, relief: float = 0.8) -> np.ndarray:
    """Return a view in colours per vertex, shape (n_vertices, 3); in clay if there are none."""
    return (
        lit(view) if colours is None else lit(view, view.surface.at(view.places, colours), relief)
    )


def view_of(mesh: Mesh, yaw: float = 0, pixels: int = PIXELS) -> View:
    """Return a view of a well-formed mesh."""
    return View(Surface(mesh.vertices, mesh.triangles), camera_on(mesh, yaw, pixels))


def mesh_picture(mesh: Mesh, camera: Camera, colours: np.ndarray | None = None) -> np.ndarray:
    """Return a picture of a well-formed mesh, in clay or in the given colours per vertex."""
    return painted(View(Surface(mesh.vertices, mesh.triangles), camera), colours)


def scan_picture(
    mesh: Mesh, pixels: int = PIXELS, yaw: float = 0, *, with_landmarks: bool = True
) -> np.ndarray:
    """Return any mesh in its own colours, with landmarks: green where trusted, red where not."""
    scan, camera = clean(mesh), camera_on(mesh, yaw, pixels)
    view = View(scan.surface, camera)
    picture = lit(view, scan.colours_at(view.places), 0.5) if mesh.has_colour else lit(view)
    if mesh.landmarks is None or not with_landmarks:
        return picture
    return dotted(picture, camera.project(mesh.landmarks)[:, :2], mesh.confidence)


def dotted(
    picture: np.ndarray, points: np.ndarray, confidence: np.ndarray | None = None
) -> np.ndarray:
    """Return a picture with landmarks at columns and rows, shape (n, 2)."""
    draw = ImageDraw.Draw(image := Image.fromarray(picture))
    for number, (x, y) in enumerate(points):
        is_outline = len(points) == scheme.N_LANDMARKS and number in scheme.JAW
        is_sure = confidence is None or confidence[number] > (0.1 if is_outline else 0.4)
        if np.isfinite(x + y):
            draw.ellipse(
                [x - 0.9, y - 0.9, x + 1.9, y + 1.9], fill=TRUSTED if is_sure else DOUBTFUL
            )
    return np.asarray(image)


def filled_picture(view: View, observed: np.ndarray | None) -> np.ndarray:
    """Return a view of a registered mesh in clay, blue where it was filled in."""
    return painted(view, None if observed is None else np.where(observed[:, None], CLAY, FILLED))


def far_distance(mesh: Mesh, times: float = 1) -> tuple[float, str]:
    """Return a round distance that is a large error on a mesh, in its unit, and words for a key."""
    far, to_mm = times * FAR * centroid_size(mesh.vertices), millimetres(mesh.unit)
    if not np.isfinite(to_mm):
        return far, f"0 to {times * FAR:.1%} of size"
    limit = ROUND_MM[np.abs(np.log(ROUND_MM / (far * to_mm))).argmin()]
    return limit / to_mm, f"0 to {limit:g} mm"


def ramp_picture(view: View, shares: np.ndarray, key: str | None = None) -> np.ndarray:
    """Return a view coloured by a number from 0 to 1 at each pixel, blue for NaN."""
    palette = np.vstack([ramp(np.linspace(0, 1, 256)), FILLED])
    picture = lit(view, palette[np.nan_to_num(255 * shares.clip(0, 1), nan=256).astype(int)], SOFT)
    if key is None:
        return picture
    picture[-9:-5, 6:54] = 255 * ramp(np.linspace(0, 1, 48))
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text((6, len(picture) - 24), key, (225, 225, 230), font_size=12)
    return np.asarray(image)


def contact_sheet(tiles: list[tuple[str, bytes]]) -> np.ndarray:
    """Return encoded pictures in a grid, each over its caption."""
    height, columns = PIXELS + 18, min(len(tiles), SHEET_COLUMNS)
    sheet = Image.new("RGB", (PIXELS * columns, height * -(-len(tiles) // columns)), "white")
    for index, (caption, content) in enumerate(tiles):
        left, top = PIXELS * (index % columns), height * (index // columns)
        tile: Image.Image = Image.open(io.BytesIO(content))
        if tile.width == 3 * tile.height:  # a scan that was also registered: take its landmarks
            tile = tile.crop((0, 0, tile.height, tile.height))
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
