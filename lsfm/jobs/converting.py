"""Converting a file of any kind that lsfm reads."""

import logging
import re
from pathlib import Path

from lsfm.errors import LsfmError
from lsfm.io.cohorts import write_specimens
from lsfm.io.files import MODEL_SUFFIXES
from lsfm.io.landmarks import landmark_suffix, read_landmarks, read_specimens, write_landmarks
from lsfm.io.meshes import WRITTEN_KINDS, read_mesh, write_mesh
from lsfm.jobs.exporting import export_cohort

logger = logging.getLogger("lsfm")
EXTRAS = ("colour", "expression", "groups", "norm", "region")  # beside the shape model


def convert(
    source: Path,
    result: Path,
    *,
    format: str | None = None,
    n_components: int | None = None,
    n_points: int | None = None,
) -> None:
    """Convert a model, a mesh, landmarks or a cohort's folder; the suffixes tell what to do."""
    is_model = source.suffix.lower() in MODEL_SUFFIXES and not source.is_dir()
    if not is_model and (format or n_components is not None):
        raise LsfmError(f"a format and components can be chosen for models, and {source} is none")
    if n_points is not None and not source.is_dir():
        raise LsfmError(f"points can be chosen for a folder of meshes, and {source} is none")
    if is_model:
        _convert_model(source, result, format, n_components)
    elif source.is_dir():
        export_cohort(result, source, n_points)
    elif source.suffix.lower() == ".tps":
        _convert_specimens(source, result)
    elif landmark_suffix(source):
        write_landmarks(result, read_landmarks(source))
    else:
        mesh = read_mesh(source)
        write_mesh(result, mesh)
        if "note" in mesh.measures:
            logger.warning("%s: %s", source.name, mesh.measures["note"])


def _convert_model(
    source: Path, result: Path, format: str | None, n_components: int | None
) -> None:
    from lsfm.exchange.models import load_model, model_format, write_model

    suffix = result.suffix.lower()
    is_mean = (
        not format and suffix != ".glb" and (suffix[1:] in WRITTEN_KINDS or landmark_suffix(result))
    )
    if not (format or is_mean or suffix in (*MODEL_SUFFIXES, ".glb")):
        raise LsfmError(
            f"cannot write {result.name}: a model goes into .h5, .statismo.h5, .mat or .glb"
        )
    model = load_model(source)
    if is_mean and not landmark_suffix(result):
        write_mesh(result, model.instance())
    elif is_mean:
        if model.landmarks is None:
            raise LsfmError(f"{source.name} has no landmarks")
        write_landmarks(result, model.landmarks)
    else:
        write_model(
            result, model if n_components is None else model.truncated(n_components), format
        )
        kept = {"lsfm": EXTRAS, "glb": ("expression",)}.get(model_format(result, format), ())
        if lost := [
            name for name in EXTRAS if name not in kept and getattr(model, name, None) is not None
        ]:
            logger.warning("%s has no place for the model's %s", result.name, ", ".join(lost))


def _convert_specimens(source: Path, result: Path) -> None:
    specimens = read_specimens(source)
    if not result.suffix:  # a folder, as --landmarks takes it
        names = {
            "/".join(p for p in re.split(r"[/\\:]", id) if p.strip(".")): id for id in specimens
        }
        if len({name.casefold() for name in names}) < len(specimens):
            raise LsfmError(f"some IDs in {source.name} would have the same file")
        for name, id in names.items():
            write_landmarks(result / f"{name}.txt", specimens[id])
    elif len(specimens) > 1 or result.suffix.lower() == ".tps":
        write_specimens(result, specimens.items())
    else:
        write_landmarks(result, *specimens.values())
