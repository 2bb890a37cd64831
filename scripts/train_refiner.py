"""Train a network that places landmarks on close-ups, and write lsfm/data/refiner_PART.npz.

pip install torch
python scripts/train_refiner.py render face|ear WORK_FOLDER
python scripts/train_refiner.py train face|ear WORK_FOLDER
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from training_scans import ripples, training_scan

from lsfm import scheme
from lsfm.geometry.colour import colours_at
from lsfm.geometry.images import blurred
from lsfm.geometry.surface import Surface
from lsfm.landmark.framing import (
    CLOSE_UP_PIXELS,
    EAR_PIXELS,
    close_up_camera,
    close_up_maps,
    ear_camera,
)
from lsfm.landmark.portraits import jittered
from lsfm.landmark.refiner import CELL, EAR_POINTS, LAYERS, REFINED, network
from lsfm.render.view import View
from lsfm.simulate.head import load_head
from lsfm.template import DATA

HELD_OUT, BATCH = 256, 16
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
        image *= np.exp(
            size
            * rng.random()
            * (ripples(grid, wavelength, rng) + 0.25 * ripples(grid, wavelength, rng, 3))
        )
    if rng.random() < 0.2:  # stubble
        image *= 1 - rng.uniform(0, 0.5) * np.clip(
            grid[..., :1] / 6 - 13 + ripples(grid, 50, rng), 0, 1
        )
    image = blurred(
        image * rng.normal(1, 0.04 * rng.random(), (*image.shape[:2], 1)), rng.uniform(0.1, 0.9)
    )
    image = ndimage.shift(image, (*np.round(rng.normal(0, 0.4, 2)), 0), order=0, mode="nearest")
    return np.clip(image, 0, 1) ** rng.uniform(0.7, 1.3)


def face_examples(scan, surface, rng):
    for in_colour in (True, False):
        frame = jittered(scan.frame, rng, 4, 3, 0.05)
        view = View(surface, close_up_camera(frame, rng.normal(0, 11), rng.normal(-3, 6)))
        yield view, photographed(scan, view, rng) if in_colour else None, scan.mesh.landmarks


def ear_examples(scan, surface, rng):
    for side in (1, -1):
        frame = jittered(scan.frame, rng, 3, 2, 0.04)
        view = View(surface, ear_camera(frame, side, rng.normal(0, 9), rng.normal(0, 8)))
        yield view, None, scan.truth.at(ear_places(side))


@cache
def ear_places(side):
    return load_head().on_skin(EAR_POINTS * [side, 1, 1])


class Recipe(NamedTuple):
    examples: Callable
    pixels: int
    n_scans: int
    steps: int


RECIPES = {
    "face": Recipe(face_examples, CLOSE_UP_PIXELS, 10_000, 14_000),
    "ear": Recipe(ear_examples, EAR_PIXELS, 5_000, 9_000),
}


def render(part, folder):
    recipe = RECIPES[part]
    shape = (2 * recipe.n_scans, recipe.pixels, recipe.pixels, 6)
    maps = np.lib.format.open_memmap(folder / f"{part}_maps.npy", "w+", np.int8, shape)
    points = []
    for seed in range(recipe.n_scans):
        scan, rng = training_scan(seed), np.random.default_rng(seed)
        surface = Surface(scan.mesh.vertices, scan.mesh.triangles)
        for view, colours, truth in recipe.examples(scan, surface, rng):
            maps[len(points)] = np.round(close_up_maps(view, colours) * LEVELS)
            points.append(view.camera.project(truth)[:, :2])
    np.save(folder / f"{part}_points.npy", np.array(points, np.float32))


def train(part, folder):
    import torch
    from torch import nn
    from torch.nn import functional

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    maps, points = np.load(folder / f"{part}_maps.npy"), np.load(folder / f"{part}_points.npy")
    steps, wanted_points = (
        RECIPES[part].steps,
        REFINED if part == "face" else np.arange(len(EAR_POINTS)),
    )

    def block(name, inputs, outputs, size, stride):
        convolution = nn.Conv2d(
            inputs,
            outputs or len(wanted_points),
            size,
            stride,
            (size - 1) // 2,
            bias=name == "head",
        )
        return nn.Sequential(
            convolution, *([] if name == "head" else [nn.BatchNorm2d(outputs), nn.ReLU(True)])
        )

    blocks = nn.ModuleDict({name: block(name, *shape) for name, shape in LAYERS.items()})
    blocks.to(memory_format=torch.channels_last)
    nn.init.zeros_(blocks["head"][0].weight)
    cells = torch.arange(RECIPES[part].pixels // CELL) * CELL + (CELL - 1) / 2
    grid = torch.stack(torch.meshgrid(cells, cells, indexing="xy"), -1).reshape(-1, 2)

    def errors(rows, mirror):
        images, truth = torch.from_numpy(maps[rows]).float() / LEVELS, points[rows]
        if mirror:
            images = images.flip(2) * torch.tensor([-1, 1, 1, 1, 1, 1])
            truth = truth[:, scheme.MIRROR] * np.float32([-1, 1]) + np.float32(
                [CLOSE_UP_PIXELS - 1, 0]
            )
        if blocks.training:
            images = images * torch.exp(0.15 * torch.randn(len(rows), 1, 1, 6))
            dx, dy = rng.integers(-3, 4, 2).tolist()
            images, truth = images.roll((dy, dx), (1, 2)), truth + np.float32([dx, dy])
        truth = torch.from_numpy(truth[:, wanted_points])
        doubled = lambda x: functional.interpolate(x, scale_factor=2)  # noqa: E731
        output = network(images.permute(0, 3, 1, 2), lambda name, x: blocks[name](x), doubled)
        log_heat = output.flatten(2).log_softmax(2)
        miss = (log_heat.exp() @ grid - truth).norm(dim=2)
        near = (-((cells - truth[..., None]) ** 2) / (2 * (0.6 * CELL) ** 2)).softmax(3)
        wanted = (near[:, :, 1, :, None] * near[:, :, 0, None, :]).flatten(2)
        return miss.mean(), -(wanted * log_heat).sum(2).mean()

    optimiser = torch.optim.AdamW(blocks.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, total_steps=steps, pct_start=0.05
    )
    for step in range(1, steps + 1):
        miss, surprise = errors(
            rng.integers(HELD_OUT, len(maps), BATCH), part == "face" and step % 2
        )
        optimiser.zero_grad()
        (miss + surprise).backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            blocks.eval()
            with torch.no_grad():
                print(
                    step,
                    f"{miss:.2f} px, held out {errors(np.arange(HELD_OUT), False)[0]:.2f} px",
                    flush=True,
                )
                weights = {}
                for name, (convolution, *rest) in blocks.items():
                    fused = (
                        nn.utils.fuse_conv_bn_eval(convolution, rest[0]) if rest else convolution
                    )
                    weights[name] = fused.weight.permute(2, 3, 1, 0).numpy().astype(np.float16)
                    weights[f"{name}_bias"] = fused.bias.numpy()
            np.savez_compressed(DATA / f"refiner_{part}.npz", **weights)
            blocks.train()


if __name__ == "__main__":
    {"render": render, "train": train}[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
