"""A build as the older lsfm tool ran it: it remembers its input, and ends in a ``.mat`` file."""

import json
from pathlib import Path

from lsfm.errors import LsfmError
from lsfm.exchange.matlab import write_matlab
from lsfm.io.files import write_whole
from lsfm.io.meshes import read_meshes
from lsfm.jobs.building import model_steps, registration_steps
from lsfm.pipeline.outcome import Outcome
from lsfm.pipeline.pipeline import Pipeline
from lsfm.pipeline.run_folder import RunFolder
from lsfm.template import RESOLUTIONS

MATLAB_MODEL = "shape_model.mat"


def build_as_older_tool(
    scans: Path | None, out: Path, template: str | None, n_jobs: int
) -> list[Outcome]:
    """Build into a run folder, and return the outcomes. What is None is as in the last run."""
    folder = RunFolder(out)
    record = folder.state / "input.json"
    settings = json.loads(record.read_bytes()) if record.is_file() else {"template": "high"}
    if scans is not None:
        settings["scans"] = str(scans.absolute())
    if template is not None:
        settings["template"] = (
            template if template in RESOLUTIONS else str(Path(template).absolute())
        )
    if "scans" not in settings:
        raise LsfmError(f"{out} holds no run to go on with; name the scans with -i")
    meshes = read_meshes(settings["scans"])
    steps = registration_steps(settings["template"]) + model_steps()
    with folder.opened():
        folder.check_free(folder.path / MATLAB_MODEL)
        write_whole(record, json.dumps(settings).encode())
    pipeline = Pipeline(steps, workdir=out, n_jobs=n_jobs)
    model = pipeline.fit(meshes)
    assert model is not None
    with folder.opened(), folder.writing(folder.path / MATLAB_MODEL) as partial:
        write_matlab(partial, model)
    return pipeline.outcomes_
