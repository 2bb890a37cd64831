"""Make the bundled templates and the head's landmarks from lsfm/data/head.npz.

pip install libigl pymeshlab
python scripts/make_template.py
"""

import igl
import numpy as np
import pymeshlab
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from lsfm import scheme
from lsfm.geometry.laplacian import fill_unknown, graph_laplacian
from lsfm.geometry.measure import dot_rows, sphere_directions, vertex_areas
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import compact, triangle_neighbours, unique_edges, wind_pieces
from lsfm.simulate.head import PARTS, load_head
from lsfm.template import DATA

RESOLUTIONS = {"low": 3_400, "medium": 13_300, "high": 53_000}

# The left half of the scheme on the mean head, in millimetres, model-labelled from renders.
FROM_THE_FRONT = {  # x, y
    22: (10, 15.5), 23: (21, 18.5), 24: (33, 19.5), 25: (44, 17), 26: (52.5, 11),
    27: (0, 1), 28: (0, -11), 29: (0, -23), 30: (0, -34.5),
    33: (0, -47), 34: (6.5, -46.3), 35: (12.5, -45),
    42: (17, -4), 43: (25.3, 2.6), 44: (34.5, 2.9), 45: (41.7, -1.2), 46: (34.5, -5.4),
    47: (25.3, -5.6), 51: (0, -59.5), 52: (6, -58.7), 53: (13.5, -62.3), 54: (21.5, -67.9),
    55: (14.5, -73.2), 56: (7, -75.7), 57: (0, -76.2),
    62: (0, -66.3), 63: (7, -65.9), 64: (19.3, -66.9), 65: (7, -67.6), 66: (0, -68.1),
    8: (0, -99), 9: (16, -97),
}  # fmt: skip
FROM_THE_SIDE = {  # z, y
    10: (-3, -91), 11: (-17, -84), 12: (-29, -74), 13: (-39, -60), 14: (-45, -43),
    15: (-48, -24), 16: (-49, -5),
}  # fmt: skip

# The template ends at three planes, each a point and an inward normal: before the ears, below
# the usual hairline, and under the jaw line. Nothing pins the skin on the throat, and many
# scanners miss it.
LIMITS = [((0, 0, -54), (0, 0, 1)), ((0, 70, 5), (0, -0.8, 0.6)), ((0, -105, -11), (0, 0.75, 0.66))]
GROOVE_WIDTH = 2.0
HIDDEN = 0.27  # share of the sky below which a scanner sees nothing


def place_landmarks(skin):
    points = np.zeros((scheme.N_LANDMARKS, 3))
    front = [(x, y, 200) for x, y in FROM_THE_FRONT.values()]
    side = [(200, y, z) for z, y in FROM_THE_SIDE.values()]
    points[list(FROM_THE_FRONT)] = skin.at(skin.cast(np.array(front), np.array([0, 0, -1])))
    points[list(FROM_THE_SIDE)] = skin.at(skin.cast(np.array(side), np.array([-1, 0, 0])))
    left = [*FROM_THE_FRONT, *FROM_THE_SIDE]
    points[scheme.MIRROR[left]] = points[left] * [-1, 1, 1]
    return points


def openness(whole, points, normals):
    sky = sphere_directions(160)[:80]
    seen = [whole.cast(points + 0.02 * normals, direction, 60).triangle < 0 for direction in sky]
    return np.mean(seen, axis=0)


def largest_piece(vertices, triangles):
    triangles = triangles.astype(np.int32)
    piece = wind_pieces(triangles, triangle_neighbours(triangles, len(vertices)))[0]
    used, triangles = compact(triangles[piece == np.bincount(piece).argmax()])
    return vertices[used], triangles


def cut(vertices, triangles, field):
    """Keep the part of the mesh where the field is positive."""
    edges = unique_edges(triangles)[0]
    inner, outer = np.vstack([edges, edges[:, ::-1]]).T
    crossing = (field[inner] > 0) & (field[outer] <= 0)
    inner, outer = inner[crossing], outer[crossing]
    along = field[inner] / (field[inner] - field[outer])
    on_contour = np.zeros_like(vertices)
    np.add.at(
        on_contour, outer, vertices[inner] + along[:, None] * (vertices[outer] - vertices[inner])
    )
    count = np.bincount(outer, minlength=len(vertices))[:, None]
    vertices = np.where(count > 0, on_contour / np.maximum(count, 1), vertices)
    return largest_piece(vertices, triangles[(field[triangles] > 0).any(axis=1)])


