import numpy as np
import pytest
import trimesh
from helpers import sphere

import lsfm
from lsfm.geometry.colour import colours_at
from lsfm.geometry.surface import Places


def painted(rng, n_images=1):
    """A sphere on which every edge is a seam; with several images, some triangles have none."""
    mesh = sphere(level=1)
    images = tuple(rng.integers(256, size=(8, 6, 3), dtype=np.uint8) for _ in range(n_images))
    index = np.sort(rng.integers(-(n_images > 1), n_images, len(mesh.triangles)))
    return mesh.replace(texture=lsfm.Texture(images, rng.random((len(index), 3, 2)), index))


def centre_colours(mesh):
    n = len(mesh.triangles)
    return colours_at(mesh, Places(np.arange(n, dtype=np.int32), np.full((n, 3), 1 / 3)))


@pytest.mark.parametrize("suffix", ["obj", "glb"])
@pytest.mark.parametrize("n_images", [1, 2])
def test_a_texture_survives_writing(tmp_path, rng, suffix, n_images):
    mesh = painted(rng, n_images)
    lsfm.write_mesh(tmp_path / f"my é.{suffix}", mesh)
    back = lsfm.read_mesh(tmp_path / f"my é.{suffix}")
    np.testing.assert_allclose(centre_colours(back), centre_colours(mesh), atol=1e-4)
    np.testing.assert_allclose(back.vertices[: len(mesh.vertices)], mesh.vertices, atol=1e-6)
    assert suffix == "glb" or np.array_equal(back.triangles, mesh.triangles)


@pytest.mark.parametrize("suffix", ["obj", "glb"])
def test_trimesh_sees_the_written_texture(tmp_path, rng, suffix):
    mesh = painted(rng)
    lsfm.write_mesh(tmp_path / f"a.{suffix}", mesh)
    peer = trimesh.load_mesh(tmp_path / f"a.{suffix}", process=False)
    material = peer.visual.material
    image = material.image if suffix == "obj" else material.baseColorTexture
    np.testing.assert_array_equal(image, mesh.texture.images[0])
    np.testing.assert_allclose(peer.visual.uv[peer.faces], mesh.texture.uv, atol=1e-6)


def test_an_obj_replaces_its_own_companions_and_no_other_file(tmp_path, rng):
    others = [tmp_path / name for name in ("a.mtl", "a.png", "a_texture.png")]
    for path in others:
        path.write_text("mine")
    for _ in range(2):
        lsfm.write_mesh(tmp_path / "a.obj", mesh := painted(rng))
    assert len(list(tmp_path.iterdir())) == 6
    (edited := tmp_path / "a_texture-2.png").write_text("mine")
    lsfm.write_mesh(tmp_path / "a.obj", mesh)
    assert all(path.read_text() == "mine" for path in [*others, edited])
    np.testing.assert_array_equal(
        lsfm.read_mesh(tmp_path / "a.obj").texture.images[0], mesh.texture.images[0]
    )
