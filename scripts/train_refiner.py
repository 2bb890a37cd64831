"""Train the network that refines landmarks on close-ups, and write lsfm/data/refiner.npz.

pip install torch
python scripts/train_refiner.py render WORK_FOLDER
python scripts/train_refiner.py train WORK_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage
from training_scans import blurred, ripples, training_scan

from lsfm import scheme
from lsfm.geometry.colour import colours_at
from lsfm.geometry.surface import Surface
from lsfm.landmark.framing import CLOSE_UP_PIXELS, close_up_camera, close_up_maps
from lsfm.landmark.portraits import jittered
from lsfm.render.view import View
from lsfm.template import DATA

N_SCANS, VIEWS_PER_SCAN, HELD_OUT = 10_000, 2, 256
STEPS, BATCH = 14_000, 16
LEVELS = 40  # maps are stored as int8, in steps of 1/40


def photographed(scan, view, rng):
    """Return a colour image with the shadows, blotches and slight offset of a real texture."""
    if rng.random() < 0.3:
        image = colours_at(scan.mesh, view.places)
    else:
        image = scan.truth.at(View(scan.truth, view.camera).places, scan.colours)
    image[view.places.triangle < 0] = np.nan
    grid = np.dstack([*np.indices(image.shape[:2]), np.zeros(image.shape[:2])])
    depth = (view.xyz @ view.camera.rotation[2])[..., None]
    hollow = np.clip(np.nan_to_num(blurred(depth, 3) - depth), 0, 4)
    light = view.shaded((rng.normal(0, 0.4), rng.normal(0.2, 0.4), 1))[..., None] / 255
    image = image * np.exp(-rng.uniform(0, 0.5) * hollow) * (1 + rng.uniform(0, 0.7) * (light - 1))
    for wavelength, size in ((90, 0.15), (25, 0.07), (7, 0.05)):
        image *= np.exp(size * rng.random() * (ripples(grid, wavelength, rng) + 0.25 * ripples(grid, wavelength, rng, 3)))
    if rng.random() < 0.2:  # stubble
        image *= 1 - rng.uniform(0, 0.5) * np.clip(grid[..., :1] / 6 - 13 + ripples(grid, 50, rng), 0, 1)
    image = blurred(image * rng.normal(1, 0.04 * rng.random(), (*image.shape[:2], 1)), rng.uniform(0.1, 0.9))
    image = ndimage.shift(image, (*np.round(rng.normal(0, 0.4, 2)), 0), order=0, mode="nearest")
    return np.clip(image, 0, 1) ** rng.uniform(0.7, 1.3)


def render(folder):
    shape = (N_SCANS * VIEWS_PER_SCAN, CLOSE_UP_PIXELS, CLOSE_UP_PIXELS, 6)
    maps = np.lib.format.open_memmap(folder / "maps.npy", "w+", np.int8, shape)
    points = []
    for seed in range(N_SCANS):
        scan, rng = training_scan(seed), np.random.default_rng(seed)
        surface = Surface(scan.mesh.vertices, scan.mesh.triangles)
        for k in range(VIEWS_PER_SCAN):
            frame = jittered(scan.frame, rng, 4, 3, 0.05)
            view = View(surface, close_up_camera(frame, rng.normal(0, 11), rng.normal(-3, 6)))
            colours = None if k else photographed(scan, view, rng)
            maps[len(points)] = np.round(close_up_maps(view, colours) * LEVELS)
            points.append(view.camera.project(scan.mesh.landmarks)[:, :2])
    np.save(folder / "points.npy", np.array(points, np.float32))


def train(folder):
    import torch
    from torch import nn
    from torch.nn import functional

    from lsfm.landmark.refiner import CELL, LAYERS, REFINED, network

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    maps, points = np.load(folder / "maps.npy"), np.load(folder / "points.npy")

    def block(name, inputs, outputs, size, stride):
        convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=name == "head")
        return nn.Sequential(convolution, *([] if name == "head" else [nn.BatchNorm2d(outputs), nn.ReLU(True)]))

    blocks = nn.ModuleDict({name: block(name, *shape) for name, shape in LAYERS.items()})
    blocks.to(memory_format=torch.channels_last)
    nn.init.zeros_(blocks["head"][0].weight)
    cells = torch.arange(CLOSE_UP_PIXELS // CELL) * CELL + (CELL - 1) / 2
    grid = torch.stack(torch.meshgrid(cells, cells, indexing="xy"), -1).reshape(-1, 2)

    def errors(rows, mirror):
        images, truth = torch.from_numpy(maps[rows]).float() / LEVELS, points[rows]
        if mirror:
            images = images.flip(2) * torch.tensor([-1, 1, 1, 1, 1, 1])
            truth = truth[:, scheme.MIRROR] * np.float32([-1, 1]) + np.float32([CLOSE_UP_PIXELS - 1, 0])
        if blocks.training:
            images = images * torch.exp(0.15 * torch.randn(len(rows), 1, 1, 6))
            dx, dy = rng.integers(-3, 4, 2).tolist()
            images, truth = images.roll((dy, dx), (1, 2)), truth + np.float32([dx, dy])
        truth = torch.from_numpy(truth[:, REFINED])
        doubled = lambda x: functional.interpolate(x, scale_factor=2)  # noqa: E731
        output = network(images.permute(0, 3, 1, 2), lambda name, x: blocks[name](x), doubled)
        log_heat = output.flatten(2).log_softmax(2)
        miss = (log_heat.exp() @ grid - truth).norm(dim=2)
        near = (-((cells - truth[..., None]) ** 2) / (2 * (0.6 * CELL) ** 2)).softmax(3)
        wanted = (near[:, :, 1, :, None] * near[:, :, 0, None, :]).flatten(2)
        return miss.mean(), -(wanted * log_heat).sum(2).mean()

    optimiser = torch.optim.AdamW(blocks.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=STEPS, pct_start=0.05)
    for step in range(1, STEPS + 1):
        miss, surprise = errors(rng.integers(HELD_OUT, len(maps), BATCH), step % 2)
        optimiser.zero_grad()
        (miss + surprise).backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            blocks.eval()
            with torch.no_grad():
                print(step, f"{miss:.2f} px, held out {errors(np.arange(HELD_OUT), False)[0]:.2f} px", flush=True)
                weights = {}
                for name, (convolution, *rest) in blocks.items():
                    fused = nn.utils.fuse_conv_bn_eval(convolution, rest[0]) if rest else convolution
                    weights[name] = fused.weight.permute(2, 3, 1, 0).numpy().astype(np.float16)
                    weights[f"{name}_bias"] = fused.bias.numpy()
            np.savez_compressed(DATA / "refiner.npz", **weights)
            blocks.train()


if __name__ == "__main__":
    {"render": render, "train": train}[sys.argv[1]](Path(sys.argv[2]))
