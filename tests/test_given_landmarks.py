import numpy as np
import pytest
from helpers import bone, moved, random_pose

import lsfm
from lsfm import scheme

FIVE = [39, 42, 30, 48, 54]
register = lsfm.NICP(template="low")


def swapped(a, b, n=68):
    order = np.arange(n)
    order[[a, b]] = b, a
    return order


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        (scheme.MIRROR, "landmarks"),
        (swapped(48, 54), r"2 of 68 .*48, 54"),
        (np.r_[16:-1:-1, 17:68], "each other's places"),
        (np.roll(np.arange(68), 1), r"\d+ of \d+"),
    ],
)
def test_another_order_is_refused_in_any_pose(scan, rng, order, cause):
    wrong = moved(scan.replace(landmarks=scan.landmarks[order]), random_pose(rng, 0.001))
    with pytest.raises(lsfm.RegistrationError, match=f"{cause}.*another order"):
        register(wrong)
    assert "another order" in lsfm.Landmarker()(wrong).measures["note"]


def test_five_points_with_left_and_right_swapped_are_refused(scan):
    template = lsfm.face_template("low")
    step = lsfm.NICP(template=template.replace(landmarks=template.landmarks[FIVE]))
    with pytest.raises(lsfm.RegistrationError, match="another order"):
        step(scan.replace(landmarks=scan.landmarks[scheme.MIRROR[FIVE]]))


def test_order_is_checked_on_other_anatomy_too():
    target = bone(1.1)
    with pytest.raises(lsfm.RegistrationError, match="another order"):
        lsfm.NICP(template=bone())(target.replace(landmarks=target.landmarks[swapped(0, 2, 5)]))


def test_a_few_points_off_the_surface_are_reported_once_and_sound_ones_not_at_all(scan):
    assert "note" not in register(lsfm.Landmarker()(scan)).measures
    landmarks = scan.landmarks.copy()
    landmarks[30] += 3 * (landmarks[30] - landmarks[[31, 35]].mean(axis=0))
    slipped = scan.replace(landmarks=landmarks)
    for mesh in (
        lsfm.Landmarker()(slipped),
        register(slipped),
        register(lsfm.Landmarker()(slipped)),
    ):
        assert mesh.measures["note"].count("1 of 68 landmarks lie off the surface") == 1


@pytest.mark.parametrize("change", [lambda p: p * 1000, lambda p: p / 1000, lambda p: p + 500])
def test_points_in_another_unit_or_frame_are_reported_as_off_the_surface(scan, change):
    with pytest.raises(lsfm.RegistrationError, match="68 of 68 landmarks lie off the surface, by"):
        register(scan.replace(landmarks=change(scan.landmarks)))


def test_a_template_with_another_meshs_landmarks_is_refused():
    template = bone()
    with pytest.raises(lsfm.LsfmError, match="on the template, 5 of 5"):
        lsfm.NICP(template=template.replace(landmarks=template.landmarks + 300)).prepared()


def test_james_is_used_only_once_reordered(shared):
    james = lsfm.read_mesh(shared / "data/real/james/james.obj")
    points = lsfm.read_landmarks(shared / "data/real/james/james.ljson")
    with pytest.raises(lsfm.RegistrationError, match="another order"):
        register(james.replace(landmarks=points))
    in_order = points[np.r_[0:17, 29:34, 43:48, 34:43, 17:29, 48:68]]
    assert register(james.replace(landmarks=in_order)).measures["surface_mm"] < 0.5
