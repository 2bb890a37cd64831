"""What the benchmarks share: cohorts from ../shared, timed commands, and tables."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared"
TOOLS = SHARED / "tools"
LSFM = (sys.executable, "-m", "lsfm")
KINDS = ("clean", "rough", "expressive")
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def run(*command, **environment):
    """Run a command on one thread per process, and return its time, memory and output."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            map(str, command),
            stdout=output,
            stderr=output,
            env=os.environ | ONE_THREAD | environment,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        output.seek(0)
        text = output.read()
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{text}")
    return Run(seconds, usage.ru_maxrss / 1024, text)


def last_json(result):
    return json.loads(result.output.strip().splitlines()[-1])


def cohort_tool(*arguments):
    return run(sys.executable, TOOLS / "cohort.py", *arguments)


def make_cohort(folder, n, seed, *options):
    if not folder.exists():
        cohort_tool("make", folder, "-n", n, "--seed", seed, *options)
    return folder


def per_added_scan(command, scans, out, *options):
    """Return the seconds that each further scan costs a command, and its run on all of them."""
    paths = sorted(scans.glob("*.ply"))
    with tempfile.TemporaryDirectory() as scratch:
        few = Path(scratch, "scans")
        few.mkdir()
        for path in paths[:2]:
            (few / path.name).symlink_to(path.resolve())
        # The first run fills the caches.
        _, small = (run(*LSFM, command, few, Path(scratch, name), *options) for name in "ab")
    shutil.rmtree(out, ignore_errors=True)
    whole = run(*LSFM, command, scans, out, *options)
    return (whole.seconds - small.seconds) / (len(paths) - 2), whole


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
