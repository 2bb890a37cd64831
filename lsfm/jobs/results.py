"""Writing files for each input of a batch, and the table of what became of them all."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lsfm.errors import LsfmError
from lsfm.io.files import PathLike
from lsfm.io.meshes import mesh_files
from lsfm.io.tables import csv_bytes
from lsfm.mesh import Mesh
from lsfm.pipeline.inputs import Inputs
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.pipeline import Pipeline
from lsfm.pipeline.run_folder import RunFolder

logger = logging.getLogger("lsfm")


class Made(NamedTuple):
    """What one input gave: its columns of the table, and files by what follows its ID."""

    measures: dict[str, Any]
    files: dict[str, bytes | Mesh]


def each_result(
    steps: list[Any], inputs: Inputs, outcomes: list[Outcome], **options: Any
) -> Iterator[Any]:
    """Yield the result of each usable input, whose outcome is then the last of `outcomes`."""
    pipeline = Pipeline(steps, **options)
    for result in pipeline.transform(inputs):
        outcomes += pipeline.outcomes_[len(outcomes) :]
        yield result
    outcomes += pipeline.outcomes_[len(outcomes) :]


def write_results(
    produce: Callable[[list[Outcome]], Iterator[Made]],
    out: PathLike,
    subfolder: str,
    table: str,
    endings: list[str],
) -> int:
    """Write what is produced, and return for how many. A file in the way fails only its input."""
    folder, outcomes = RunFolder(out), list[Outcome]()
    with folder.opened():
        folder.check_free(folder.path / table)
        for made in produce(outcomes):
            outcome, files = outcomes[-1], dict[Path, bytes]()
            outcome.measures |= made.measures
            for ending, content in made.files.items():
                path = folder.path / subfolder / f"{outcome.id}{ending}"
                files |= mesh_files(path, content) if isinstance(content, Mesh) else {path: content}
            try:
                for path in files:
                    folder.check_free(path)
            except LsfmError as error:
                logger.warning("%s failed: %s", outcome.id, error)
                outcome.status, outcome.reason = "failed", str(error)
                continue
            for path, content in files.items():
                folder.write(path, content)
        for outcome in outcomes:
            for ending in endings if outcome.status == "failed" else ():
                folder.remove(folder.path / subfolder / f"{outcome.id}{ending}")
        folder.write(folder.path / table, outcome_table(outcomes))
    return sum(outcome.status == "ok" for outcome in outcomes)


def outcome_table(outcomes: list[Outcome]) -> bytes:
    """Return a row for each input, as CSV. Photos have no unit, and get no such column."""
    has_unit = any(outcome.unit for outcome in outcomes)
    return csv_bytes(
        {name: value for name, value in outcome.row().items() if has_unit or name != "unit"}
        for outcome in outcomes
    )
