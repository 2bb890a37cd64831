import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lsfm

# Written by VTK itself; see scripts/make_vtk_samples.py.
with zipfile.ZipFile(Path(__file__).parent / "data/vtk_samples.zip") as archive:
    SAMPLES = {name: archive.read(name) for name in archive.namelist()}
POINTS = np.array([[x, y, 0.25 * x * y] for x in range(4) for y in range(2)])
TRIANGLES = [[0, 2, 3], [0, 3, 1], [2, 4, 3], [3, 4, 5], [5, 4, 6], [5, 6, 7]]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_encoding_gives_the_same_mesh(tmp_path, name):
    (tmp_path / name).write_bytes(SAMPLES[name])
    Image.new("RGB", (2, 2)).save((tmp_path / name).with_suffix(".png"))
    mesh = lsfm.read_mesh(tmp_path / name)
    assert mesh.vertices.tolist() == POINTS.tolist() and mesh.triangles.tolist() == TRIANGLES
    np.testing.assert_allclose(mesh.colours, POINTS * 80 / 255, atol=1e-5)
    np.testing.assert_allclose(mesh.texture.uv, POINTS[TRIANGLES][..., :2] / 4)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_anywhere_is_refused_or_gives_nothing_false(tmp_path, name):
    for end in range(1, len(SAMPLES[name]), 29):
        (tmp_path / name).write_bytes(SAMPLES[name][:end])
        try:
            mesh = lsfm.read_mesh(tmp_path / name)
        except lsfm.ReadError as error:
            assert name in str(error)
        else:  # legacy files have no mark at their end, so a cut between sections cannot be seen
            assert mesh.vertices.tolist() == POINTS.tolist()
            assert mesh.triangles.tolist() == TRIANGLES[: len(mesh.triangles)]


@given(st.sampled_from(list(SAMPLES)), st.integers(0, 10**6))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, name, seed):
    path, rng = tmp_path_factory.mktemp("d") / name, np.random.default_rng(seed)
    content = np.frombuffer(SAMPLES[name], np.uint8).copy()
    content[rng.integers(len(content), size=2)] = rng.choice(list(b"09-e \n\xff"), 2)
    path.write_bytes(content.tobytes())
    try:
        assert lsfm.read_mesh(path).vertices.shape[1] == 3
    except lsfm.ReadError as error:
        assert name in str(error)


def test_a_real_cyberware_scan(shared):
    mesh = lsfm.read_mesh(shared / "data/real/fran/fran_cut.vtk")
    assert (len(mesh.vertices), len(mesh.triangles)) == (2205, 4224)
    assert mesh.texture.images[0].shape == (256, 256, 3)
