"""Draw the picture of docs/photos.md from simulated photos.

python scripts/make_photo_pictures.py
"""

from pathlib import Path

import numpy as np
from PIL import Image

import lsfm
from lsfm.report.pictures import camera_on, mesh_picture

PICTURES, SIZE = Path(__file__).parents[1] / "docs" / "pictures", 192


def main():
    model = lsfm.simulated_model()
    examples = lsfm.demo_photos(8, ("neutral", "happy"), most_yaw=10, size=32, seed=1)
    transfer = lsfm.ExpressionTransfer(model).fit(examples[::2], examples[1::2])
    photos = lsfm.demo_photos(8, ("neutral",), most_yaw=40, size=2 * SIZE, noise=0.5, seed=3)
    rows = []
    for photo in sorted(photos, key=lambda photo: photo.metadata["yaw"])[::7]:
        fit = lsfm.fit_photo(model, photo, neutral=True)
        before, after = (
            np.asarray(Image.fromarray(image).reduce(2))
            for image in (photo.source, transfer.apply(fit, 1.3).photo.pixels())
        )
        views = [fit.frontalise(SIZE, fill=fill).image for fill in (False, True)]
        rows.append([before, mesh_picture(fit.shape, camera_on(fit.shape, 0, SIZE)), *views, after])
    Image.fromarray(np.vstack(list(map(np.hstack, rows)))).save(PICTURES / "photos.jpg", quality=85)


if __name__ == "__main__":
    main()
