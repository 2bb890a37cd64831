"""Meshes with known answers."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import lsfm
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import compact
from lsfm.simulate.head import Person, load_head


def distances(a, b):
    return np.linalg.norm(a - b, axis=-1)


def gaps(points, mesh):
    surface = Surface(mesh.vertices, mesh.triangles)
    return distances(surface.at(surface.nearest(points)), points)


def random_pose(rng, scale=1.0):
    rotation, shift = Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 100, 3)
    return lambda points: scale * (points @ rotation.T + shift)


def moved(mesh, move):
    landmarks = None if mesh.landmarks is None else move(mesh.landmarks)
    return mesh.replace(vertices=move(mesh.vertices), landmarks=landmarks)


def keep_vertices(mesh, keep):
    used, triangles = compact(mesh.triangles[keep[mesh.triangles].all(axis=1)])
    colours = None if mesh.colours is None else mesh.colours[used]
    return lsfm.Mesh(mesh.vertices[used], triangles, colours, landmarks=mesh.landmarks)


def joined(first, second):
    triangles = np.vstack([first.triangles, second.triangles + len(first.vertices)])
    return lsfm.Mesh(
        np.vstack([first.vertices, second.vertices]), triangles, landmarks=first.landmarks
    )


def sphere(radius=1.0, level=2):
    shape = trimesh.creation.icosphere(level, radius)
    return lsfm.Mesh(shape.vertices, shape.faces)


def bone(stretch=1.0, bend=0.0):
    """A long shape with unequal knobs and no symmetry, with five landmarks."""
    ball = sphere(level=4)
    x, y, z = ball.vertices.T
    width = 12 + 26 * x**4 * (1 + 0.3 * x) + 4 * y * x + 3 * y * z + 3 * z * x**2
    vertices = np.column_stack(
        [70 * stretch * x, width * y + (6 + bend) * x**2, width * z + 5 * x**3]
    )
    return lsfm.Mesh(
        vertices,
        ball.triangles,
        landmarks=vertices[[x.argmax(), x.argmin(), y.argmax(), z.argmax(), z.argmin()]],
    )


def true_places(template):
    """Where a bundled template's vertices lie on the simulated head."""
    return load_head().mean.nearest(template.vertices)


def registered_faces(n, rng, ages=(20, 60)):
    """Simulated faces in exact correspondence with the low template."""
    head, template = load_head(1), lsfm.face_template("low")
    places = head.mean.nearest(template.vertices)
    faces = []
    for index in range(n):
        person = Person(
            rng.uniform(*ages),
            rng.random(),
            tuple(rng.dirichlet([1, 1, 1])),
            rng.uniform(-0.7, 0.7),
        )
        vertices = head.surface(head.control_points(person, rng)).at(places)
        faces.append(
            lsfm.Mesh(vertices, template.triangles, unit="mm", id=f"{ages[0]}-{index:03d}")
        )
    return faces
