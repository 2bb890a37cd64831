import pytest
from helpers import distances

import lsfm
from lsfm import scheme
from lsfm.simulate.cohort import simulate_scan

pytest.importorskip("menpofit")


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
