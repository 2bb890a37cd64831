"""The 68-point iBUG landmark scheme. Left and right are the subject's own."""

import numpy as np

N_LANDMARKS = 68
JAW = np.arange(0, 17)
CHIN = np.arange(7, 10)
BROWS = np.arange(17, 27)
NOSE = np.arange(27, 36)
RIGHT_EYE = np.arange(36, 42)
LEFT_EYE = np.arange(42, 48)
OUTER_LIPS = np.arange(48, 60)
INNER_LIPS = np.arange(60, 68)
INNER = np.arange(17, 60)  # the 43 points that Booth et al. register with
NOSE_TIP = 30

# Each point's partner on the other side of the face.
MIRROR = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40,
    54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1,
]  # fmt: skip