def left_half(head, skin):
    """Return the left half of the face with the eye closed over, and nostril and mouth open."""
    eyeballs = Surface(skin.vertices, head.triangles[head.part == PARTS.index("eyes")])
    used, triangles = compact(
        skin.triangles[(skin.vertices[skin.triangles, 0] > -1e-3).all(axis=1)]
    )
    vertices, normals = skin.vertices[used], skin.normals[used]
    x, y, z = vertices.T
    central = (x < 50) & (y > -96) & (y < 25) & (z > -50)
    sky = np.ones(len(vertices))
    sky[central] = openness(head.mean, vertices[central], normals[central])
    laplacian = graph_laplacian(triangles, len(vertices))
    for _ in range(6):
        sky -= 0.5 * (laplacian @ sky) / laplacian.diagonal()
    sky -= 0.24 * np.exp(
        -((((x - 9.5) / 5.5) ** 2 + ((y + 41) / 4.5) ** 2 + ((z - 26) / 7.5) ** 2) ** 2)
    )  # real nostrils are wider
    open_skin = np.flatnonzero(sky > HIDDEN)
    piece = connected_components(laplacian[open_skin][:, open_skin])[1]
    outside = np.isin(np.arange(len(vertices)), open_skin[piece == np.bincount(piece).argmax()])
    in_eye = ~outside & (y > -22) & (x > 10)
    vertices = fill_unknown(laplacian, vertices, ~in_eye)
    ball = eyeballs.at(eyeballs.cast(vertices[in_eye] + [0, 0, 50], np.array([0, 0, -1])))
    vertices[in_eye, 2] = np.fmax(vertices[in_eye, 2], ball[:, 2])
    inside = [dot_rows(vertices - point, np.array(normal)) for point, normal in LIMITS]
    within = -9 * logsumexp(-np.array(inside) / 9, axis=0) + 2
    visible = np.where(outside | in_eye, abs(sky - HIDDEN), -abs(sky - HIDDEN))
    return shallow_lips(*cut(vertices, triangles, np.minimum(within, 100 * visible)))


def shallow_lips(vertices, triangles):
    """Let the lips meet in a shallow groove, as they do in scans."""
    x, y, z = vertices.T
    above = y - np.interp(x, [0, 12, 23], [-67.1, -66.5, -68.2])
    near = np.flatnonzero((np.abs(above) < GROOVE_WIDTH) & (x < 23) & (z > 5))
    flank = vertices[near] + np.outer(
        np.copysign(GROOVE_WIDTH, above[near]) - above[near], [0, 1, 0]
    )
    surface = Surface(vertices, triangles)
    flank_z = surface.at(surface.cast(flank + np.array([1e-3, 0, 40]), np.array([0, 0, -1])))[:, 2]
    vertices[near, 2] = np.fmax(z[near], flank_z - 0.8 * (GROOVE_WIDTH - np.abs(above[near])))
    return vertices, triangles


def remeshed(vertices, triangles, count):
    """Return the whole face, mirror-symmetric, in about `count` evenly spaced vertices."""
    edge = np.sqrt(2 * vertex_areas(vertices, triangles).sum() / count / 0.866)
    for _ in range(3):
        meshes = pymeshlab.MeshSet()
        meshes.add_mesh(pymeshlab.Mesh(vertices, triangles))
        meshes.meshing_isotropic_explicit_remeshing(
            iterations=12, targetlen=pymeshlab.PureValue(edge), featuredeg=180, checksurfdist=False
        )
        half, faces = largest_piece(
            meshes.current_mesh().vertex_matrix(), meshes.current_mesh().face_matrix()
        )
        edge *= np.sqrt(2 * len(half) / count)
    rim = np.isin(np.arange(len(half)), igl.boundary_facets(faces.astype(int))[0])
    middle = rim & (half[:, 0] < 0.2 * edge)
    half[middle, 0] = 0
    faces = faces[~middle[faces].all(axis=1)]
    twin = np.where(middle, np.arange(len(half)), len(half) + np.cumsum(~middle) - 1)
    whole = np.vstack([half, half[~middle] * [-1, 1, 1]])
    faces = np.vstack([faces, twin[faces][:, ::-1]])
    # Scans show a soft step at the lids, and an overhang would fold when laid on them.
    laplacian = graph_laplacian(faces, len(whole))
    at_eye = np.exp(-((np.hypot((abs(whole[:, 0]) - 29) / 17, (whole[:, 1] + 1) / 8)) ** 6)) * (
        whole[:, 2] > -10
    )
    for _ in range(round(4 / edge**2)):
        whole -= (0.6 * at_eye / laplacian.diagonal())[:, None] * (laplacian @ whole)
    whole[np.flatnonzero(middle), 0] = 0
    whole[len(half) :] = whole[: len(half)][~middle] * [-1, 1, 1]
    # Neighbours in memory are neighbours on the face, which every later search gains from.
    band = np.floor(whole[:, 1] / (4 * edge))
    order = np.lexsort([whole[:, 0] * (-1) ** band, -band])
    faces = np.argsort(order)[faces]
    return whole[order], faces[np.argsort(faces.min(axis=1), kind="stable")]


def main():
    head = load_head(3)
    skin = Surface(head.mean.vertices, head.triangles[head.part == PARTS.index("skin")])
    landmarks = place_landmarks(skin)
    np.savetxt(DATA / "head_landmarks.txt", landmarks, "%.3f")
    half = left_half(head, skin)
    for name, count in RESOLUTIONS.items():
        vertices, triangles = remeshed(*half, count)
        np.savez_compressed(
            DATA / f"template_{name}.npz",
            vertices=vertices.astype(np.float32),
            triangles=triangles.astype(np.uint16),
        )
        print(name, len(vertices), "vertices")


if __name__ == "__main__":
    main()
