import numpy as np
import pytest
from helpers import distances, registered_faces, sphere
from test_mesh_writing import centre_colours, painted

import lsfm
from lsfm import from_menpo, scheme, to_menpo
from lsfm.simulate.cohort import simulate_scan

pytest.importorskip("menpofit")


def test_a_coloured_mesh_goes_there_and_back_with_its_landmarks():
    mesh = sphere()
    mesh = mesh.replace(colours=np.abs(mesh.vertices), landmarks=mesh.vertices[:3])
    theirs = to_menpo(mesh)
    assert type(theirs).__name__ == "ColouredTriMesh" and theirs.n_tris == len(mesh.triangles)
    for name in ("vertices", "triangles", "colours", "landmarks"):
        np.testing.assert_array_equal(getattr(from_menpo(theirs), name), getattr(mesh, name))


@pytest.mark.parametrize("n_images", [1, 2])
def test_textures_go_there_and_back(rng, n_images):
    mesh = painted(rng, n_images)
    back = from_menpo(to_menpo(mesh))
    expected = np.nan_to_num(centre_colours(mesh), nan=128 / 255)
    np.testing.assert_allclose(centre_colours(back), expected, atol=1e-6)
    np.testing.assert_array_equal(back.vertices[: len(mesh.vertices)], mesh.vertices)


def test_menpo_finds_the_same_colour_at_a_uv():
    image = np.zeros((4, 6, 3), np.uint8)
    image[:2, 3:, 0] = 255  # red at the top right
    uv = np.array([[[0.9, 0.9], [0.1, 0.9], [0.9, 0.1]]])
    theirs = to_menpo(
        lsfm.Mesh(np.eye(3), [[0, 1, 2]], texture=lsfm.Texture((image,), uv, np.zeros(1, int)))
    )
    assert theirs.texture.sample(theirs.tcoords_pixel_scaled())[0].tolist() == [1, 0, 0]
    np.testing.assert_array_equal(from_menpo(theirs.texture), image)


@pytest.mark.parametrize("suffix", ["ljson", "pts"])
def test_menpo_reads_our_points_in_a_picture_as_to_menpo_gives_them(tmp_path, suffix):
    from menpo.io import import_landmark_file

    points = np.array([[1.5, 20], [3, 40], [5, 60]])
    lsfm.write_landmarks(tmp_path / f"a.{suffix}", points)
    (theirs,) = import_landmark_file(tmp_path / f"a.{suffix}").values()
    np.testing.assert_array_equal(theirs.points, to_menpo(points).points)
    np.testing.assert_array_equal(from_menpo(theirs), points)


def test_models_give_the_same_instances_both_ways(rng):
    from menpo.model import PCAModel

    faces, weights = registered_faces(5, rng), np.array([1.0, -2.0, 0.5])
    ours, theirs = lsfm.PCABuilder(3).build(faces), PCAModel([to_menpo(face) for face in faces])
    for model, peer in ((ours, to_menpo(ours)), (from_menpo(theirs), theirs)):
        expected = peer.instance(weights, normalized_weights=True).points
        np.testing.assert_allclose(model.instance(weights).vertices, expected, atol=1e-4)
        assert model.n_samples == peer.n_samples == 5


def test_steps_take_a_menpo_mesh(scan):
    register = lsfm.NICP(template="low")
    bare = scan.replace(colours=None, texture=None)
    np.testing.assert_allclose(register(to_menpo(bare)).vertices, register(bare).vertices)


def test_appearance_models_learn_what_their_training_points_show():
    def with_raised_nose_tip(index):
        scan = simulate_scan((4, index), n_vertices=12_000)[0]
        landmarks = scan.landmarks.copy()
        landmarks[30] = (landmarks[29] + landmarks[30]) / 2
        return scan.replace(landmarks=landmarks)

    detector = lsfm.train_aam(map(with_raised_nose_tip, range(20)))
    unseen = with_raised_nose_tip(20)
    errors, at_start = (
        distances(lsfm.Landmarker(d)(unseen.replace(landmarks=None)).landmarks, unseen.landmarks)
        for d in (detector, lsfm.DlibDetector())
    )
    assert errors[scheme.INNER].mean() < 2.5
    assert errors[30] < 0.6 * at_start[30]
