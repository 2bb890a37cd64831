import numpy as np
import pytest
from helpers import bone, distances, joined, keep_vertices, moved, random_pose, sphere

import lsfm
from lsfm import scheme
from lsfm.simulate.cohort import simulate_scan
from lsfm.simulate.head import Person, load_head


def detect(mesh, **options):
    return lsfm.Landmarker(**options)(mesh.replace(landmarks=None))


def error(found, truth):
    return distances(found.landmarks, truth.landmarks)[scheme.INNER].mean()


@pytest.mark.parametrize("in_colour", [True, False])
def test_landmarks_lie_at_the_true_points(scan, in_colour):
    found = detect(scan if in_colour else scan.replace(colours=None))
    assert error(found, scan) < 1.3 and found.unit == "mm"
    assert distances(found.landmarks, scan.landmarks)[scheme.JAW].mean() < 4


@pytest.mark.parametrize(
    ("unit", "scale"), [("m", 1e-3), ("cm", 0.1), ("inch", 1 / 25.4), ("unknown", 7.3)]
)
def test_pose_and_unit_change_nothing_else(scan, unit, scale):
    move = random_pose(np.random.default_rng(len(unit)), scale)
    found = detect(moved(scan, move))
    assert found.unit == unit
    assert distances(found.landmarks, move(detect(scan).landmarks)).max() / scale < 0.5


def test_a_given_unit_is_kept(scan):
    assert detect(scan, unit="cm").unit == "cm"
    with pytest.raises(lsfm.LsfmError, match="furlong"):
        detect(scan, unit="furlong")


def test_an_infant_bust_in_any_pose_is_in_millimetres(rng):
    head = load_head()
    baby = head.surface(head.control_points(Person(age=1)))
    bust = moved(
        lsfm.Mesh(baby.vertices, baby.triangles, landmarks=baby.at(head.landmarks)),
        random_pose(rng),
    )
    found = detect(bust)
    assert found.unit == "mm" and error(found, bust) < 1.5


def test_an_open_face_seen_from_behind_keeps_left_and_right(scan):
    mask = keep_vertices(scan, distances(scan.vertices, scan.landmarks[29]) < 85)
    turned = moved(mask.replace(triangles=mask.triangles[:, ::-1]), lambda p: p * [-1, 1, -1])
    assert error(detect(turned), turned) < 1.5


def test_a_point_in_a_hole_is_estimated_with_low_confidence(scan):
    found = detect(keep_vertices(scan, distances(scan.vertices, scan.landmarks[36]) > 9))
    assert distances(found.landmarks[36], scan.landmarks[36]) < 5
    assert found.confidence[36] < 0.4 < found.confidence[45]


def test_of_two_faces_the_larger_is_taken_and_reported(scan):
    both = joined(scan, moved(scan, lambda p: 0.7 * p * [-1, -1, 1] + [330, 0, 0]))
    found = detect(both)
    assert error(found, scan) < 1.5 and "2 faces" in found.measures["note"]


def back_of_a_head():
    head = load_head(1).mean
    return keep_vertices(
        lsfm.Mesh(head.vertices, head.triangles),
        (head.vertices[:, 2] < -50) & (head.vertices[:, 1] > -130),
    )


@pytest.mark.parametrize("make", [sphere, bone, back_of_a_head])
def test_other_things_are_refused_with_a_picture(make):
    with pytest.raises(lsfm.NoFaceError, match="no face") as caught:
        detect(make())
    assert caught.value.preview.std() > 10


def test_any_function_is_a_detector(scan):
    def reddest(image):
        rows, columns = np.nonzero((image[..., 0] > 200) & (image[..., 1] < 60))
        return [[columns.mean(), rows.mean()]]

    spot = distances(scan.vertices, scan.landmarks[28]) < 4
    found = detect(scan.replace(colours=np.where(spot[:, None], [1, 0, 0], 0.5)), detector=reddest)
    assert found.landmarks.shape == (1, 3) and distances(found.landmarks[0], scan.landmarks[28]) < 1


def test_a_predictor_learns_a_scheme_of_ones_own(tmp_path):
    own = [36, 45, 30, 48, 54]
    scans = [simulate_scan((3, index), n_vertices=8000)[0] for index in range(9)]
    *training, unseen = (scan.replace(landmarks=scan.landmarks[own]) for scan in scans)
    lsfm.train_predictor(training, tmp_path / "own.dat", views=8)
    found = detect(unseen, detector=lsfm.DlibDetector(tmp_path / "own.dat"))
    assert distances(found.landmarks, unseen.landmarks).mean() < 4


def test_a_missing_predictor_says_where_to_get_it(tmp_path):
    with pytest.raises(lsfm.LsfmError, match="libdlib-data"):
        lsfm.DlibDetector.photo_trained(tmp_path / "none.dat")


def test_a_real_scan_agrees_with_its_published_points(shared):
    mesh = lsfm.read_mesh(shared / "data/real/james/james.obj")
    published = lsfm.read_landmarks(shared / "data/real/james/james.ljson")
    published = published[np.r_[0:17, 29:34, 43:48, 34:43, 17:29, 48:68]]
    assert distances(detect(mesh).landmarks, published)[27:60].mean() < 3.3
