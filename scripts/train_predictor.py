"""Train the bundled dlib predictor on simulated scans, and write lsfm/data/predictor.dat.

python scripts/train_predictor.py
"""

import numpy as np
from training_scans import training_scan

from lsfm.landmark.detectors import BUNDLED_PREDICTOR
from lsfm.landmark.portraits import portraits, train_on_portraits

N_SCANS, VIEWS_PER_SCAN = 2_500, 4


def examples():
    for seed in range(N_SCANS):
        scan = training_scan(seed)
        yield from portraits(scan.mesh, scan.frame, VIEWS_PER_SCAN, np.random.default_rng(seed))


if __name__ == "__main__":
    train_on_portraits(examples(), BUNDLED_PREDICTOR)
