"""Draw the manual's pictures from the simulated cohort.

python scripts/make_pictures.py
"""

from pathlib import Path

import numpy as np

import lsfm
from lsfm.options import METHODS
from lsfm.report.pictures import (
    camera_on,
    contact_sheet,
    jpeg_bytes,
    mesh_picture,
    scan_picture,
)
from lsfm.simulate.cohort import simulate_scan

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"


def main():
    PICTURES.mkdir(exist_ok=True)
    scan = lsfm.Landmarker()(
        simulate_scan((1, 4), n_vertices=60_000, expression="happy")[0].replace(landmarks=None)
    )
    # Squares drawn on the template show where each method puts its vertices.
    squares = np.floor(lsfm.face_template().vertices[:, :2] / 12).sum(axis=1) % 2
    colours = np.where(squares[:, None], [0.9, 0.86, 0.8], [0.45, 0.6, 0.8])
    tiles = [("scan and landmarks", jpeg_bytes(scan_picture(scan)))]
    for name, method in METHODS.items():
        result = getattr(lsfm, method)()(scan)
        tiles.append((name, jpeg_bytes(mesh_picture(result, camera_on(scan, -20), colours))))
    (PICTURES / "methods.jpg").write_bytes(jpeg_bytes(contact_sheet(tiles)))


if __name__ == "__main__":
    main()
