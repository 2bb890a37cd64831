import igl
import numpy as np
import pytest
import scipy.sparse as sp
from helpers import distances, random_pose, sphere
from hypothesis import given
from hypothesis import strategies as st

import lsfm
from lsfm.geometry.cholesky import solve_four, stored_factor
from lsfm.geometry.cleaning import clean
from lsfm.geometry.images import sample_image
from lsfm.geometry.laplacian import graph_laplacian
from lsfm.geometry.measure import vertex_areas
from lsfm.geometry.procrustes import procrustes, robust_procrustes
from lsfm.geometry.surface import Surface
from lsfm.render.camera import Camera, turn
from lsfm.render.view import View

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(1, 80), st.sampled_from([1e-6, 1.0, 1e6]))
def test_nearest_points_agree_with_libigl(seed, n_triangles, scale):
    rng = np.random.default_rng(seed)
    vertices, points = rng.normal(0, 1, (40, 3)), rng.normal(0, 2, (50, 3))
    triangles = np.array([rng.choice(40, 3, replace=False) for _ in range(n_triangles)])
    surface = Surface(vertices * scale, triangles)
    found = distances(surface.at(surface.nearest(points * scale)), points * scale) / scale
    np.testing.assert_allclose(
        found**2, igl.point_mesh_squared_distance(points, vertices, triangles)[0], atol=1e-9
    )


def test_rays_hit_a_sphere_where_the_formula_says(rng):
    ball = sphere(level=5)
    surface = Surface(ball.vertices, ball.triangles)
    xy = rng.uniform(-1.2, 1.2, (300, 2))
    hits = surface.at(surface.cast(np.c_[xy, np.full(300, 5)], np.array([0, 0, -1])))
    radius = np.hypot(*xy.T)
    np.testing.assert_allclose(
        hits[radius < 0.9, 2], np.sqrt(1 - radius[radius < 0.9] ** 2), atol=2e-3
    )
    assert np.isnan(hits[radius > 1]).all()


@pytest.mark.parametrize("distance", [np.inf, 3.0])
def test_each_pixel_shows_the_nearest_point_that_projects_to_it(distance):
    ball, camera = sphere(), Camera(turn(30, 20, 10), np.zeros(3), 2.5, 40, distance)
    view = View(Surface(ball.vertices, ball.triangles), camera)
    rows, columns = np.nonzero(view.places.triangle >= 0)
    assert len(rows) > 600
    np.testing.assert_allclose(
        camera.project(view.xyz[rows, columns])[:, :2], np.c_[columns, rows], atol=1e-6
    )
    assert (view.xyz[rows, columns] @ camera.rotation[2] > -0.1).all()


@given(seeds)
def test_procrustes_recovers_a_pose_and_never_mirrors(seed):
    rng = np.random.default_rng(seed)
    points, move = rng.normal(0, 1, (20, 3)), random_pose(rng, 2.5)
    np.testing.assert_allclose(procrustes(points, move(points))(points), move(points), atol=1e-9)
    assert np.linalg.det(procrustes(points, -points).rotation) == pytest.approx(1)
    spoilt = move(points)
    spoilt[0], spoilt[1] = np.nan, spoilt[1] + 8
    assert distances(robust_procrustes(points, spoilt)(points), move(points)).max() < 0.05


def test_cleaning_restores_a_sphere_from_a_badly_wound_soup(rng):
    ball = sphere()
    corners = ball.vertices[ball.triangles]
    corners = np.where(rng.random((len(corners), 1, 1)) < 0.5, corners, corners[:, ::-1])
    corners = np.concatenate(
        [corners, corners[:9], corners[:5, [0, 0, 1]], np.full((1, 3, 3), np.nan)]
    )
    surface = clean(
        lsfm.Mesh(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))
    ).surface
    used = np.unique(surface.triangles)
    assert len(surface.triangles) == len(ball.triangles) and (surface.neighbours >= 0).all()
    assert ((surface.normals * surface.vertices).sum(axis=1)[used] > 0.99).all()


def test_a_point_cloud_gets_the_area_of_its_surface(rng):
    points = rng.normal(0, 1, (4000, 3))
    surface = clean(lsfm.Mesh(points / np.linalg.norm(points, axis=1, keepdims=True))).surface
    assert vertex_areas(surface.vertices, surface.triangles).sum() == pytest.approx(
        4 * np.pi, rel=0.04
    )


def test_the_stored_factor_solves_like_a_dense_solver(rng):
    matrix = graph_laplacian(sphere().triangles, 162) + sp.identity(162)
    right = rng.normal(0, 1, (162, 4))
    np.testing.assert_allclose(
        solve_four(stored_factor(matrix), right),
        np.linalg.solve(matrix.toarray(), right),
        atol=1e-5,
    )


def test_a_mesh_cannot_be_changed_through_any_array():
    vertices = np.eye(3)
    mesh = lsfm.Mesh(vertices, [[0, 1, 2]])
    vertices[0, 0] = 9
    assert mesh.vertices[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        mesh.vertices[0, 0] = 9
    with pytest.raises(lsfm.LsfmError, match="uses vertex 3"):
        lsfm.Mesh(vertices, [[0, 1, 3]])


@pytest.mark.parametrize("resolution", ["low", "medium", "high"])
def test_the_template_is_symmetric_and_in_one_piece(resolution):
    template = lsfm.face_template(resolution)
    assert {*map(tuple, template.vertices * [-1, 1, 1])} == {*map(tuple, template.vertices)}
    cleaned = clean(template)
    assert cleaned.piece.max() == 0 and not cleaned.flipped.any()


def test_an_image_has_no_colour_at_a_pixel_that_is_not_finite():
    pixels = np.array([[np.nan, 0], [0, np.inf], [1.0, 1.0]])
    colours = sample_image(np.full((3, 3, 3), 255, np.uint8), pixels)
    assert np.isnan(colours[:2]).all() and np.isfinite(colours[2]).all()
