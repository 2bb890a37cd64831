"""Fits, frontal views and expressions for many photos, from files to files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.io.textures import png_bytes
from lsfm.jobs.results import Made, each_result, write_results
from lsfm.photo.fit import PhotoFit
from lsfm.photo.fitting import PhotoFitter
from lsfm.photo.frontal import check_size
from lsfm.photo.images import Photo
from lsfm.photo.transfer import ExpressionTransfer
from lsfm.pipeline.outcome import Outcome


def run_on_photos(
    steps: list[Any], photos: Sequence[Photo], outcomes: list[Outcome], **options: Any
) -> Iterator[Any]:
    """Return `each_result` for photos, or raise at once if they cannot be fitted."""
    if not photos:
        raise LsfmError("no photos were found")
    steps[0].check_inputs(photos)
    return each_result(steps, photos, outcomes, **options)


def fit_photos(
    fitter: PhotoFitter, photos: Sequence[Photo], out: PathLike, kind: str = "glb", **options: Any
) -> int:
    """Write each photo's textured mesh and numbers to ``fitted``; return how many there are."""
    steps, endings = [fitter, partial(_fit_files, kind=kind)], [f".{kind}", ".json"]
    return write_results(_run(steps, photos, options), out, "fitted", "fits.csv", endings)


def fit_one_person(
    fitter: PhotoFitter, photos: Sequence[Photo], out: PathLike, kind: str = "glb"
) -> int:
    """Like `fit_photos`, but all photos share one shape. An unusable one is left out."""
    fitter.check_inputs(photos)

    def produce(outcomes: list[Outcome]) -> Iterator[Made]:
        alone: list[Outcome] = []
        usable = [fit.photo for fit in run_on_photos([fitter], photos, alone, n_jobs=1)]
        views = iter(fitter(usable).views if usable else ())
        for outcome in alone:
            outcomes.append(outcome)
            if outcome.status == "ok":
                yield _fit_files(next(views), kind)

    return write_results(produce, out, "fitted", "fits.csv", [f".{kind}", ".json"])


def frontalise_photos(
    fitter: PhotoFitter,
    photos: Sequence[Photo],
    out: PathLike,
    size: int = 256,
    fill: bool = False,
    **options: Any,
) -> int:
    """Write each photo's frontal view and hidden parts to ``frontal``; return how many."""
    check_size(size)
    produce = _run([fitter, partial(_frontal_files, size=size, fill=fill)], photos, options)
    return write_results(produce, out, "frontal", "frontal.csv", [".png", ".occluded.png"])


def transfer_expression(
    transfer: ExpressionTransfer,
    photos: Sequence[Photo],
    out: PathLike,
    strength: float = 1.0,
    **options: Any,
) -> int:
    """Write each photo with a learned expression to ``transferred``; return how many."""
    steps = [transfer.neutral_fitter(), partial(_transferred_files, transfer, strength)]
    produce = _run(steps, photos, options)
    return write_results(produce, out, "transferred", "transferred.csv", [".png"])


def _fit_files(fit: PhotoFit, kind: str) -> Made:
    return Made(fit.measures(), {f".{kind}": fit.mesh, ".json": fit.to_json().encode()})


def _frontal_files(fit: PhotoFit, size: int, fill: bool) -> Made:
    view = fit.frontalise(size, fill=fill)
    hidden = png_bytes(view.occluded.astype(np.uint8) * 255)
    measures = fit.measures() | {"occluded": float(view.occluded[view.mask].mean())}
    return Made(measures, {".png": png_bytes(view.image), ".occluded.png": hidden})


def _transferred_files(transfer: ExpressionTransfer, strength: float, fit: PhotoFit) -> Made:
    return Made(fit.measures(), {".png": png_bytes(transfer.apply(fit, strength).photo.pixels())})


def _run(
    steps: list[Any], photos: Sequence[Photo], options: dict[str, Any]
) -> Callable[[list[Outcome]], Iterator[Made]]:
    steps[0].check_inputs(photos)  # before anything is written
    return partial(run_on_photos, steps, photos, **options)
