"""What is known of a template once it is known to be a face: how it moves, and where hair grows."""

import numpy as np

from lsfm import scheme
from lsfm.cache import Arrays
from lsfm.deform.coarse import CoarseFit, Stage
from lsfm.deform.hair import hair_arrays, may_be_hair
from lsfm.deform.lift import lift, lift_arrays
from lsfm.geometry.cleaning import clean
from lsfm.geometry.measure import lengths
from lsfm.geometry.procrustes import Similarity, procrustes
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import unique_edges, wind_pieces
from lsfm.simulate.head import Person, load_head
from lsfm.template import face_landmarks, face_template

UNITS = (
    "jawOpen", "mouthSmile", "mouthUpperUp", "mouthLowerDown", "mouthStretch", "mouthFrown",
    "mouthPucker", "mouthFunnel", "mouthPress", "mouthShrugLower", "mouthRollLower",
    "mouthRollUpper", "noseSneer", "cheekSquint", "browDown", "browInnerUp", "browOuterUp",
    "eyeWide", "eyeBlink",
)  # fmt: skip
BLINK = 0.5  # a template has skin over the eye, which would fold if the lids met
EAR_SPREAD = 0.15  # of the range over which the bundled head's ears move and change


def on_bundled_head(surface: Surface, fit: CoarseFit, landmark_numbers: np.ndarray) -> np.ndarray:
    """Return where each vertex of a face template belongs on the bundled head, shape (n, 3).

    `landmark_numbers` gives the place in the 68-point scheme of each of the fit's landmarks, or -1.
    """
    target = fit.target(clean(face_template("medium")), Similarity.scaling())
    landmarks = np.vstack([face_landmarks(), np.full(3, np.nan)])[landmark_numbers]
    noise = np.where(np.isin(landmark_numbers, [*scheme.JAW, *scheme.BROWS]), 5.0, 0.6)
    bend = fit(target, landmarks, noise, [Stage(4, 2), Stage(1, 3), Stage(0.4, 4)])
    return surface.vertices + lift(lift_arrays(fit.samples, surface.vertices), bend.smooth)


def face_arrays(surface: Surface, on_head: np.ndarray, coarse: Arrays) -> Arrays:
    """Return the expression units, hair and lips of a template whose vertices lie `on_head`."""
    from lsfm.geometry.laplacian import edge_laplacian, fill_unknown, graph_laplacian

    head, marks = load_head(1), face_landmarks()
    weights = np.array(
        [head.expression_weights({name: BLINK if name == "eyeBlink" else 1}) for name in UNITS]
    )
    # An infant's face is no small adult's, and the difference serves as one more unit.
    adult, infant = (head.control_points(Person(age)) for age in (Person.age, 1))
    face = lengths(adult - marks[scheme.NOSE_TIP]) < 90
    infancy = procrustes(infant[face], adult[face])(infant) - adult
    fields = np.hstack([*np.tensordot(weights, head.expressions, 1), infancy])
    places = head.on_skin(on_head)
    x, y, z = np.abs(on_head[:, 0]), on_head[:, 1], on_head[:, 2]

    # Where a lid or lip ends, the nearest skin may be the wrong one; the template's edges decide.
    lids = [np.interp(x, *marks[chain, :2].T) for chain in ([42, 43, 44, 45], [42, 47, 46, 45])]
    in_eye = (x > marks[42, 0]) & (x < marks[45, 0]) & (y < lids[0] + 0.3) & (y > lids[1] - 0.3)
    above_lip_line = y - np.interp(x, [0, 12, marks[54, 0]], [-67.1, -66.5, marks[54, 1]])
    in_mouth = (x < marks[54, 0]) & (np.abs(above_lip_line) < 1.5)
    known = (lengths(head.mean.at(places) - on_head) < 6) & ~((in_eye | in_mouth) & (z > -10))
    laplacian = graph_laplacian(surface.triangles, len(on_head))
    side = np.sign(fill_unknown(laplacian, np.sign(above_lip_line)[:, None], known)[:, 0])
    # Where a template has skin between its lips, a single row of triangles is to stretch.
    edges = unique_edges(surface.triangles)[0]
    parts = in_mouth[edges].any(axis=1) & (side[edges[:, 0]] != side[edges[:, 1]])
    laplacian = edge_laplacian(edges, np.where(parts, 1e-4, 1), len(on_head))
    moves = fill_unknown(laplacian, head.mean.at(places, head.smooth(fields)), known)
    units = np.ascontiguousarray(moves.reshape(len(on_head), -1, 3).transpose(1, 0, 2), np.float32)

    piece = wind_pieces(surface.triangles, surface.neighbours)[0]
    on_skin = np.isin(np.arange(len(z)), surface.triangles[piece == np.bincount(piece).argmax()])
    samples = coarse["sample_vertices"]
    on_lips = (x < marks[54, 0]) & (np.abs(above_lip_line) < 7) & (z > 0)
    return hair_arrays(on_head[samples]) | {
        "units": units[:, _node_vertices(surface, coarse)],
        "vertex_units": units,
        "vertex_hair": may_be_hair(on_head),
        "vertex_lids": np.flatnonzero(
            (np.hypot((x - 29) / 15, (y + 1.5) / 7) < 1) & (z > 0) & on_skin
        ),
        "lip_side": np.where(
            on_lips, side * np.minimum(1.3 - 1.3 * np.abs(above_lip_line) / 7, 1), 0
        ),
    }


def ear_modes(surface: Surface, on_head: np.ndarray, coarse: Arrays) -> np.ndarray:
    """Return how the skin before the ears moves with them, shape (k, n_nodes, 3).

    Ears sit high or low by themselves. Without these modes a low ear drags the whole cheek down.
    """
    head = load_head(1)
    targets = head.features[[name.startswith("ear-") for name in head.feature_names]]
    places = head.on_skin(on_head[_node_vertices(surface, coarse)])
    moves = EAR_SPREAD * head.mean.at(places, head.smooth(np.hstack(list(targets))))
    return np.ascontiguousarray(moves.reshape(len(moves), -1, 3).transpose(1, 0, 2), np.float32)


def _node_vertices(surface: Surface, coarse: Arrays) -> np.ndarray:
    from scipy.spatial import KDTree

    samples = coarse["sample_vertices"]
    return np.r_[samples, KDTree(surface.vertices).query(coarse["nodes"][len(samples) :])[1]]
