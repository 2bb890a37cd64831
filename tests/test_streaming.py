import numpy as np
import pytest
from runs import blob, numbers

import lsfm
from lsfm.model import eigen, pca, rows


def planted(n, width, variances, rng):
    """Centred rows whose principal variances are exactly these."""
    left = rng.normal(size=(n, len(variances)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(rng.normal(size=(width, len(variances))))[0].T
    return ((left * np.sqrt(variances * (n - 1))) @ right).astype(np.float32)


@pytest.mark.parametrize("decay", [0.0, 1.0, 2.2, 2.5, 4.5])
def test_the_top_200_variances_are_right_whatever_the_spectrum(decay, rng, monkeypatch):
    monkeypatch.setattr(pca, "CHEAP_PRODUCTS", 0)  # as for a large cohort
    monkeypatch.setattr(rows, "BLOCK_BYTES", 1 << 20)
    truth = np.arange(1, 300) ** -decay
    components, variances = pca.principal_components(planted(300, 3000, truth, rng), 200)
    np.testing.assert_allclose(variances, truth[:200], rtol=5e-4)
    np.testing.assert_allclose(components @ components.T, np.eye(200), atol=5e-4)


@pytest.mark.parametrize(
    "spectrum",
    [
        np.arange(1, 401) ** -2.0,
        np.r_[np.arange(1, 13) ** -1.0, np.zeros(388)],
        np.r_[5, 5, 5, np.zeros(397)],
        np.linspace(2, 1, 400),
    ],
    ids=["falling", "low rank", "repeated", "too flat to settle"],
)
def test_iterated_eigenpairs_are_the_planted_ones(spectrum, rng, monkeypatch):
    monkeypatch.setattr(eigen, "LEAST_ITERATED", 0)
    monkeypatch.setattr(eigen, "BLOCK", 10)
    axes = np.linalg.qr(rng.normal(size=(400, 400)))[0]
    matrix = (axes * spectrum) @ axes.T
    assert (eigen._block_lanczos(np.tril(matrix), 20, np.inf) is None) == (spectrum[-1] == 1)
    values, vectors = eigen.largest_eigenpairs(np.tril(matrix), 20)
    np.testing.assert_allclose(values, spectrum[:20], rtol=1e-5, atol=1e-12)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(20), atol=1e-10)
    assert len(eigen.largest_eigenpairs(np.tril(matrix), 20, 0.99 * spectrum[:3].sum())[0]) == 3


class Svd(lsfm.ModelBuilder):
    def learn_basis(self, data):
        return np.linalg.svd(data.astype(float), full_matrices=False)[2][:10]


def test_a_cohort_on_disk_in_many_blocks_gives_the_model_of_one_in_memory(monkeypatch):
    meshes = [blob(seed) for seed in range(30)]
    whole = lsfm.PCABuilder(10).build(meshes)
    monkeypatch.setattr(rows, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(rows, "BLOCK_BYTES", 2000)
    streamed = lsfm.PCABuilder(10).build(iter(meshes))
    np.testing.assert_allclose(streamed.components, whole.components, atol=1e-6)
    np.testing.assert_allclose(Svd().build(meshes).variances, whole.variances, rtol=1e-4)
    assert numbers(lsfm.PCABuilder(10).build(meshes[::-1])) == numbers(streamed)

    colours = np.array([np.round(255 * mesh.colours.astype(float)) / 255 for mesh in meshes])
    mean = colours.mean(axis=0)
    exact = np.linalg.svd((colours - mean).reshape(30, -1), compute_uv=False) ** 2 / 29
    np.testing.assert_allclose(streamed.colour.mean, mean, atol=1e-9)
    np.testing.assert_allclose(streamed.colour.variances[:20], exact[:20], rtol=1e-5)


def test_a_scan_that_ends_leaves_no_seam_and_a_pinhole_blurs_nothing():
    face = lsfm.face_template("medium")
    x, y, _ = face.vertices.T
    shaded = np.repeat(0.5 + x[:, None] / 200, 3, axis=1)
    pinhole = np.abs(face.vertices - [50, -40, 0]).sum(axis=1).argmin()
    meshes = [
        face.replace(colours=shaded, observed=(y < 20) & (np.arange(len(y)) != pinhole)),
        face.replace(colours=1 - shaded, vertices=face.vertices * [1.1, 1, 1]),
    ]
    mean = lsfm.PCABuilder().build(meshes).colour.mean[:, 0]
    edges = face.triangles[:, :2][(y[face.triangles] > 0).all(axis=1)]
    assert np.abs(np.diff(mean[edges])).max() < 0.1  # cut off sharply, the step is 0.33
    assert np.flatnonzero((y < 0) & (np.abs(mean - 0.5) > 0.03)).tolist() == [pinhole]


def test_holes_in_dark_scans_leave_no_patch_in_the_colour_model(rng):
    face, tones = blob(0), np.arange(-60, 61, 10)
    pattern = rng.integers(80, 170, (42, 3))
    meshes = []
    for seed, tone in enumerate(tones):
        observed = (face.vertices[:, 1] < 35) | (tone >= 0)
        colours = np.where(observed[:, None], pattern + tone, 255) / 255
        meshes.append(blob(seed).replace(colours=colours, observed=observed))
    colour = lsfm.PCABuilder().build(meshes).colour
    assert colour.n_components == 1 and np.ptp(colour.basis) < 0.1 * colour.basis.mean()
    np.testing.assert_allclose(255 * colour.mean, pattern, atol=2.5)  # the holes' bias is 30
