"""Distances on a face."""

import numpy as np
import pytest
from helpers import distances, joined, keep_vertices, moved, random_pose, sphere

import lsfm

TEMPLATE = lsfm.face_template("medium")
WING = TEMPLATE.landmarks[35] + [2, 4, 0]


def with_round_wings(right, left):
    """The template with a ball of a given radius in each wing of its nose."""
    face = TEMPLATE
    for radius, side in ((right, -1), (left, 1)):
        ball = sphere(radius, level=3)
        face = joined(face, ball.replace(vertices=ball.vertices + WING * [side, 1, 1]))
    return face.replace(unit="mm")


def nose_width(mesh):
    return lsfm.anthropometry(mesh)["nose_width_mm"]


def test_anthropometry_takes_any_unit_but_only_the_ibug_order():
    marks = TEMPLATE.landmarks
    found = lsfm.anthropometry(moved(TEMPLATE, lambda p: p / 10).replace(unit=None))
    assert found["biocular_width_mm"] == pytest.approx(distances(marks[36], marks[45]))
    with pytest.raises(lsfm.LsfmError, match="iBUG order"):
        lsfm.anthropometry(TEMPLATE.replace(landmarks=np.roll(marks, 12, axis=0)))


@pytest.mark.parametrize(("right", "left"), [(4, 4), (5, 8), (9, 9)])
def test_the_width_of_the_nose_is_that_of_its_wings_in_any_pose(right, left, rng):
    face = moved(with_round_wings(right, left), random_pose(rng, 0.1)).replace(unit="cm")
    assert nose_width(face) == pytest.approx(2 * WING[0] + right + left, abs=0.1)


def test_a_spike_does_not_widen_the_nose():
    face = with_round_wings(5, 5)
    vertices = face.vertices.copy()
    vertices[distances(vertices, WING + np.array([5, 0, 0])).argmin(), 0] += 4
    assert nose_width(face.replace(vertices=vertices)) == pytest.approx(2 * WING[0] + 10, abs=0.2)


@pytest.mark.parametrize("radius", [9, 30])
def test_a_nose_without_a_wing_has_no_width(radius):
    face = keep_vertices(TEMPLATE, distances(TEMPLATE.vertices, WING) > radius)
    assert np.isnan(nose_width(face))
    assert np.isfinite(lsfm.anthropometry(face)["mouth_width_mm"])


def test_the_table_has_the_width_of_each_nose():
    faces = [with_round_wings(radius, radius) for radius in (4, 5, 7)]
    widths = [row["nose_width_mm"] for row in lsfm.measure(lsfm.PCABuilder().build(faces), faces)]
    assert widths == pytest.approx(2 * WING[0] + np.array([8, 10, 14]), abs=0.1)
