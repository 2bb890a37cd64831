"""The simulated files that features.py works on."""

from typing import NamedTuple

import numpy as np
from PIL import Image

import lsfm
from lsfm.io.tables import csv_bytes
from lsfm.simulate.faces import random_expression, random_face

SEED = 300


class Size(NamedTuple):
    scan_vertices: int
    n_scans: int
    template: str
    n_meshes: int
    pixels: int
    n_photographed: int


SIZES = {
    "small": Size(10_000, 4, "low", 24, 256, 10),
    "large": Size(250_000, 8, "high", 200, 1600, 20),
}


class Inputs:
    """Paths below a folder that is filled on first use, and the model and photos they hold."""

    def __init__(self, folder, size, out):
        self.out, self.template = out, size.template
        for name in (
            "scans",
            "one_scan",
            "meshes",
            "tests",
            "photos",
            "points",
            "neutral",
            "happy",
        ):
            setattr(self, name, folder / name)
        self.table, self.labels = folder / "table.csv", folder / "labels.csv"
        self.scan, self.mesh = self.one_scan / "face_000.ply", self.meshes / "000.ply"
        self.photo, self.marks = self.photos / "000.jpg", self.points / "000.txt"
        self.model_file = folder / "model.h5"
        if not self.model_file.exists():
            self._write_scans(size)
            self._write_photos(size)
            self._write_model(size)
        self.model = lsfm.load_model(self.model_file)
        lsfm.NICP(self.template)(self.model.instance())  # the template's set-up is timed elsewhere
        self.album = lsfm.read_photos(self.photos, landmarks=self.points, metadata=self.labels)

    def _write_scans(self, size):
        for scan in lsfm.demo_cohort(size.n_scans, seed=SEED, n_vertices=size.scan_vertices):
            lsfm.write_mesh(self.scans / f"{scan.id}.ply", scan)
        lsfm.write_mesh(self.scan, lsfm.read_mesh(self.scans / self.scan.name))

    def _write_photos(self, size):
        rows = []
        album = lsfm.demo_photos(size.n_photographed, ("neutral", "happy"), seed=SEED)
        for index, photo in enumerate(album):
            image, emotion = Image.fromarray(photo.source), photo.metadata["emotion"]
            points = (photo.landmarks + 0.5) * size.pixels / image.width - 0.5
            for pictures, marks, name in [
                (self.photos, self.points, f"{index:03d}"),
                (getattr(self, emotion), getattr(self, emotion), photo.metadata["subject"]),
            ]:
                pictures.mkdir(parents=True, exist_ok=True)
                image.resize((size.pixels, size.pixels)).save(pictures / f"{name}.jpg")
                lsfm.write_landmarks(marks / f"{name}.txt", points)
            rows.append({"id": f"{index:03d}", **photo.metadata})
        self.labels.write_bytes(csv_bytes(rows))

    def _write_model(self, size):
        rng, faces = np.random.default_rng(SEED), []
        for index in range(size.n_meshes + size.n_meshes // 10):
            subject, emotion = index // 2, ("neutral", "happy")[index % 2]
            expression = random_expression(rng, emotion)
            face = random_face(np.random.default_rng((SEED, subject)), size.template, expression)
            facts = {"age": rng.uniform(5, 80), "sex": "fm"[subject % 2], "subject": subject}
            colours = 0.5 + 0.2 * np.sin(face.vertices @ rng.normal(0, 0.03, (3, 3)))
            face = face.replace(
                id=f"{index:03d}", colours=colours, metadata=facts | {"expression": emotion}
            )
            is_trained = index < size.n_meshes
            lsfm.write_mesh((self.meshes if is_trained else self.tests) / f"{face.id}.ply", face)
            faces += [face] * is_trained
        self.table.write_bytes(csv_bytes({"id": face.id, **face.metadata} for face in faces))
        lsfm.NormBuilder().build(faces).save(self.model_file)
