import numpy as np
import pytest
from helpers import bone, distances, gaps, keep_vertices, sphere, true_places
from scipy import ndimage

import lsfm
from lsfm.geometry.surface import Surface
from lsfm.geometry.topology import unique_edges
from lsfm.register.affine_system import AffineSystem
from lsfm.register.flow import optical_flow
from lsfm.register.geodesic import geodesics
from lsfm.simulate.cohort import simulate_scan

METHODS = [lsfm.AmbergNICP, lsfm.UVThinPlateSpline, lsfm.UVOpticalFlow, lsfm.GeodesicResampler]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_lies_on_the_scan_near_the_true_places(person, method):
    scan, truth = person
    result = method("medium")(scan)
    assert (
        result.observed.mean() > 0.85 and gaps(result.vertices[result.observed], scan).mean() < 0.3
    )
    assert (
        distances(result.vertices, truth.at(true_places(lsfm.face_template("medium")))).mean() < 3
    )


def test_ambergs_system_has_the_solution_of_the_papers_stacked_matrix(rng):
    ball, alpha, gamma = sphere(), 0.7, 2.0
    n, edges = len(ball.vertices), unique_edges(ball.triangles)[0]
    weight, points = (
        rng.random(n) * (rng.random(n) < 0.7),
        ball.vertices + rng.normal(0, 0.2, (n, 3)),
    )
    incidence = np.eye(n)[edges[:, 0]] - np.eye(n)[edges[:, 1]]
    data = (np.eye(n)[:, :, None] * np.c_[ball.vertices, np.ones(n)]).reshape(n, -1)
    stacked = np.vstack(
        [alpha * np.kron(incidence, np.diag([1, 1, 1, gamma])), np.sqrt(weight)[:, None] * data]
    )
    right = np.vstack([np.zeros((4 * len(edges), 3)), np.sqrt(weight)[:, None] * points])

    system, penalty = (
        AffineSystem(ball.vertices, ball.triangles),
        alpha**2 * np.array([1, 1, 1, gamma**2]),
    )
    found = system.solve(
        penalty,
        weight,
        weight[:, None] * points,
        system.identity(),
        system.coarse_solver(penalty, weight),
        1e-8,
    )
    np.testing.assert_allclose(
        found.reshape(-1, 3), np.linalg.lstsq(stacked, right, rcond=None)[0], atol=1e-5
    )


def test_the_flow_finds_a_planted_shift(rng):
    image = ndimage.gaussian_filter(rng.normal(0, 8, (80, 80, 2)), (2.5, 2.5, 0))
    flow = optical_flow(image, np.roll(image, (2, -3), (0, 1)), attachment=2.0)
    np.testing.assert_allclose(flow[15:-15, 15:-15].mean(axis=(0, 1)), [-3, 2], atol=0.1)


def test_geodesics_on_a_sphere_are_evenly_cut_great_circles():
    ball, angles = sphere(30, 5), np.linspace(0, 1, 13)
    arc = 30 * np.c_[np.cos(angles), 0.6 * np.sin(angles), 0.8 * np.sin(angles)]
    path = geodesics(Surface(ball.vertices, ball.triangles), arc[:1], arc[-1:], 12)[0]
    assert distances(path, arc).max() < 0.1


def test_resampling_has_one_topology_despite_an_open_mouth_and_a_hole(scan):
    surprised = simulate_scan((7, 1), expression="surprised")[0]
    holed = keep_vertices(
        surprised, distances(surprised.vertices, surprised.landmarks[[2, 31]].mean(axis=0)) > 5
    )
    first, second = (lsfm.GeodesicResampler("low").resample(mesh) for mesh in (scan, holed))
    assert np.array_equal(first.triangles, second.triangles)
    assert np.percentile(gaps(second.vertices, surprised), 95) < 0.3
    assert gaps(holed.landmarks[[62, 66]].mean(axis=0, keepdims=True), second) > 4


@pytest.mark.parametrize("method", METHODS[1:])
def test_methods_for_faces_refuse_other_anatomy(method):
    with pytest.raises(lsfm.RegistrationError, match="needs a template that is a face"):
        method(bone())(bone(1.1))
